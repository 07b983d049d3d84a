"""A model with all of its levels of detail.

Each level merges the small splats in each cell of a grid, whose cells are twice as wide as the last level's.
A splat is drawn from the level that creates it until the level that merges it, and the rasterizer works out
from its depth which level is wanted. A parent lies within a pixel of its children and comes to the same
answer, so the tree needs no links. At UNIT_LEVEL, the cells are one unit wide.

The splats lie as the rasterizer wants them: in blocks of BLOCK_SPLATS, field by field, where a word is one
32-bit field. A splat's two levels take the lowest byte of its first two log scales.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.spool import Spool
from ..core.threads import map_ahead
from ..kernels.constants import BLOCK_SPLATS, LOG_SCALE_WORD, OPACITY_WORD, UNIT_LEVEL
from ..raster.footprint import DILATION
from ..raster.layout import as_blocks, used_words
from .coarsening import Coarsening, Rows
from .regions import Regions, RowSource

USUAL_SHARE = 0.7  # of `cell_pixels`, which the cells in use have on average
REGION_SPLATS = 2**17
MOST_TREE_BYTES = 2**25  # in memory. A scene may be made of many models, each with its tree.
CHUNK_BLOCKS = 8
CHUNK_SPLATS = CHUNK_BLOCKS * BLOCK_SPLATS
ALWAYS, NEVER = 0, 255  # the level at which an original splat appears, and at which a root is merged


class Chunks(NamedTuple):
    """Runs of CHUNK_SPLATS splats of like place and level, which are loaded or passed over together."""

    centres: NDArray[np.float32]  # (3, chunks)
    radii: NDArray[np.float32]  # of the balls that hold the splats' centres
    sizes: NDArray[np.float32]  # the largest scale
    first_levels: NDArray[np.uint8]  # the lowest at which any appears
    last_levels: NDArray[np.uint8]  # the highest at which any is merged


@dataclass(frozen=True, eq=False)
class Tree:
    chunks: Chunks
    levels: tuple[int, int]  # the highest that merges nothing, and the lowest above which nothing is merged
    sh_degree: int
    spool: Spool  # the chunks' blocks, without the words that this SH degree leaves at zero

    def read(self, chunks: NDArray[np.intp]) -> NDArray[np.int32]:
        """The blocks of these rising chunks, with `used_words` in each."""
        blocks = np.empty((len(chunks), CHUNK_BLOCKS, used_words(self.sh_degree), BLOCK_SPLATS), np.int32)
        starts = np.flatnonzero(np.diff(chunks, prepend=-2) != 1).tolist()
        for start, stop in zip(starts, [*starts[1:], len(chunks)], strict=False):
            self.spool.read(int(chunks[start]) * blocks.strides[0], blocks[start:stop])
        return blocks.reshape(-1, *blocks.shape[2:])


def cell_pixels(antialiased: bool) -> float:
    """A final frame merges the cells that are no wider than this on the screen.

    Without anti-aliasing, the nearest of a pixel's tiny splats hides the rest, so their mean fits less well.
    """
    return 1.6 if antialiased else 0.8


def build_tree(source: RowSource, count: int, sh_degree: int, antialiased: bool) -> Tree:
    """Only a few regions are in memory at a time. `count` is at least one."""
    regions = Regions(lambda part: source(part)[:, : used_words(sh_degree)], count, REGION_SPLATS)
    spool, chunks, levels = Spool(most_in_memory=MOST_TREE_BYTES), [], set[int]()

    def build(index: int) -> tuple[NDArray[np.int32], Chunks]:
        return _region_tree(regions.read(index), sh_degree, antialiased)

    for blocks, region_chunks in map_ahead(build, range(len(regions))):
        spool.add(blocks)
        chunks.append(region_chunks)
        levels.update(np.flatnonzero(np.bincount(levels_in(blocks)[0].ravel())).tolist())
    levels = levels - {ALWAYS} or {UNIT_LEVEL}
    joined = Chunks(*(np.concatenate(each, axis=-1) for each in zip(*chunks, strict=True)))
    return Tree(joined, (min(levels) - 1, max(levels)), sh_degree, spool)


def levels_in(blocks: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Of each splat: the level at which it appears, and that at which it is merged."""
    return blocks[:, LOG_SCALE_WORD] & 255, blocks[:, LOG_SCALE_WORD + 1] & 255


def _region_tree(rows: Rows, sh_degree: int, antialiased: bool) -> tuple[NDArray[np.int32], Chunks]:
    coarsening = Coarsening(rows, sh_degree, antialiased)
    levels = np.full((2, len(coarsening.rows)), [[ALWAYS], [NEVER]], np.uint8)
    smallest, largest = (math.ceil(math.log2(cell)) for cell in coarsening.useful_cells())
    merged = []
    for level in range(smallest, largest + 1):
        pixel = 2.0**level / (USUAL_SHARE * cell_pixels(antialiased))
        members, born = coarsening.merge(2.0**level, DILATION * pixel**2)
        levels[0, born] = levels[1, members] = UNIT_LEVEL + level
        merged.append(members)
    # A near view wants only the given splats, and a far one only those that are merged late.
    order = np.concatenate([*merged, coarsening.alive])
    order = np.concatenate([order[order < len(rows)], order[order >= len(rows)]])
    count, order = len(order), np.append(order, order[-1:].repeat(-len(order) % CHUNK_SPLATS))

    nodes, levels = coarsening.rows.take(order, axis=0), levels.take(order, axis=1)
    nodes[count:, OPACITY_WORD] = -100  # The last chunk is filled with unseen copies.
    log_scales = nodes[:, LOG_SCALE_WORD : LOG_SCALE_WORD + 2]
    # A scale of zero, whose logarithm is infinite, has no bits to spare.
    log_scales.view(np.int32)[:] = np.maximum(log_scales, -80).view(np.int32) & ~255 | levels.T

    positions = coarsening.positions.take(order, axis=1).reshape(3, -1, CHUNK_SPLATS)
    low, high = positions.min(axis=2), positions.max(axis=2)
    sizes = np.exp(coarsening.log_sizes.take(order).reshape(-1, CHUNK_SPLATS).max(axis=1))
    first, last = levels.reshape(2, -1, CHUNK_SPLATS)
    radii = np.linalg.norm(high - low, axis=0) / 2
    chunks = Chunks((low + high) / 2, radii, sizes, first.min(axis=1), last.max(axis=1))
    return np.ascontiguousarray(as_blocks(nodes)), chunks
