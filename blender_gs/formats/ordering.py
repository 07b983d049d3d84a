"""An order in which neighbours in the file are neighbours in space, which is what packing relies on."""

import numpy as np
from numpy.typing import NDArray

from ..core.morton import AXIS_BITS, interleaved
from ..core.splats import Splats
from .pieces import PIECE, in_pieces
from .values import Floats

SAMPLES = 4096
RUN = 256  # neighbours are judged in runs of this length
SAMPLED_RUNS = 256


def file_order(splats: Splats) -> NDArray[np.intp]:
    """`spatial_order`, but with the sky's splats last, where a file's comment can mark them."""
    order = spatial_order(splats.positions)
    return order if splats.sky is None else order[splats.sky[order].argsort(kind="stable")]


def spatial_order(positions: Floats) -> NDArray[np.intp]:
    """Morton order, unless the given one is about as good."""
    given, order = np.arange(len(positions)), morton_codes(positions).argsort()
    if len(positions) <= RUN or _run_extent(positions, given) <= _run_extent(positions, order) + np.log(1.05):
        return given
    return order


def morton_codes(positions: Floats) -> NDArray[np.uint64]:
    """The grid is even about the median and widens far from it, so that strays do not make it coarse."""
    sample = positions[:: len(positions) // SAMPLES + 1].astype(np.float64)
    centre = np.median(sample, axis=0)
    spread = 4 * float(np.median(np.abs(sample - centre).max(axis=1))) or 1.0

    def encode(part: slice) -> NDArray[np.uint64]:
        planes = (positions[part].T.copy() - centre[:, None].astype(np.float32)) / spread
        warped = (np.arcsinh(planes) / 16 + 0.5) * 2**AXIS_BITS
        return interleaved(warped.clip(0, 2**AXIS_BITS - 1).astype(np.intp))

    return np.concatenate(list(in_pieces(len(positions), encode, 4 * PIECE)))


def _run_extent(positions: Floats, order: NDArray[np.intp]) -> float:
    """The mean logarithm of a run's size."""
    runs = order[: len(order) // RUN * RUN].reshape(-1, RUN)
    sample = positions[runs[:: len(runs) // SAMPLED_RUNS + 1]].astype(np.float64)
    return float(np.log(np.ptp(sample, axis=1).sum(axis=1) + 1e-30).mean())
