"""A copy of a point cloud's attributes, which is kept on disk if it is large, since Blender has one in
memory.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.spool import Spool
from .attributes import Columns


class SpooledCloud:
    """A thread may read it while the user goes on editing."""

    def __init__(self, columns: Iterable[tuple[str, NDArray[Any]]], spool: Spool) -> None:
        self._spool, self.size = spool, 0
        self.rows: dict[str, np.dtype[Any]] = {}  # each column's type for one point
        self._offsets: dict[str, int] = {}
        for name, values in columns:
            self.size, self.rows[name] = len(values), np.dtype((values.dtype, values.shape[1:]))
            self._offsets[name] = spool.add(values)
            del values  # before the next is made

    def read(self, part: slice) -> Columns:
        """Reads all columns for a slice, which must have a start and a stop."""
        count = part.stop - part.start
        return {name: self.fill(np.empty(count, row), name, part.start) for name, row in self.rows.items()}

    def fill(self, target: NDArray[Any], name: str, start: int = 0) -> NDArray[Any]:
        """Fills `target` with one column's values, from the point `start` on."""
        self._spool.read(self._offsets[name] + int(start) * self.rows[name].itemsize, target)
        return target
