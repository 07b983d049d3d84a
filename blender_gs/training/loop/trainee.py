"""The splats in training, and what the schedule does to them between steps."""

from collections.abc import Mapping
from dataclasses import replace
from operator import index
from typing import Any

from torch import Tensor

from ...core.progress import LiveSplats
from ...core.splats import Splats
from ...raster.layout import block_count, unpack
from ...raster.pipeline import Model
from ..preparation.preparation import Preparation
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan
from .average import Average
from .grower import Grower
from .growth import reset_opacity
from .health import has_lost_positions, mend
from .state import State, checked_blocks, checked_degree


class Trainee:
    """Call `take` or `restore` first. All but `model` need the queued steps finished."""

    def __init__(self, prepared: Preparation, grower: Grower) -> None:
        self._prepared, self._grower, self._degree = prepared, grower, prepared.recipe.sh_degree
        self._lens: dict[str, Any] = {"vignette": prepared.vignette, "photo_size": prepared.found.photo_size}
        self._average: Average | None = None
        self._before_reset: tuple[int, Tensor, int] | None = None  # its step, blocks and splat count

    def take(self, splats: Splats) -> None:
        self._least_degree, self._antialiased = splats.sh_degree, splats.antialiased
        self.state = State.in_order(splats, self._prepared.device, self._grower.budget, self._prepared.extent)
        self._grower.first_count, self._average, self._before_reset = len(splats), None, None

    def model(self, degree: int | None = None) -> Model:
        degree = max(self._degree if degree is None else degree, self._least_degree)
        return Model(self.state.parameters, self.state.count, degree, self._antialiased)

    def live(self, step: int) -> LiveSplats:
        model, blocks = self.model(), self.state.parameters[: block_count(self.state.count)].numpy(force=True)
        return LiveSplats(blocks, model.count, model.sh_degree, model.antialiased, step, **self._lens)

    def splats(self) -> Splats:
        self._mend()
        return self._unpacked(self.state.parameters, self.state.count)

    def before_reset(self) -> tuple[int, Splats] | None:
        """While the splats are still recovering from an opacity reset: its step, and how they were."""
        return self._before_reset and (self._before_reset[0], self._unpacked(*self._before_reset[1:]))

    def follow(self, recipe: Recipe, plan: StepPlan, step: int) -> None:
        state = self.state
        if self._before_reset and step >= self._before_reset[0] + recipe.recovery_steps:
            self._before_reset = None
        if plan.resets_opacity and not self._before_reset:
            self._mend()
            self._before_reset = step, state.host_copy(), state.count
        if plan.grows:
            if has_lost_positions(state):  # growth would prune them, however many they are
                self._mend()
            self._grower.grow(state, recipe, plan, step)
        if plan.resets_opacity:
            reset_opacity(state, recipe.reset_opacity)
        if plan.is_averaged:
            self._average = self._average or Average(state)
            self._average.sample()
            if step == recipe.steps:
                self._average.apply()
                self._average = None

    def saved(self) -> dict[str, Any]:
        self._mend()
        return {
            "first_step": self._grower.first_step,
            "first_count": self._grower.first_count,
            "least_degree": self._least_degree,
            "antialiased": self._antialiased,
            "state": self.state.saved(),
            "average": self._average and self._average.saved(),
            "before_reset": self._before_reset,
        }

    def restore(self, saved: Mapping[str, Any], *, keeps_average: bool) -> None:
        self._grower.first_step, self._grower.first_count = saved["first_step"], saved["first_count"]
        self._least_degree, self._antialiased = checked_degree(saved["least_degree"]), saved["antialiased"]
        self.state = State(saved["state"], self._prepared.device, self._grower.budget)
        if saved["before_reset"]:
            step, blocks, count = saved["before_reset"]
            self._before_reset = index(step), checked_blocks(blocks, count), count
        if saved["average"] and keeps_average:
            self._average = Average(self.state, saved["average"])

    def _mend(self) -> None:
        if mend(self.state):
            self._average = None

    def _unpacked(self, blocks: Tensor, count: int) -> Splats:
        used = blocks[: block_count(count)].numpy(force=True)
        splats = unpack(used, count, self.model().sh_degree, self._antialiased)
        return replace(splats, origin=self._prepared.capture.origin, **self._lens)
