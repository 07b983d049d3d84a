"""An order in which neighbours in the file are neighbours in space, which compression relies on."""

import numpy as np
from numpy.typing import NDArray

from ..core.morton import morton_codes
from ..core.splats import Splats
from .values import Floats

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


def _run_extent(positions: Floats, order: NDArray[np.intp]) -> float:
    """Returns the mean log size of the bounding boxes of runs of RUN consecutive splats."""
    runs = order[: len(order) // RUN * RUN].reshape(-1, RUN)
    sample = positions[runs[:: len(runs) // SAMPLED_RUNS + 1]].astype(np.float64)
    return float(np.log(np.ptp(sample, axis=1).sum(axis=1) + 1e-30).mean())
