"""What happens at each step of a training, and how that changes when the training gets another length."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from .recipe import Recipe

AVERAGE_INTERVAL = 8  # steps between the samples that are averaged
SIZES = 12  # A coarse step's width is a multiple of the photo's width divided by this.
FEWEST_STEREO_PHOTOS, STEPS_PER_STEREO_PHOTO = 12, 25
# The recipe's settings that count steps.
LENGTHS = (
    *("sh_interval", "warmup_steps", "coarse_steps", "decay_steps", "settle_steps", "average_steps"),
    *("grow_from", "grow_until", "grow_interval", "reset_interval", "recovery_steps"),
)


class StepPlan(NamedTuple):
    downscale: float  # divisor of the photo's sides
    sh_degree: int
    l2_weight: float
    depth_weight: float  # with the scene's typical distance as the unit of depth
    position_rate: float  # in scene extents
    scale_rate: float
    rotation_rate: float
    opacity_rate: float
    color_rate: float
    sh_rate: float
    # These follow the step's update.
    grows: bool
    grown: float  # how far from the first splats to the budget, from 0 to 1
    prunes_large: bool
    resets_opacity: bool
    is_averaged: bool


class Schedule(ABC):
    """A recipe's values at each step, as a pure function of the step's number."""

    def __init__(self, recipe: "Recipe") -> None:
        self.recipe = recipe

    @abstractmethod
    def lasting(self, steps: int) -> "Recipe":
        """The recipe of a training of that many steps."""

    def plan(self, step: int) -> StepPlan:
        """Steps count from 1."""
        recipe = self.recipe
        done = min(step / recipe.decay_steps, 1.0)
        settling = _between(step, recipe.steps - recipe.settle_steps, recipe.steps)
        settled = (1 - math.cos(math.pi * settling)) / 2
        shape_settling = recipe.settle_shape**settled
        color_factor = recipe.color_decay**done * recipe.settle_color**settled
        # Growth and resets harm the model at first, so neither happens without steps left to make up for it.
        is_growing = recipe.grow_from < step < min(recipe.grow_until, recipe.steps)
        left = recipe.steps - step
        can_recover = left >= recipe.recovery_steps
        last_growth = (recipe.grow_until - 1) // recipe.grow_interval * recipe.grow_interval
        return StepPlan(
            downscale=self._downscale(step),
            sh_degree=min(step // recipe.sh_interval, recipe.sh_degree),
            l2_weight=recipe.l2_weight * recipe.settle_l2**settled,
            depth_weight=recipe.depth_weight * recipe.depth_decay**done,
            position_rate=recipe.position_rate * recipe.position_decay**done * shape_settling,
            scale_rate=recipe.scale_rate * recipe.shape_decay**done * shape_settling,
            rotation_rate=recipe.rotation_rate * recipe.shape_decay**done * shape_settling,
            opacity_rate=recipe.opacity_rate * color_factor,
            color_rate=recipe.color_rate * color_factor,
            sh_rate=recipe.sh_rate * color_factor,
            grows=is_growing and step % recipe.grow_interval == 0,
            grown=_between(step, recipe.grow_from, last_growth) ** recipe.grow_curve,
            prunes_large=step > recipe.reset_interval,
            resets_opacity=is_growing and can_recover and step % recipe.reset_interval == 0,
            is_averaged=step >= recipe.grow_until
            and 0 <= left < recipe.average_steps
            and left % AVERAGE_INTERVAL == 0,
        )

    def work(self) -> float:
        """All the pixels that a training draws, counted in whole photos."""
        return sum(self._downscale(step) ** -2 for step in range(1, self.recipe.steps + 1))

    def _downscale(self, step: int) -> float:
        recipe = self.recipe
        if step <= 2 * recipe.warmup_steps:
            return 4 if step <= recipe.warmup_steps else 2
        if step >= recipe.coarse_steps:
            return 1
        share = (step / recipe.coarse_steps) ** recipe.coarse_curve
        return SIZES / max(1, round((recipe.coarse_size + (1 - recipe.coarse_size) * share) * SIZES))


class FixedSchedule(Schedule):
    """Everything happens at a set step, so a shorter training just ends early, as in
    the reference trainer.
    """

    def lasting(self, steps: int) -> "Recipe":
        return replace(self.recipe, steps=steps)


class ScaledSchedule(Schedule):
    """Everything happens at a set share of the training, so one of any length ends grown and settled."""

    def lasting(self, steps: int) -> "Recipe":
        recipe = self.recipe
        scaled: dict[str, Any] = {
            name: max(1, round(length * steps / recipe.steps))
            for name in LENGTHS
            if (length := getattr(recipe, name))
        }
        # A training of moments should not spend minutes on its start.
        most_photos = max(FEWEST_STEREO_PHOTOS, steps // STEPS_PER_STEREO_PHOTO)
        scaled["stereo_photos"] = min(recipe.stereo_photos, most_photos)
        unpinned = {name: value for name, value in scaled.items() if name not in recipe.pinned}
        return replace(recipe, steps=steps, **unpinned)


SCHEDULES: dict[str, type[Schedule]] = {"scaled": ScaledSchedule, "fixed": FixedSchedule}


def schedule_of(recipe: "Recipe") -> Schedule:
    return SCHEDULES[recipe.schedule](recipe)


def _between(step: int, first: int, last: int) -> float:
    return min(max((step - first) / max(last - first, 1), 0.0), 1.0)
