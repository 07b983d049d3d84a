"""Decoded photos on disk: those that do not fit in memory, and those that a resumed run will want again."""

import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ...core.files import replacing

SPARE_BYTES = 4 * 2**30  # left free on the disk, for checkpoints and the result

type Layers = Sequence[NDArray[Any] | None]
type Form = tuple[tuple[int, ...], np.dtype[Any]]


def has_room(folder: Path, nbytes: int = 0) -> bool:
    return shutil.disk_usage(folder).free >= SPARE_BYTES + nbytes


class SwapFile:
    """One file with no name, which is gone however the process ends.

    It is read, not mapped: mapped pages would count as the process's own memory.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path(tempfile.gettempdir())
        self._file: IO[bytes] | None = None
        self._end = 0
        self._entries: dict[int, tuple[int, list[Form | None]]] = {}

    def put(self, key: int, layers: Layers) -> None:
        """Does nothing once the disk is nearly full."""
        with suppress(OSError):  # another program has filled it meanwhile
            if not has_room(self._folder):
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


def write_archive(path: Path, photos: Iterable[tuple[str, Layers]]) -> None:
    """Writes each photo's layers, under a name that identifies everything they were made from."""
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, layers in photos:
            for number, layer in enumerate(layers):
                data = b"" if layer is None else layer.reshape(-1).view(np.uint8).data
                archive.writestr(f"{name}/{number}", data)


class ArchiveReader:
    """Reads what `write_archive` wrote. A file that is missing or damaged just holds no photos."""

    _DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)

    def __init__(self, path: Path | None) -> None:
        self._archive = None
        with suppress(*self._DAMAGE):
            self._archive = zipfile.ZipFile(path) if path else None

    def get(self, name: str, forms: Sequence[Form]) -> Layers | None:
        """Returns a photo's layers, or None if its first is missing or any is damaged.

        `forms` are the shape and type that each layer must have.
        """
        with suppress(*self._DAMAGE):
            layers = [self._layer(f"{name}/{number}", *form) for number, form in enumerate(forms)]
            return None if layers[0] is None else layers
        return None

    def close(self) -> None:
        if self._archive:
            self._archive.close()

    def _layer(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any] | None:
        if not self._archive or not (member := self._archive.getinfo(name)).file_size:
            return None
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError("It could unpack to any size")
        return np.frombuffer(self._archive.read(member), dtype).reshape(shape)
