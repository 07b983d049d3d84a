"""A card's buffers. WebGPU has no addresses, so each buffer is given one that leads back to it."""

import itertools
import weakref

import numpy as np
from numpy.typing import NDArray

from ..core.errors import OutOfMemory
from ..kernels.buffer import Buffer
from .queue import BINDING_ALIGNMENT, Binding, Queue

_OFFSET_BITS = 32
_numbers = itertools.count(1 << 30)  # so high that no address of the host's is taken for one of these


class CardBuffer(Buffer):
    def __init__(self, queue: Queue, nbytes: int) -> None:
        self.nbytes, self.number = nbytes, next(_numbers)
        self.padded_bytes = max(16, nbytes + -nbytes % 16)
        self.handle = queue.create_buffer(self.padded_bytes)
        self._queue = queue
        weakref.finalize(self, queue.forget_bindings).atexit = False

    def data_ptr(self) -> int:
        return self.number << _OFFSET_BITS

    def write(self, values: NDArray[np.generic], offset: int = 0) -> None:
        content = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        if not len(content):
            return
        # A card takes whole words, so the bytes that share the first and last must be written back.
        end = offset + len(content)
        if offset % 4 or end % 4:
            after = np.zeros(-end % 4, np.uint8) if end == self.nbytes else self.fetch(end, -end % 4)
            content = np.concatenate([self.fetch(offset & -4, offset % 4), content, after])
        self._queue.write(self.handle, offset & -4, content)

    def clear(self, offset: int, nbytes: int) -> None:
        end = self.padded_bytes if offset + nbytes == self.nbytes else offset + nbytes
        if offset % 4 or end % 4:
            self.write(np.zeros(nbytes, np.uint8), offset)
        elif nbytes:
            self._queue.clear(self.handle, offset, end - offset)

    def fetch(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        if not nbytes:
            return np.empty(0, np.uint8)
        skipped = offset % 4
        words = self._queue.read(self.handle, offset - skipped, (skipped + nbytes + 3) & -4)
        return words[skipped : skipped + nbytes]


class CardMemory:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._buffers: weakref.WeakValueDictionary[int, CardBuffer] = weakref.WeakValueDictionary()
        self._placeholder = CardBuffer(queue, 16)
        self.nothing = Binding(self._placeholder.handle, 0, 16)  # for a null address

    def allocate(self, nbytes: int) -> Buffer:
        _check_size(nbytes, self._queue.largest_buffer - 16)
        buffer = CardBuffer(self._queue, nbytes)
        self._buffers[buffer.number] = buffer
        return buffer

    def bind(self, address: int, nbytes: int | None = None) -> tuple[Binding, int]:
        """A binding of the memory from this address on, and the bytes by which it starts early.

        With no size, it reaches as far as it can.
        """
        buffer, offset = self._buffers.get(address >> _OFFSET_BITS), address % (1 << _OFFSET_BITS)
        if buffer is None:
            raise ValueError("A kernel was given memory that is not this card's")
        if offset >= buffer.nbytes or nbytes == 0:
            return self.nothing, 0
        early = offset % BINDING_ALIGNMENT
        if nbytes is None:
            size = min(buffer.padded_bytes - offset + early, self._queue.largest_binding)
        else:
            self.check_binding(size := (early + nbytes + 3) & -4)
        return Binding(buffer.handle, offset - early, size), early

    def check_binding(self, nbytes: int) -> None:
        _check_size(nbytes, self._queue.largest_binding)


def _check_size(nbytes: int, limit: int) -> None:
    if nbytes > limit:
        raise OutOfMemory(
            f"This needs {nbytes / 2**20:,.0f} MB in one piece, and the GPU allows {limit / 2**20:,.0f}. "
            "Use fewer splats or a smaller image, or use the CPU."
        )
