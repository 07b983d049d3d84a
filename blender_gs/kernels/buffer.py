"""Untyped memory on a back end's device."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Memory(Protocol):
    """Contiguous memory on the back end's device: a Buffer, an Array or a torch tensor."""

    def data_ptr(self) -> int: ...


class Buffer(ABC):
    """Device memory, zero at first and freed with this object. Offsets are in bytes."""

    nbytes: int

    @abstractmethod
    def data_ptr(self) -> int: ...

    @abstractmethod
    def write(self, values: NDArray[np.generic], offset: int = 0) -> None:
        """Copy `values` into the buffer, after all queued work."""

    @abstractmethod
    def clear(self, offset: int, nbytes: int) -> None:
        """Set these bytes to zero, after all queued work."""

    @abstractmethod
    def fetch(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        """These bytes, once all queued work is done. From a GPU they are a copy that the caller may keep."""

    def read(self, nbytes: int) -> NDArray[np.uint8]:
        """The first bytes, by the fastest way for a frame. They are valid until the buffer is next used."""
        return self.fetch(0, nbytes)


class HostBuffer(Buffer):
    _CACHE_LINE = 64

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes
        padded = np.zeros(nbytes + self._CACHE_LINE, np.uint8)
        self._bytes = padded[-padded.ctypes.data % self._CACHE_LINE :][:nbytes]
        self._address: int = self._bytes.ctypes.data

    def data_ptr(self) -> int:
        return self._address

    def write(self, values: NDArray[np.generic], offset: int = 0) -> None:
        self._bytes[offset : offset + values.nbytes] = values.reshape(-1).view(np.uint8)

    def clear(self, offset: int, nbytes: int) -> None:
        self._bytes[offset : offset + nbytes] = 0

    def fetch(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        return self._bytes[offset : offset + nbytes]


class BorrowedBuffer(Buffer):
    """Memory that something else owns, such as a torch tensor. Only kernels read and write it."""

    def __init__(self, memory: Memory, nbytes: int) -> None:
        self.nbytes, self._memory = nbytes, memory

    def data_ptr(self) -> int:
        return self._memory.data_ptr()

    def write(self, values: NDArray[np.generic], offset: int = 0) -> None:
        raise TypeError("Borrowed memory is written through its owner")

    def clear(self, offset: int, nbytes: int) -> None:
        raise TypeError("Borrowed memory is cleared through its owner")

    def fetch(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        raise TypeError("Borrowed memory is read through its owner")
