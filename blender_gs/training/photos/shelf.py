"""Decoded photos that do not fit in memory, on disk."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

SPARE_BYTES = 4 * 2**30  # of the disk, for checkpoints and the result

type Layers = Sequence[NDArray[Any] | None]


class Shelf:
    """One file with no name, which is gone however the process ends. It is read, not mapped: mapped pages
    would count as the process's own memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path(tempfile.gettempdir())
        self._file: IO[bytes] | None = None
        self._end = 0
        self._entries: dict[int, tuple[int, list[tuple[tuple[int, ...], np.dtype[Any]] | None]]] = {}

    def put(self, key: int, layers: Layers) -> None:
        """Does nothing once the disk is nearly full."""
        with suppress(OSError):  # another program has filled it meanwhile
            if shutil.disk_usage(self._folder).free < SPARE_BYTES:
                return
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start, given = self._file.seek(self._end), [layer for layer in layers if layer is not None]
            if all(self._file.write(np.ascontiguousarray(layer).data) == layer.nbytes for layer in given):
                forms = [None if layer is None else (layer.shape, layer.dtype) for layer in layers]
                self._entries[key], self._end = (start, forms), self._file.tell()

    def get(self, key: int) -> Layers | None:
        if self._file is None or key not in self._entries:
            return None
        start, forms = self._entries[key]
        layers = [None if form is None else np.empty(*form) for form in forms]
        self._file.seek(start)
        for layer in layers:
            if layer is not None:
                self._file.readinto(layer.data)  # type: ignore[attr-defined]
        return layers
