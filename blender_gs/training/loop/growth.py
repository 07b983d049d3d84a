"""Adaptive density control (Kerbl et al. 2023): clone, split, prune, and the opacity reset."""

import math

import torch
from torch import Tensor

from ...core.errors import UserError
from ...kernels.constants import GRADIENT_SUM_WORD, OPACITY_WORD, VIEW_COUNT_WORD
from ...raster.layout import LOG_SCALE, POSITION, ROTATION
from ..settings.box import Box
from ..settings.recipe import Recipe
from ..start.sparse import logit
from .morton import morton_order
from .state import State


def grow(
    state: State,
    recipe: Recipe,
    extent: float,
    random: torch.Generator,
    *,
    prune_large: bool,
    box: Box | None = None,
) -> None:
    """Each growing splat becomes two. The splats end in Morton order, with their statistics cleared."""
    kept, parents, splits = _choose(state, recipe, extent, box, prune_large=prune_large)
    require_some(kept)
    sources = torch.cat([kept, parents])
    is_split = splits[sources]
    # A clone's parent carries on as it was; both children of a split are new.
    is_new = is_split.clone()
    is_new[len(kept) :] = True

    children = is_split.nonzero()[:, 0]
    positions, log_scales = state.read(POSITION)[sources], state.read(LOG_SCALE)[sources]
    draws = torch.randn((len(children), 3), generator=random, device=random.device)
    positions[children] += rotate(state.read(ROTATION)[sources[children]], draws * log_scales[children].exp())
    log_scales[children] -= math.log(recipe.split_shrink)

    replace_splats(state, sources, is_new, positions, log_scales, extent)


def replace_splats(
    state: State, sources: Tensor, is_new: Tensor, positions: Tensor, log_scales: Tensor, extent: float
) -> Tensor:
    """Makes the splats copies of `sources` with these shapes, in Morton order. Returns the sources in it."""
    order = morton_order(positions, extent)
    ordered = sources[order]
    state.rearrange(ordered, is_new[order])
    state.write(POSITION, positions[order])
    state.write(LOG_SCALE, log_scales[order])
    return ordered


def require_some(kept: Tensor) -> None:
    if not len(kept):
        raise UserError(
            "Every splat has faded away. Check that the photos are not blank and fit their poses."
        )


def reset_opacity(state: State, ceiling: float) -> None:
    """Splats that the photos need recover from this; the others stay faint and are pruned."""
    state.parameters.view(torch.float32)[:, OPACITY_WORD].clamp_(max=logit(ceiling))
    state.moments[:, OPACITY_WORD] = 0


def _choose(
    state: State, recipe: Recipe, extent: float, box: Box | None, *, prune_large: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The indices of the splats that stay, those of them that grow, and a mask of the ones that split."""
    gradients = state.read_statistic(GRADIENT_SUM_WORD) / state.read_statistic(VIEW_COUNT_WORD).clamp_(min=1)
    sizes = state.read(LOG_SCALE).amax(dim=1).exp_() / extent
    wants_to_grow = gradients >= recipe.grow_threshold
    if box is not None:
        wants_to_grow &= box.contains(state.read(POSITION))
    would_split = wants_to_grow & (sizes > recipe.split_size)

    stays = state.read(OPACITY_WORD).sigmoid_() >= recipe.prune_opacity
    stays &= (sizes + state.read(POSITION).sum(dim=1)).isfinite()
    if prune_large:
        stays &= torch.where(would_split, sizes / recipe.split_shrink, sizes) <= recipe.prune_size

    kept, parents = stays.nonzero()[:, 0], (stays & wants_to_grow).nonzero()[:, 0]
    room = max(recipe.max_splats - len(kept), 0)
    if len(parents) > room:
        parents = parents[gradients[parents].argsort(descending=True, stable=True)[:room]]
    splits = torch.zeros_like(stays)
    splits[parents] = would_split[parents]
    return kept, parents, splits


def rotate(quaternions: Tensor, vectors: Tensor) -> Tensor:
    unit = torch.nn.functional.normalize(quaternions, dim=1)
    real, imaginary = unit[:, :1], unit[:, 1:]
    turn = 2 * torch.cross(imaginary, vectors, dim=1)
    return vectors + real * turn + torch.cross(imaginary, turn, dim=1)
