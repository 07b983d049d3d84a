"""What a run will take, as far as can be told without reading its photos."""

from dataclasses import dataclass, replace
from typing import Self

from ...capture.capture import DEFAULT_LONG_SIDE
from .recipe import Recipe
from .run_settings import RunSettings
from .schedule import schedule_of

SPLAT_COST = 0.5  # the time that one splat adds to a step, in units of one pixel's
GROWN_PER_PIXEL = 3  # splats, where no budget says how many there will be
SAMPLED_STEPS = 2000


@dataclass(frozen=True)
class Estimate:
    recipe: Recipe
    width: int
    budget: int
    cost: float  # in pixels; a device's time is about proportional to it

    @classmethod
    def of(cls, settings: RunSettings, photo_count: int, size: tuple[int, int], ground: float = 0.0) -> Self:
        """`size` is that of a typical photo, and `ground` is as `survey.ground` gives it."""
        recipe = settings.recipe().for_photos(photo_count, ground)
        width = min(size[0], settings.photo_width or round(size[0] * DEFAULT_LONG_SIDE / max(size)))
        pixels = width * round(size[1] * width / size[0])
        budget = recipe.budget(pixels, photo_count, ground)
        splats = budget if recipe.has_budget else min(budget, GROWN_PER_PIXEL * pixels)
        return cls(recipe, width, budget, cost(recipe, pixels, splats * recipe.steps))


def cost(recipe: Recipe, pixels: float, splat_steps: float) -> float:
    sample = replace(recipe, pinned=()).lasting(min(recipe.steps, SAMPLED_STEPS))
    return pixels * recipe.steps * schedule_of(sample).work() / sample.steps + SPLAT_COST * splat_steps
