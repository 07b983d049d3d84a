"""Arrays that are put aside for later: in memory while they are small, and in a nameless file after that."""

import os
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import UserError
from .files import cache_folder

MOST_BYTES_IN_MEMORY = 2**27


class Spool:
    """Any thread may add and read. The system deletes the file with this object, even after a crash."""

    def __init__(self, folder: Path | None = None, most_in_memory: int | None = None) -> None:
        self._folder, self._lock, self._size = folder or _roomy_folder(), threading.Lock(), 0
        self._most_in_memory = min(MOST_BYTES_IN_MEMORY, most_in_memory or MOST_BYTES_IN_MEMORY)
        self._file = tempfile.SpooledTemporaryFile(dir=str(self._folder))  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)

    def add(self, values: NDArray[Any]) -> int:
        """Appends the values, and returns the offset in bytes at which they can be read."""
        content = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        with self._lock:
            offset, self._size = self._size, self._size + len(content)
            try:
                if self._size > self._most_in_memory:
                    self._file.rollover()
                self._file.seek(offset)
                self._file.write(content.data)
                self._file.flush()
            except OSError as error:
                raise UserError(
                    f"Cannot write into {self._folder}: {error.strerror}. So many splats need room there."
                ) from error
        return offset

    def read(self, offset: int, target: NDArray[Any]) -> None:
        """Fills the target, which must be contiguous."""
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(target.reshape(-1).view(np.uint8).data)


def _roomy_folder() -> Path:
    """Prefers the cache folder, since the temporary folder is often in RAM.

    That is used only where the cache is not writable, as on some render farms.
    """
    with suppress(OSError):
        (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return Path(tempfile.gettempdir())


def _discard(file: tempfile.SpooledTemporaryFile[bytes]) -> None:
    with suppress(OSError):  # Closing tries once more to write what a full disk has refused.
        file.close()
