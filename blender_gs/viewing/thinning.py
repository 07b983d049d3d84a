"""Stand-ins with fewer splats, for a view that moves faster than the whole model can be drawn."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..formats.ordering import spatial_order
from ..kernels.backend import Backend, Buffer
from ..kernels.constants import BLOCK_SPLATS, OPACITY_WORD, SPLAT_WORDS
from ..raster.layout import LOG_SCALE, POSITION, block_count
from ..raster.renderer import Model

SHARES = (1 / 2, 5 / 8, 3 / 4)  # below a half, surfaces get holes
NEIGHBOURS = 256  # ranking splats among these alone thins every place alike, so any view may use the result
LEAST_SPLATS = 20_000
PATIENCE = 3  # frames; a model that changes with each of them is not worth the work
CHUNK_BLOCKS = 256

_worker = ThreadPoolExecutor(1, "thinning")


def ranked_blocks(blocks: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """The largest of SHARES of the splats, laid out so that each smaller share is a prefix."""

    def column(words: slice | int) -> NDArray[np.float32]:
        values: NDArray[np.float32] = np.moveaxis(blocks.view(np.float32)[:, words], 0, -2)
        return values.reshape(*values.shape[:-2], -1)[..., :count]

    groups = spatial_order(np.nan_to_num(column(POSITION).T, posinf=0, neginf=0))
    groups = groups[: count // NEIGHBOURS * NEIGHBOURS].reshape(-1, NEIGHBOURS)
    log_scales = column(LOG_SCALE)
    # The area counts for little, as a coarse frame widens the small splats anyway.
    with np.errstate(over="ignore", invalid="ignore"):
        log_area = log_scales.sum(axis=0) - log_scales.min(axis=0)
        weights = log_area / 4 - np.log1p(np.exp(-column(OPACITY_WORD)))
    ends = [int(share * NEIGHBOURS) for share in SHARES]
    tiers = np.split(np.argsort(-weights[groups], axis=1), ends, axis=1)[:-1]
    kept = np.concatenate([np.take_along_axis(groups, np.sort(tier), axis=1).ravel() for tier in tiers])

    firsts = (kept // BLOCK_SPLATS * SPLAT_WORDS * BLOCK_SPLATS + kept % BLOCK_SPLATS).reshape(
        -1, 1, BLOCK_SPLATS
    )
    words = np.arange(SPLAT_WORDS)[:, None] * BLOCK_SPLATS
    ranked = np.empty((len(firsts), SPLAT_WORDS, BLOCK_SPLATS), np.int32)
    for start in range(0, len(firsts), CHUNK_BLOCKS):
        ranked[start : start + CHUNK_BLOCKS] = blocks.take(firsts[start : start + CHUNK_BLOCKS] + words)
    return ranked


@dataclass
class _StandIn:
    requests: int = 0
    ranking: Future[NDArray[np.int32]] | None = None
    parameters: Buffer | None = None


_stand_ins: WeakKeyDictionary[Model, _StandIn] = WeakKeyDictionary()


def thinned(model: Model, share: float, backend: Backend) -> Model:
    """Ask once a frame. It is the model itself until another thread has ranked its splats."""
    if share == 1 or model.count < LEAST_SPLATS or not isinstance(model.parameters, Buffer):
        return model
    stand_in = _stand_ins.setdefault(model, _StandIn())
    stand_in.requests += 1
    if stand_in.requests == PATIENCE:
        nbytes = 4 * block_count(model.count) * SPLAT_WORDS * BLOCK_SPLATS
        blocks = model.parameters.read(nbytes).view(np.int32).reshape(-1, SPLAT_WORDS, BLOCK_SPLATS)
        stand_in.ranking = _worker.submit(ranked_blocks, blocks, model.count)
    if stand_in.ranking and stand_in.ranking.done():
        ranking, stand_in.ranking = stand_in.ranking, None
        stand_in.parameters = backend.upload(ranking.result())
    if not stand_in.parameters:
        return model
    count = model.count // NEIGHBOURS * int(share * NEIGHBOURS)
    return replace(model, parameters=stand_in.parameters, count=count)
