"""Morton (Z-order) codes. Points that are sorted by them mostly lie next to their neighbours in space."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .threads import map_ahead

AXIS_BITS = 16
SAMPLES, PIECE = 4096, 32768


def morton_codes(positions: NDArray[np.float32]) -> NDArray[np.uint64]:
    """Returns a code for each position.

    The grid is uniform near the median and widens far from it, so that outliers do not make it coarse.
    """
    sample = positions[:: len(positions) // SAMPLES + 1].astype(np.float64)
    centre = np.median(sample, axis=0)
    spread = 4 * float(np.median(np.abs(sample - centre).max(axis=1))) or 1.0

    @np.errstate(all="ignore")
    def encode(start: int) -> NDArray[np.uint64]:
        planes = (positions[start : start + PIECE].T.copy() - centre[:, None].astype(np.float32)) / spread
        warped = (np.arcsinh(planes) / 16 + 0.5) * 2**AXIS_BITS
        return interleaved(warped.clip(0, 2**AXIS_BITS - 1).astype(np.intp))

    return np.concatenate(list(map_ahead(encode, range(0, len(positions), PIECE))))


def interleaved(cells: NDArray[np.integer]) -> NDArray[np.uint64]:
    """The codes of cells of shape (3, n). Only the lowest AXIS_BITS of each coordinate count."""
    x, y, z = _spaced_bits().take(cells & (2**AXIS_BITS - 1))
    codes: NDArray[np.uint64] = x | y << 1 | z << 2
    return codes


@cache
def _spaced_bits() -> NDArray[np.uint64]:
    cells = np.arange(2**AXIS_BITS, dtype=np.uint64)
    return np.asarray(np.bitwise_or.reduce([(cells >> bit & 1) << 3 * bit for bit in range(AXIS_BITS)]))
