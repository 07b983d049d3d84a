"""Splats whose values are no longer numbers. The kernels skip most of them, so the loss need not show it."""

import torch
from torch import Tensor

from ...core.errors import UserError
from ...kernels.constants import BLOCK_SPLATS, OPACITY_WORD, SH_REST_WORD
from ...raster.layout import POSITION, block_count
from .state import State

MOST_BROKEN = 0.01  # more would leave a hole
CLEAR_LOGIT = -20.0
CHUNK_BLOCKS = 4096


class Diverged(UserError):
    def __init__(self) -> None:
        super().__init__("The training's values are no longer finite. Try lower rates.")


def has_lost_positions(state: State) -> bool:
    """A quick sign of trouble, since a gradient that is no number reaches a splat's position too."""
    return not state.parameters.view(torch.float32)[:, POSITION].sum().isfinite()


def mend(state: State) -> bool:
    """Makes a few broken splats clear copies of a sound one, and says whether there were any."""
    used = (each[: block_count(state.count)] for each in (state.parameters, state.moments, state.statistics))
    chunks = zip(*(torch.split(each, CHUNK_BLOCKS) for each in used), strict=True)
    is_broken = torch.cat([_totals(*chunk).isnan() for chunk in chunks]).flatten()[: state.count]
    broken = is_broken.nonzero()[:, 0]
    if not len(broken):
        return False
    if len(broken) > MOST_BROKEN * state.count:
        raise Diverged
    blocks, lanes = broken // BLOCK_SPLATS, broken % BLOCK_SPLATS
    block, lane = divmod(int(is_broken.byte().argmin()), BLOCK_SPLATS)
    state.parameters[blocks, :, lanes] = state.parameters[block, :, lane].clone()
    state.parameters.view(torch.float32)[blocks, OPACITY_WORD, lanes] = CLEAR_LOGIT
    state.moments[blocks, :, lanes] = 0
    state.statistics[blocks, :, lanes] = 0
    return True


def _totals(parameters: Tensor, moments: Tensor, statistics: Tensor) -> Tensor:
    """NaN for a splat with any value that is not finite: (blocks, splats)."""
    floats = parameters[:, :SH_REST_WORD].view(torch.float32).clone()
    floats[:, OPACITY_WORD].clamp_(-1, 1)  # a given splat may be wholly opaque
    halves = parameters[:, SH_REST_WORD:].view(torch.float16).float()
    halves[:, 0, ::2] = 0  # no number, but the last Adam step
    pairs = halves.sum(dim=1) + moments.view(torch.bfloat16).sum(dim=1)
    return 0 * (floats.sum(dim=1) + pairs[:, ::2] + pairs[:, 1::2]) + statistics.sum(dim=1)
