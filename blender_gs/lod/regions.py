"""Splitting a model that may not fit in memory into regions of space, each of which does."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..core.spool import Spool
from ..core.threads import map_ahead
from ..kernels.constants import BLOCK_SPLATS
from ..raster.layout import POSITION
from .coarsening import Rows

type RowSource = Callable[[slice], Rows]  # Any thread may ask. The slice starts at a whole block.

PIECE = 2**17
SAMPLED_BLOCKS = 16  # for each region


class Regions:
    """The leaves of a k-d tree, each with up to about `most` splats. Neighbours follow each other."""

    def __init__(self, source: RowSource, count: int, most: int) -> None:
        self._spool, self._no_rows = Spool(), source(slice(0, min(count, 1)))[:0]
        depth = (max(count - 1, 0) // most).bit_length()
        starts = np.linspace(0, count, SAMPLED_BLOCKS << depth, False, dtype=np.intp) & -BLOCK_SPLATS
        sample = (source(slice(at, min(at + BLOCK_SPLATS, count))) for at in np.unique(starts).tolist())
        splits = Splits(np.concatenate([each[:, POSITION] for each in sample]), depth)

        def sort(start: int) -> tuple[int, NDArray[np.intp]]:
            rows = source(slice(start, min(start + PIECE, count)))
            order, bounds = splits.sorted(rows[:, POSITION])
            return self._spool.add(rows.take(order, axis=0)), bounds

        row_bytes = 4 * self._no_rows.shape[1]
        # Where each region's runs of rows lie in the spool, and how many rows they have.
        runs: list[list[tuple[int, int]]] = [[] for _ in range(1 << depth)]
        for offset, bounds in map_ahead(sort, range(0, count, PIECE)):
            for region, (start, stop) in zip(runs, pairwise(bounds.tolist()), strict=True):
                region += [(offset + start * row_bytes, stop - start)] if stop > start else []
        # No plane separates splats at the same position, so an overfull region is split between its runs.
        self._runs: list[list[tuple[int, int]]] = []
        for region in runs:
            held = 2 * most
            for run in region:
                if held >= 2 * most:
                    self._runs.append([])
                    held = 0
                self._runs[-1].append(run)
                held += run[1]

    def __len__(self) -> int:
        return len(self._runs)

    def read(self, index: int) -> Rows:
        rows = np.empty((sum(size for _, size in self._runs[index]), self._no_rows.shape[1]), np.float32)
        start = 0
        for offset, size in self._runs[index]:
            self._spool.read(offset, rows[start : start + size])
            start += size
        return rows


class Splits:
    """A k-d tree that halves these positions `depth` times, each time across their widest spread."""

    def __init__(self, positions: NDArray[np.float32], depth: int) -> None:
        # Node n has the children 2n and 2n + 1, and the root is 1.
        self._depth, self._axes = depth, np.zeros(1 << depth, np.intp)
        self._planes = np.zeros(1 << depth, np.float32)
        held = {1: positions[np.isfinite(positions).all(axis=1)]}
        for node in range(1, 1 << depth):
            points = held.pop(node)
            if len(points):
                low, middle, high = np.quantile(points, (0.1, 0.5, 0.9), axis=0, method="lower")
                self._axes[node] = (high.astype(np.float64) - low).argmax()
                self._planes[node] = middle[self._axes[node]]
            is_high = points[:, self._axes[node]] > self._planes[node]
            held[2 * node], held[2 * node + 1] = points[~is_high], points[is_high]

    def sorted(self, positions: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The order that sorts these by their leaf, and in it each leaf's start and the last one's end."""
        coordinates, firsts = np.ascontiguousarray(positions).ravel(), 3 * np.arange(len(positions))
        nodes = np.ones(len(positions), np.intp)
        for _ in range(self._depth):
            nodes += nodes + (coordinates.take(firsts + self._axes.take(nodes)) > self._planes.take(nodes))
        leaves = (nodes - (1 << self._depth)).astype(np.uint16)  # which numpy sorts by radix
        counts = np.bincount(leaves, minlength=1 << self._depth)
        return leaves.argsort(kind="stable"), np.append(0, counts.cumsum())
