"""Morton codes, in whose order the cells of a grid that follow each other are mostly neighbours."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

AXIS_BITS = 16


def interleaved(cells: NDArray[np.integer]) -> NDArray[np.uint64]:
    """The codes of cells of shape (3, n). Only the lowest AXIS_BITS of each coordinate count."""
    x, y, z = _spaced_bits().take(cells & (2**AXIS_BITS - 1))
    codes: NDArray[np.uint64] = x | y << 1 | z << 2
    return codes


@cache
def _spaced_bits() -> NDArray[np.uint64]:
    cells = np.arange(2**AXIS_BITS, dtype=np.uint64)
    return np.asarray(np.bitwise_or.reduce([(cells >> bit & 1) << 3 * bit for bit in range(AXIS_BITS)]))
