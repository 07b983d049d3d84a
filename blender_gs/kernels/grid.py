"""The elements of one launch of an element kernel."""

import ctypes
import math
import operator
from typing import Self

MOST_ELEMENTS = 2**31 - 1


class Grid(ctypes.Structure):
    _fields_ = (("width", ctypes.c_uint32), ("height", ctypes.c_uint32), ("depth", ctypes.c_uint32))

    @classmethod
    def of(cls, shape: int | tuple[int, ...]) -> Self:
        sides = [operator.index(side) for side in (shape if isinstance(shape, tuple) else (shape,))]
        if len(sides) > 3 or min(sides, default=0) < 0 or math.prod(sides) > MOST_ELEMENTS:
            raise ValueError(f"Cannot launch a kernel over {shape}")
        return cls(*sides[::-1], *[1] * (3 - len(sides)))

    @property
    def size(self) -> int:
        return int(self.width * self.height * self.depth)
