"""Merging the small splats that share a cell of a grid, again and again as the cells grow."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..core.moments import areas, merged_runs, opacity_logits
from ..core.morton import interleaved
from ..core.splats import sigmoid
from ..kernels.constants import OPACITY_WORD
from ..raster.footprint import LEAST_ALPHA
from ..raster.layout import LOG_SCALE, POSITION, ROTATION, packed_rows, unpacked_rows

type Rows = NDArray[np.float32]  # as `packed_rows` gives them
type Indices = NDArray[np.intp]

FEWEST_MEMBERS = 3  # Merging pairs would double the size of the tree, and save little.
GRID_SHIFT = 0.37  # of a cell, so that a floor at zero lies within cells, and not on their border
BATCH = 8192  # members whose temporaries stay in the processor's cache
OVERLAP_GAIN = 0.4  # fitted to the exact frames of trained models


class Coarsening:
    """The merging's state.

    `rows` holds the given splats and then the merged ones, and `alive` lists those that are not merged yet.
    """

    def __init__(self, rows: Rows, sh_degree: int, antialiased: bool) -> None:
        self._sh_degree, self._antialiased = sh_degree, antialiased
        self.rows = np.empty((len(rows) + len(rows) // (FEWEST_MEMBERS - 1), rows.shape[1]), np.float32)
        self.positions = np.empty((3, len(self.rows)), np.float32)
        self.log_sizes = np.empty(len(self.rows), np.float32)  # each splat's largest log scale
        self.count = 0
        self.alive = self._add(rows)
        # A broken splat is never drawn, and would spoil any that it were merged with.
        with np.errstate(all="ignore"):
            lengths = np.einsum("ij,ij->i", rows[:, ROTATION], rows[:, ROTATION])
            sums = np.square(self.positions[:, : len(rows)]).sum(axis=0) + np.exp(
                2 * self.log_sizes[: len(rows)]
            )
            is_whole = np.isfinite(sums + lengths) & (lengths > 0) & ~np.isnan(rows[:, OPACITY_WORD])
        self.alive = self.alive[is_whole]

    def useful_cells(self) -> tuple[float, float]:
        """The smallest and the largest size of a cell at which merging can do much."""
        if len(self.alive) < FEWEST_MEMBERS:
            return 1.0, 0.5
        sizes = np.exp(self.log_sizes[self.alive].astype(np.float64))
        reach = np.abs(self.positions.take(self.alive, axis=1)).max(axis=0)
        # Float32 cannot tell finer positions apart.
        smallest = max(float(np.quantile(sizes[::16], 0.05)), 1e-6 * float(np.median(reach[::16])), 1e-15)
        return smallest, min(max(4 * float(reach.max()), float(sizes.max()), smallest), 1e15)

    def merge(self, cell: float, dilation: float) -> tuple[Indices, Indices]:
        """Merges by cells of this size. Returns the rows of the merged splats and the new, in Morton order.

        A splat whose largest scale is more than a cell waits for a later call. `dilation` is the variance,
        in the model's units, that drawing will add to the splats while these cells are in use.
        """
        is_small = self.log_sizes.take(self.alive) <= math.log(cell)
        small = self.alive[is_small]
        if len(small) < FEWEST_MEMBERS:
            return small[:0], small[:0]
        corners = np.floor(self.positions.take(small, axis=1) / np.float64(cell) + GRID_SHIFT)
        cells = corners.clip(-(2.0**62), 2.0**62).astype(np.int64)
        order = interleaved(cells).argsort(kind="stable")
        # Far cells may share a code, so the cells themselves are compared.
        small, cells = small.take(order), cells.take(order, axis=1)
        firsts = np.flatnonzero(np.append(True, (cells[:, 1:] != cells[:, :-1]).any(axis=0)))
        counts = np.diff(firsts, append=len(small))
        is_member = (counts >= FEWEST_MEMBERS).repeat(counts)
        members, bounds = small[is_member], np.append(0, counts[counts >= FEWEST_MEMBERS].cumsum())
        batches = np.unique(np.append(bounds.searchsorted(range(0, len(members), BATCH)), len(bounds) - 1))
        first_born = self.count
        for start, stop in pairwise(batches):
            parts = self.rows.take(members[bounds[start] : bounds[stop]], axis=0)
            self._add(self._merged(parts, bounds[start:stop] - bounds[start], dilation))
        born = np.arange(first_born, self.count)
        self.alive = np.concatenate([self.alive[~is_small], small[~is_member], born])
        return members, born

    def _merged(self, rows: Rows, starts: Indices, dilation: float) -> Rows:
        """Makes one splat of each run of rows, which covers as much of the screen as they did together.

        `covers` is each part's area times its opacity. `layers` is how often the parts would cover the new
        splat's area, and `coverage` is the opacity with which the new splat does the same.
        """
        with np.errstate(all="ignore"):
            parts = unpacked_rows(rows, self._sh_degree)
            np.maximum(parts.log_scales, -40, out=parts.log_scales)
            if not np.isfinite(parts.sh.sum()):
                np.nan_to_num(parts.sh, copy=False, posinf=0, neginf=0)
            # An anti-aliased splat fades as it is dilated, and so covers no more for it.
            added_variance = 0.0 if self._antialiased else dilation
            covers = areas(parts.log_scales, added_variance) * sigmoid(parts.opacity_logits)
            # Drawing cuts off each splat's faint rim, which is most of a tiny anti-aliased one.
            covers -= np.minimum(LEAST_ALPHA * areas(parts.log_scales, dilation), 0.95 * covers)
            merged, totals = merged_runs(parts, starts, covers)
            drawn = areas(merged.log_scales, dilation)
            layers = (totals + np.minimum(LEAST_ALPHA * drawn, 4 * totals)) / drawn
            # Parts that hide each other cover less than their sum, but more than one opaque Gaussian.
            layers = np.minimum(layers, 1 + OVERLAP_GAIN * np.log(np.maximum(layers, 1)))
            coverage = layers * drawn / areas(merged.log_scales, added_variance)
            widening = np.maximum(coverage, 1)[:, None]  # makes up for an opacity that cannot pass 1
            variances = np.exp(2 * merged.log_scales.astype(np.float64))
            variances = (variances + added_variance) * widening - added_variance
            log_scales = np.fmax(np.log(variances).astype(np.float32) / 2, merged.log_scales)
            merged = replace(merged, log_scales=log_scales, opacity_logits=opacity_logits(coverage))
            return packed_rows(merged)[:, : rows.shape[1]]

    def _add(self, rows: Rows) -> Indices:
        part = slice(self.count, self.count + len(rows))
        self.rows[part], self.positions[:, part], self.count = rows, rows[:, POSITION].T, part.stop
        self.log_sizes[part] = np.ascontiguousarray(rows[:, LOG_SCALE].T).max(axis=0)
        return np.arange(part.start, part.stop)
