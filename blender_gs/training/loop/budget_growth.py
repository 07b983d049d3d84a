"""Growth under a budget: the splats that matter least make room, and those that fit worst split in two."""

import math

import torch
from torch import Tensor

from ...kernels.constants import (
    ABSOLUTE_GRADIENT_SUM_WORD,
    MAX_RADIUS_WORD,
    OPACITY_WORD,
    SENSITIVITY_SUM_WORD,
    VIEW_COUNT_WORD,
)
from ...raster.layout import LOG_SCALE, POSITION, ROTATION
from ..settings.box import Box
from ..settings.recipe import Recipe
from .growth import replace_splats, require_some, rotate
from .state import State

OPACITY_POWER, VIEWS_POWER, RADIUS_POWER = 0.5, -0.2, 0.7
LARGEST_RADIUS = 1000  # pixels; a splat just before the lens has any radius


def grow_to(
    state: State,
    target: int,
    recipe: Recipe,
    extent: float,
    *,
    memory: float,
    turnover: float,
    box: Box | None = None,
) -> None:
    """Removes the faint splats and a `turnover` share of the rest, and splits toward `target` splats.

    A splat's sensitivity is multiplied by `memory` and carried on, since only some photos saw it meanwhile.
    """
    sensitivities = state.read_statistic(SENSITIVITY_SUM_WORD)
    opacities, log_scales = state.read(OPACITY_WORD).sigmoid_(), state.read(LOG_SCALE)
    positions = state.read(POSITION)
    stays = (opacities >= recipe.prune_opacity) & (log_scales + positions).sum(dim=1).isfinite()
    stays[_highest(-sensitivities, int(turnover * state.count))] = False
    kept = stays.nonzero()[:, 0]
    require_some(kept)

    needs = _needs(state, opacities)[kept]
    if box is not None:
        outside = (~box.contains(positions[kept])).nonzero()[:, 0]
        room = max(0, round(recipe.outside_share * target) - len(outside))
        needs[outside[_highest(-needs[outside], len(outside) - room)]] = 0
    splitting = _highest(needs, min(target - len(kept), int((needs > 0).sum())))
    parents = kept[splitting]
    sources = torch.cat([kept, parents])
    children = torch.cat([splitting, torch.arange(len(kept), len(sources), device=kept.device)])

    # Along the longest axis alone (Deng et al. 2025), which leaves the picture nearly as it was.
    longest, axis = log_scales[parents].max(dim=1)
    is_longest = torch.nn.functional.one_hot(axis, 3).bool()
    reach = recipe.split_offset * longest.exp()[:, None] * is_longest
    offsets = rotate(state.read(ROTATION)[parents], reach)
    shrink = torch.where(is_longest, math.log(recipe.split_shrink), math.log(recipe.split_narrowing))
    positions, log_scales = positions[sources], log_scales[sources]
    positions[children] += torch.cat([offsets, -offsets])
    log_scales[children] -= shrink.repeat(2, 1)
    is_new = torch.zeros_like(sources, dtype=torch.bool)
    is_new[children] = True

    sources = replace_splats(state, sources, is_new, positions, log_scales, extent)
    state.write_statistic(SENSITIVITY_SUM_WORD, sensitivities[sources] * memory)


def _needs(state: State, opacities: Tensor) -> Tensor:
    """The absolute gradient (Ye et al. 2024), weighted toward solid splats that are large on screen."""
    needs = state.read_statistic(ABSOLUTE_GRADIENT_SUM_WORD) * opacities**OPACITY_POWER
    needs *= state.read_statistic(VIEW_COUNT_WORD).clamp_(min=1) ** VIEWS_POWER
    needs *= state.read_statistic(MAX_RADIUS_WORD).clamp_(1, LARGEST_RADIUS) ** RADIUS_POWER
    return needs


def _highest(values: Tensor, count: int) -> Tensor:
    return values.topk(max(count, 0), sorted=False).indices
