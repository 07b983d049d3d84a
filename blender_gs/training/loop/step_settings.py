"""A recipe's settings for one step, as the kernels take them."""

from typing import Any

from ...raster.optimizer import Rates
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan

TYPICAL_SIZE = 0.002  # in scene extents: a splat of this size moves at the recipe's position rate


def step_settings(recipe: Recipe, plan: StepPlan, number: int, extent: float) -> dict[str, Any]:
    """The fields of `Step` that depend on neither the photo nor the splats."""
    return {
        "rates": Rates(
            position=plan.position_rate * extent / (TYPICAL_SIZE * extent) ** recipe.size_power,
            log_scale=plan.scale_rate,
            rotation=plan.rotation_rate,
            opacity=plan.opacity_rate,
            sh_dc=plan.color_rate,
            sh_rest=plan.sh_rate,
        ),
        "ssim_weight": recipe.ssim_weight,
        "l2_weight": plan.l2_weight,
        "epsilon": recipe.epsilon,
        "beta1": recipe.beta1,
        "beta2": recipe.beta2,
        "size_power": recipe.size_power,
        "detailed": recipe.has_budget and number < recipe.grow_until,
    }
