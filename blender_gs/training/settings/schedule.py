"""What happens at each step, as a pure function of the step's number."""

import math
from typing import NamedTuple

from .recipe import Recipe

AVERAGE_INTERVAL = 8  # steps between the samples that are averaged
SIZES = 12  # coarse steps take a whole number of these parts of the photo's width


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


def plan_step(recipe: Recipe, step: int) -> StepPlan:
    """Steps count from 1."""
    done = min(step / recipe.decay_steps, 1.0)
    settled = (1 - math.cos(math.pi * _between(step, recipe.steps - recipe.settle_steps, recipe.steps))) / 2
    shape_settling = recipe.settle_shape**settled
    color_factor = recipe.color_decay**done * recipe.settle_color**settled
    # Growth and resets harm the model at first, so neither happens without steps left to make up for it.
    is_growing = recipe.grow_from < step < min(recipe.grow_until, recipe.steps)
    left = recipe.steps - step
    can_recover = left >= recipe.recovery_steps
    last_growth = (recipe.grow_until - 1) // recipe.grow_interval * recipe.grow_interval
    return StepPlan(
        downscale=_downscale(recipe, step),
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


def work(recipe: Recipe) -> float:
    """All the pixels that a run draws, counted in whole photos."""
    return sum(_downscale(recipe, step) ** -2 for step in range(1, recipe.steps + 1))


def _downscale(recipe: Recipe, step: int) -> float:
    if step <= 2 * recipe.warmup_steps:
        return 4 if step <= recipe.warmup_steps else 2
    if step >= recipe.coarse_steps:
        return 1
    size = recipe.coarse_size + (1 - recipe.coarse_size) * (step / recipe.coarse_steps) ** recipe.coarse_curve
    return SIZES / max(1, round(size * SIZES))


def _between(step: int, first: int, last: int) -> float:
    return min(max((step - first) / max(last - first, 1), 0.0), 1.0)
