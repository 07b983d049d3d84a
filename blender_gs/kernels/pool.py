"""Keeps a GPU's freed buffers for the next request, since a driver waits for all queued work to free one."""

import threading
import weakref
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..core.errors import OutOfMemory
from .buffer import Buffer

_MOST_IDLE_BYTES = 256 << 20
_MOST_IDLE_BUFFERS = 256


class BufferPool:
    """Reuses freed buffers for requests of the same size.

    That is safe at once, as all work goes through one queue.
    """

    def __init__(self, allocate: Callable[[int], Buffer]) -> None:
        self._allocate = allocate
        self._lock = threading.Lock()
        self._idle: list[Buffer] = []  # the oldest first
        # The garbage collector may return a buffer while this very thread holds the lock.
        self._returned: deque[Buffer] = deque()

    def allocate(self, nbytes: int) -> Buffer:
        if nbytes > _MOST_IDLE_BYTES:
            return self.allocate_unpooled(nbytes)
        with self._lock:
            self._settle()
            buffer = next((idle for idle in reversed(self._idle) if idle.nbytes == nbytes), None)
            if buffer:
                self._idle.remove(buffer)
                buffer.clear(0, nbytes)
        buffer = buffer or self.allocate_unpooled(nbytes)
        loan = _Loan(buffer)
        weakref.finalize(loan, self._take_back, buffer).atexit = False
        return loan

    def allocate_unpooled(self, nbytes: int) -> Buffer:
        try:
            return self._allocate(nbytes)
        except OutOfMemory:
            with self._lock:
                self._returned.clear()
                self._idle.clear()
            return self._allocate(nbytes)

    def _take_back(self, buffer: Buffer) -> None:
        self._returned.append(buffer)
        if self._lock.acquire(blocking=False):
            try:
                self._settle()
            finally:
                self._lock.release()

    def _settle(self) -> None:
        while self._returned:
            self._idle.append(self._returned.popleft())
        del self._idle[:-_MOST_IDLE_BUFFERS]
        excess = sum(buffer.nbytes for buffer in self._idle) - _MOST_IDLE_BYTES
        while excess > 0:
            excess -= self._idle.pop(0).nbytes


class _Loan(Buffer):
    def __init__(self, buffer: Buffer) -> None:
        self.nbytes, self._buffer = buffer.nbytes, buffer

    def data_ptr(self) -> int:
        return self._buffer.data_ptr()

    def write(self, values: NDArray[np.generic], offset: int = 0) -> None:
        self._buffer.write(values, offset)

    def clear(self, offset: int, nbytes: int) -> None:
        self._buffer.clear(offset, nbytes)

    def fetch(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        return self._buffer.fetch(offset, nbytes)

    def read(self, nbytes: int) -> NDArray[np.uint8]:
        return self._buffer.read(nbytes)
