"""Arrays in a back end's memory."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .buffer import BorrowedBuffer, Buffer, Memory


@dataclass(frozen=True, eq=False)
class Array:
    """A contiguous part of a buffer, with a shape and a type. See `Backend.zeros` and `Backend.array`."""

    buffer: Buffer
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0  # in bytes

    @classmethod
    def borrow(cls, memory: Memory, shape: tuple[int, ...], dtype: DTypeLike) -> Self:
        """Wraps memory that is already on the device, such as a torch tensor, as an argument for element
        kernels.
        """
        kind = np.dtype(dtype)
        return cls(BorrowedBuffer(memory, math.prod(shape) * kind.itemsize), shape, kind)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice) -> Self:
        """A row, or consecutive rows, of the first axis. They share this array's memory."""
        chosen = range(len(self))[rows]
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if isinstance(chosen, int):
            return replace(self, shape=self.shape[1:], offset=self.offset + chosen * row_bytes)
        if chosen.step != 1:
            raise ValueError("A part of an array must be contiguous")
        shape = (len(chosen), *self.shape[1:])
        return replace(self, shape=shape, offset=self.offset + chosen.start * row_bytes)

    def reshape(self, *shape: int) -> Self:
        """As numpy's: one length may be -1."""
        return replace(self, shape=np.broadcast_to(0, self.size).reshape(shape).shape)

    def view(self, dtype: DTypeLike) -> Self:
        """The same bits as another type of the same size."""
        if np.dtype(dtype).itemsize != self.dtype.itemsize:
            raise ValueError(f"{np.dtype(dtype)} is not the size of {self.dtype}")
        return replace(self, dtype=np.dtype(dtype))

    def data_ptr(self) -> int:
        return self.buffer.data_ptr() + self.offset

    def read(self) -> NDArray[Any]:
        """The values once all queued work is done, not to be written to.

        On the CPU this is the array's own memory, so copy it if it must outlast the array's next change.
        """
        values = self.buffer.fetch(self.offset, self.nbytes).view(self.dtype).reshape(self.shape)
        values.flags.writeable = False  # or code would work on the CPU, and silently do nothing on a GPU
        return values

    def write(self, values: ArrayLike) -> None:
        """The values are converted and broadcast, as in numpy's assignment."""
        whole = np.broadcast_to(np.asarray(values, self.dtype), self.shape)
        self.buffer.write(np.ascontiguousarray(whole), self.offset)

    def clear(self) -> None:
        self.buffer.clear(self.offset, self.nbytes)
