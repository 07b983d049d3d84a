"""Densification and pruning: the strategies by which splats are added and removed during a training."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ...core.errors import UserError
from ...core.progress import Observer
from ...kernels.array import Array
from ...kernels.elements import growth as kernels
from ..memory import room_for_splats
from ..settings.box import Box, to_cube
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan
from ..sorting import fill, highest, total
from ..start.sparse import logit
from .splat_state import SplatState

ANY_SIZE = 1e30


class GrowthStart(NamedTuple):
    """The step at which the present splats began to be trained, and how many they were."""

    step: int
    splats: int


class Ratings(NamedTuple):
    """What a growth decides from. Each array has a float for each splat."""

    stays: Array  # 1 to keep the splat, or 0 to prune it
    needs: Array  # The splats with the highest values are split or cloned, but none with zero.


@dataclass
class Growth(ABC):
    """A strategy. At each growth it prunes some splats, and splits or clones those that it rates highest."""

    needs_detailed_statistics: ClassVar[bool]

    recipe: Recipe
    budget: int
    extent: float
    box: Box | None
    photo_count: int
    seed: int
    observer: Observer
    _has_warned: bool = False

    def grow(self, state: SplatState, plan: StepPlan, step: int, start: GrowthStart) -> None:
        backend, wanted = state.backend, self._wanted(plan, start)
        room = max(state.count, room_for_splats(backend, state.count))
        target = min(wanted, room)
        stays, needs = self._rate(state, plan, step - start.step, target)
        if not (kept := total(backend, stays).positives):
            raise UserError(
                "Every splat has faded away. Check that the photos are not blank and fit their poses."
            )
        parents = highest(backend, needs, min(target - kept, total(backend, needs).positives))
        statistics = state.statistics
        sources, sides = state.rearrange(stays, kept, parents, self.extent)
        self._split(state, sides, step)
        self._carry_over(state, statistics, sources)
        if state.count == room < wanted and not self._has_warned:
            self._has_warned = True
            self.observer.note(f"Memory is running short. Until more is free, the splats stay at {room:,}.")

    @abstractmethod
    def _wanted(self, plan: StepPlan, start: GrowthStart) -> int:
        """Returns the most splats that this growth may end with, if there is memory for them."""

    @abstractmethod
    def _rate(self, state: SplatState, plan: StepPlan, steps_trained: int, target: int) -> Ratings: ...

    @abstractmethod
    def _split(self, state: SplatState, sides: Array, step: int) -> None:
        """Shapes the children, which so far are copies of their parents."""

    def _carry_over(self, state: SplatState, statistics: Array, sources: Array) -> None:  # noqa: B027
        """May keep some of the `statistics` from before the growth."""

    @property
    def _least_logit(self) -> float:
        return logit(self.recipe.prune_opacity) if self.recipe.prune_opacity else -ANY_SIZE


class ThresholdGrowth(Growth):
    """Adaptive density control (Kerbl et al. 2023): wherever the gradient is high, splats clone or split."""

    needs_detailed_statistics = False

    def _wanted(self, plan: StepPlan, start: GrowthStart) -> int:
        return self.recipe.max_splats

    def _rate(self, state: SplatState, plan: StepPlan, steps_trained: int, target: int) -> Ratings:
        recipe, ratings = self.recipe, _blank_ratings(state)
        rating = kernels.RateByGradient(
            state.parameters,
            state.statistics,
            *ratings,
            to_cube=to_cube(self.box),
            least_logit=self._least_logit,
            least_gradient=recipe.grow_threshold,
            split_size=self._log_size(recipe.split_size),
            split_shrink=math.log(recipe.split_shrink),
            largest_size=self._log_size(recipe.prune_size) if plan.prunes_large else ANY_SIZE,
        )
        state.backend.launch(rating, state.count)
        return ratings

    def _split(self, state: SplatState, sides: Array, step: int) -> None:
        sizes = self._log_size(self.recipe.split_size), math.log(self.recipe.split_shrink)
        split = kernels.CloneOrSplit(
            state.parameters, state.moments, sides, *sizes, (self.seed + step) % 2**32
        )
        state.backend.launch(split, state.count)

    def _log_size(self, extents: float) -> float:
        return math.log(extents * self.extent) if extents else -ANY_SIZE


class BudgetGrowth(Growth):
    """Raises the splat count to a budget.

    It prunes the splats that matter least, and splits those that fit worst.
    """

    needs_detailed_statistics = True

    def _wanted(self, plan: StepPlan, start: GrowthStart) -> int:
        return round(start.splats + plan.grown * max(self.budget - start.splats, 0))

    def _rate(self, state: SplatState, plan: StepPlan, steps_trained: int, target: int) -> Ratings:
        backend, ratings, uselessness = state.backend, _blank_ratings(state), state.backend.zeros(state.count)
        arrays = state.parameters, state.statistics, *ratings, uselessness
        backend.launch(kernels.RateByAbsoluteGradient(*arrays, self._least_logit), state.count)
        # Until every photo has had its turn, a splat may seem useless only because none has shown it.
        if steps_trained >= self.photo_count:
            useless = highest(backend, uselessness, int(self.recipe.turnover * state.count))
            for rating in ratings:
                fill(backend, rating, useless, 0)
        if self.box is not None:  # Splats outside the box may grow only up to their share of the count.
            outside = backend.zeros(state.count)
            backend.launch(
                kernels.NeedsOutside(state.parameters, *ratings, outside, to_cube(self.box)), state.count
            )
            count = total(backend, outside).positives
            room = max(0, round(self.recipe.outside_share * target) - count)
            fill(backend, ratings.needs, highest(backend, outside, count)[room:], 0)
        return ratings

    def _split(self, state: SplatState, sides: Array, step: int) -> None:
        recipe = self.recipe
        shape = recipe.split_offset, math.log(recipe.split_shrink), math.log(recipe.split_narrowing)
        state.backend.launch(
            kernels.SplitLongestAxis(state.parameters, state.moments, sides, *shape), state.count
        )

    def _carry_over(self, state: SplatState, statistics: Array, sources: Array) -> None:
        # Only some photos were seen since the last growth, so sensitivities fade over about an epoch.
        factor = math.exp(-self.recipe.grow_interval / self.photo_count)
        state.backend.launch(
            kernels.CarrySensitivity(statistics, sources, state.statistics, factor), state.count
        )


STRATEGIES: dict[str, type[Growth]] = {"budget": BudgetGrowth, "threshold": ThresholdGrowth}


def _blank_ratings(state: SplatState) -> Ratings:
    return Ratings(state.backend.zeros(state.count), state.backend.zeros(state.count))
