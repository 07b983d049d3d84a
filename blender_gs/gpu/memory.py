"""A card's buffers. WebGPU has no addresses, so each buffer is given one that leads back to it."""

import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import OutOfMemory
from ..kernels.buffer import Buffer
from .queue import BINDING_ALIGNMENT, Binding, Queue

_OFFSET_BITS = 40
_FIRST_NUMBER, _NUMBERS = 1 << 23, 1 << 23  # so high that no address of the host's is taken for one of these
_counter = itertools.count()


class CardBuffer(Buffer):
    """A buffer on the GPU.

    If it is larger than the GPU allows, it consists of several wgpu buffers, its pieces.
    """

    def __init__(self, queue: Queue, number: int, nbytes: int, piece_bytes: int | None = None) -> None:
        self.nbytes, self.number = nbytes, number
        self.padded_bytes = max(16, nbytes + -nbytes % 16)
        self.piece_bytes = piece_bytes or self.padded_bytes
        starts = range(0, self.padded_bytes, self.piece_bytes)
        self.pieces = [queue.create_buffer(min(self.piece_bytes, self.padded_bytes - at)) for at in starts]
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
        for piece, start, part in self._spans(offset & -4, len(content)):
            self._queue.write(piece, start, content[part])

    def clear(self, offset: int, nbytes: int) -> None:
        end = self.padded_bytes if offset + nbytes == self.nbytes else offset + nbytes
        if offset % 4 or end % 4:
            self.write(np.zeros(nbytes, np.uint8), offset)
        elif nbytes:
            for piece, start, part in self._spans(offset, end - offset):
                self._queue.clear(piece, start, part.stop - part.start)

    def fetch(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        if not nbytes:
            return np.empty(0, np.uint8)
        skipped = offset % 4
        words = np.empty((skipped + nbytes + 3) & -4, np.uint8)
        for piece, start, part in self._spans(offset - skipped, len(words)):
            self._queue.read(piece, start, words[part])
        return words[skipped : skipped + nbytes]

    def _spans(self, offset: int, nbytes: int) -> Iterator[tuple[Any, int, slice]]:
        """Each piece that holds some of these bytes, where in it they start, and which of them they are."""
        done = 0
        while done < nbytes:
            index, start = divmod(offset + done, self.piece_bytes)
            length = min(nbytes - done, self.piece_bytes - start)
            yield self.pieces[index], start, slice(done, done + length)
            done += length


class CardMemory:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._buffers: weakref.WeakValueDictionary[int, CardBuffer] = weakref.WeakValueDictionary()
        self._placeholder = CardBuffer(queue, 0, 16)
        self.nothing = Binding(self._placeholder.pieces[0], 0, 16)  # for a null address

    def allocate(self, nbytes: int, piece_bytes: int) -> Buffer:
        """Allocates a buffer, in pieces of `piece_bytes` if it is too large for one.

        A binding cannot span two pieces.
        """
        numbers = (_FIRST_NUMBER + count % _NUMBERS for count in _counter)
        number = next(each for each in numbers if each not in self._buffers)
        fits = nbytes <= self._queue.largest_buffer - 16
        buffer = self._buffers[number] = CardBuffer(
            self._queue, number, nbytes, None if fits else piece_bytes
        )
        return buffer

    def bind(self, address: int, nbytes: int | None = None) -> tuple[Binding, int]:
        """Returns an aligned binding for this address, and how many bytes before the address it starts.

        With no size, it reaches as far as it can.
        """
        buffer, offset = self._buffers.get(address >> _OFFSET_BITS), address % (1 << _OFFSET_BITS)
        if buffer is None:
            raise ValueError("A kernel was given memory that is not this card's")
        if offset >= buffer.nbytes or nbytes == 0:
            return self.nothing, 0
        index, start = divmod(offset, buffer.piece_bytes)
        early = start % BINDING_ALIGNMENT
        left = min(buffer.piece_bytes - start, buffer.padded_bytes - offset)
        size = most = min(early + left, self._queue.largest_binding)
        if nbytes is not None:
            _check_size(size := (early + nbytes + 3) & -4, most)
        return Binding(buffer.pieces[index], start - early, size), early

    def check_binding(self, nbytes: int) -> None:
        _check_size(nbytes, self._queue.largest_binding)


def _check_size(nbytes: int, limit: int) -> None:
    if nbytes > limit:
        raise OutOfMemory(
            f"This needs {nbytes / 2**20:,.0f} MB in one piece, and the GPU allows {limit / 2**20:,.0f}. "
            "Use fewer splats or a smaller image, or use the CPU."
        )
