"""The training loop. Between flushes it only queues work, so that a GPU never waits for Python."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from operator import index
from typing import Any

import numpy as np
from torch import Tensor

from ..capture.capture import Capture, View
from ..core.errors import UserError
from ..core.splats import Splats
from ..raster.backends import Backend
from ..raster.layout import block_count, unpack
from ..raster.optimizer import Optimizer, Step
from ..raster.pipeline import BLACK, Colour, Model
from .device import open_device
from .given_splats import aligned
from .loop.average import Average
from .loop.clean_up import CleanUp
from .loop.grower import Grower
from .loop.growth import reset_opacity
from .loop.health import Diverged, has_lost_positions, mend
from .loop.photo_feed import PhotoFeed
from .loop.state import State, checked_blocks, checked_degree
from .loop.step_settings import step_settings
from .preparation import Preparation
from .presets import DEFAULT_PRESET, PRESETS
from .progress import LiveSplats, Observer, Pace, Progress
from .recipe import Recipe
from .schedule import StepPlan, plan_step

MOST_QUEUED_STEPS = 100  # an overflow of the kernels' buffers redoes all that are queued
SECONDS_BETWEEN_REPORTS = 0.25
TOTALS: dict[str, Callable[[Any], float]] = {
    "steps_done": index,
    "splat_steps": index,  # the sum of the splat counts over all steps
    "loop_seconds": float,
    "loss_sum": float,
}


class Trainer:
    def __init__(
        self,
        capture: Capture,
        recipe: Recipe = PRESETS[DEFAULT_PRESET].recipe,
        *,
        views: Sequence[View] | None = None,
        device: str | Backend = "auto",
        seed: int = 0,
        start: Splats | None = None,
        keep_edits: bool = False,
        background: Colour | None = None,
        observer: Observer | None = None,
        prepared: Preparation | None = None,
        saved: Mapping[str, Any] | None = None,
        **preparing: Any,
    ) -> None:
        """`views` defaults to all that have a photo; `start` and `background` to the recipe's own.

        `preparing` are keywords of `Preparation`. With what `saved()` gave in a training of the same
        arguments, this one goes on from there.
        """
        views, observer = capture.photographed() if views is None else views, observer or Observer()
        if start is not None and not len(start):
            raise UserError("There are no splats to start from.")
        self.backend = open_device(device)[0] if isinstance(device, str) else device
        self.steps_done = self.splat_steps = 0
        self.loop_seconds = self.loss_sum = 0.0
        self.loss: float | None = None  # the mean between the last two flushes

        preparing |= {"known_vignette": None if start is None else start.vignette}
        preparing |= {"saved": saved["prepared"] if saved else None}
        place, random = self.backend.torch_device, np.random.default_rng(seed)
        self._prepared = prepared = prepared or Preparation(
            capture, views, recipe, place, observer, **preparing
        )
        self.recipe = recipe = prepared.recipe
        self.extent, self.vignette, self.budget = prepared.extent, prepared.vignette, prepared.budget(recipe)
        self.notes = prepared.notes
        self._optimizer, self._feed = Optimizer(self.backend), PhotoFeed(prepared, recipe, random, observer)
        self._grower = Grower(prepared, self.budget, int(random.integers(2**62)), observer)
        self._background = background or (None if recipe.random_background else BLACK)
        # How `evaluate` compares these splats with photos.
        self.scoring: dict[str, Any] = {
            "width": prepared.width,
            "background": background or BLACK,
            "empty": prepared.found.meanings[:2],
        }
        self._origin = capture.origin
        self._lens: dict[str, Any] = {"vignette": self.vignette, "photo_size": prepared.found.photo_size}
        self._average: Average | None = None
        self._before_reset: tuple[int, Tensor, int] | None = None  # its step, blocks and splat count
        self._clean_up: CleanUp | None = None
        if saved:
            self._restore(saved, keep_edits)
            return
        splats = prepared.own_start(random, background) if start is None else aligned(start, self._origin)
        self._least_degree, self._antialiased = splats.sh_degree, splats.antialiased
        self.take_splats(splats)
        if keep_edits and start is not None:
            self._clean_up = CleanUp(self.backend, self.state.parameters.clone(), *self._kind(len(start)))

    @property
    def splat_count(self) -> int:
        return self.state.count

    def take_splats(self, splats: Splats) -> None:
        """Trains these from now on."""
        self.state = State.in_order(splats, self.backend.torch_device, self.budget, self.extent)
        self._grower.first_count, self._average, self._before_reset = len(splats), None, None

    def run(
        self,
        report: Callable[[Progress], None] | None = None,
        should_stop: Callable[[], bool] | None = None,
        after_step: Callable[[], None] | None = None,
    ) -> None:
        """Trains until the recipe's last step, or until asked to stop."""
        steps, next_report = self.recipe.steps, time.perf_counter()
        pace, started = Pace(self.steps_done, next_report), next_report - self.loop_seconds
        while self.steps_done < steps and not (should_stop and should_stop()):
            self.step()
            self.loop_seconds = time.perf_counter() - started
            if after_step:
                after_step()
            if report and (time.perf_counter() >= next_report or self.steps_done == steps):
                self.flush()
                seconds_left = pace.seconds_left(self.steps_done, steps, time.perf_counter())
                report(Progress(self.steps_done, steps, self.splat_count, self.loss, seconds_left))
                next_report = time.perf_counter() + SECONDS_BETWEEN_REPORTS
        self.flush()
        self.loop_seconds = time.perf_counter() - started

    def step(self) -> None:
        """Queues one step, and does whatever the schedule has after it."""
        recipe, state, number = self.recipe, self.state, self.steps_done + 1
        plan = plan_step(recipe, number)
        dealt = self._feed.deal(plan, self._background)
        if self._clean_up:
            dealt["mask"] = self._clean_up.mask(dealt)
        model = Model(state.parameters, *self._kind(state.count, plan.sh_degree))
        settings = step_settings(recipe, plan, number, self.extent)
        self._optimizer.step(Step(number, model, state.moments, state.statistics, **dealt, **settings))
        self.steps_done = number
        self.splat_steps += state.count

        if self._feed.is_due():
            self.flush()
            self._feed.settle()
        if plan.grows or plan.is_averaged or plan.resets_opacity or number % MOST_QUEUED_STEPS == 0:
            self.flush()
        self._follow_schedule(plan)

    def flush(self) -> None:
        """Waits until every queued step has happened."""
        report = self._optimizer.flush()
        if report.steps:
            if not math.isfinite(report.loss):
                raise Diverged
            self.loss = report.loss
            self.loss_sum += report.loss * report.steps

    def model(self) -> Model:
        """The splats on the device, to draw before the next step."""
        self.flush()
        return Model(self.state.parameters, *self._kind(self.state.count))

    def splats(self) -> Splats:
        """The splats as they are now, all finite."""
        self._mend()
        return self._unpacked(self.live_splats().blocks, self.state.count)

    def live_splats(self) -> LiveSplats:
        """Valid until the next step."""
        self.flush()
        blocks = self.state.parameters[: block_count(self.state.count)].numpy(force=True)
        return LiveSplats(blocks, *self._kind(self.state.count), self.steps_done, **self._lens)

    def result(self) -> tuple[int, Splats]:
        """The step and splats worth keeping: a stop just after an opacity reset goes back before it."""
        if self._before_reset is None or self.steps_done == self.recipe.steps:
            return self.steps_done, self.splats()
        step, blocks, count = self._before_reset
        return step, self._unpacked(blocks.numpy(force=True), count)

    def saved(self) -> dict[str, Any]:
        """All that the rest of the training depends on. Its tensors are valid until the next step."""
        self._mend()
        return {
            "recipe": asdict(self.recipe),
            "totals": {name: getattr(self, name) for name in TOTALS},
            "first_step": self._grower.first_step,
            "first_count": self._grower.first_count,
            "least_degree": self._least_degree,
            "antialiased": self._antialiased,
            "prepared": self._prepared.found.state(),
            "feed": self._feed.state(),
            "state": self.state.saved(),
            "average": self._average and self._average.saved(),
            "before_reset": self._before_reset,
            "clean_up": self._clean_up and self._clean_up.given,
        }

    def count_from(self, totals: Mapping[str, Any]) -> None:
        """Takes the schedule up where an earlier training left it. `totals` has the names of `TOTALS`."""
        vars(self).update({name: number(totals[name]) for name, number in TOTALS.items()})
        self._grower.first_step = self.steps_done

    def _restore(self, saved: Mapping[str, Any], keep_edits: bool) -> None:
        self.count_from(saved["totals"])
        self._grower.first_step, self._grower.first_count = saved["first_step"], saved["first_count"]
        self._least_degree, self._antialiased = checked_degree(saved["least_degree"]), saved["antialiased"]
        self._feed.restore(saved["feed"])
        self.state = State(saved["state"], self.backend.torch_device, self.budget)
        if saved["before_reset"]:
            step, blocks, count = saved["before_reset"]
            self._before_reset = index(step), checked_blocks(blocks, count), count
        # Under another schedule the splats may grow again, which no average survives.
        if saved["average"] and saved["recipe"] == asdict(self.recipe):
            self._average = Average(self.state, saved["average"])
        if saved["clean_up"] and keep_edits:
            self._clean_up = CleanUp(self.backend, **saved["clean_up"])

    def _follow_schedule(self, plan: StepPlan) -> None:
        recipe, state, number = self.recipe, self.state, self.steps_done
        if self._before_reset and number >= self._before_reset[0] + recipe.recovery_steps:
            self._before_reset = None
        if plan.resets_opacity and not self._before_reset:
            self._mend()
            self._before_reset = number, state.host_copy(), state.count
        if plan.grows:
            if has_lost_positions(state):  # growth would prune them, however many they are
                self._mend()
            self._grower.grow(state, recipe, plan, number)
        if plan.resets_opacity:
            reset_opacity(state, recipe.reset_opacity)
        if plan.is_averaged:
            self._average = self._average or Average(state)
            self._average.sample()
            if number == recipe.steps:
                self._average.apply()
                self._average = None

    def _mend(self) -> None:
        self.flush()
        if mend(self.state):
            self._average = None

    def _kind(self, count: int, degree: int | None = None) -> tuple[int, int, bool]:
        """The fields of a `Model` after its blocks."""
        degree = self.recipe.sh_degree if degree is None else degree
        return count, max(degree, self._least_degree), self._antialiased

    def _unpacked(self, blocks: Any, count: int) -> Splats:
        return replace(unpack(blocks, *self._kind(count)), origin=self._origin, **self._lens)
