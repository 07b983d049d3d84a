"""The training photos: as many as fit on the device, and the rest on disk."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from ...capture.capture import View
from ...capture.photos import fitted_camera, load_layers, refined_camera
from ...core.errors import UserError
from ...core.progress import Observer
from ...core.threads import map_ahead
from ...raster.backends import Backend
from ..memory import MOST_PHOTO_BYTES, room_for_photos
from .blank_border import blank_border
from .depth_files import depth_width, load_depth
from .disk_cache import ArchiveReader, Form, Layers, SwapFile, has_room, write_archive
from .photo import Photo

STRAY_BORDERS = 0.1  # If no more than this share of the photos have black edges, those are shadows.


class PhotoSet:
    """The photos, by index.

    Asking for one that could not be kept, and whose file has gone, raises a `UserError`.
    """

    def __init__(
        self,
        views: Sequence[View],
        width: int | None,
        backend: Backend,
        depth_files: Sequence[Path | None] = (),
        archive: Path | None = None,
        most_bytes: int = MOST_PHOTO_BYTES,
    ) -> None:
        """`archive` is the file for `save`. Photos that do not fit in memory are swapped into its folder."""
        self.backend, self.cameras = backend, [refined_camera(view, width) for view in views]
        self._views, self._width, self._archive = views, width, archive
        self._depth_files = depth_files or [None] * len(views)
        self.missing: set[int] = set()  # the photos that a resumed run could not read
        self._masked: set[int] = set()
        self._bordered: set[int] = set()
        # The bytes that the photos may take in memory. Caches of their smaller copies take shares of this on
        # top.
        self.allowance = min(room_for_photos(backend), most_bytes)
        self._room, self._nbytes, self._swap = self.allowance, 0, SwapFile(archive and archive.parent)
        self._resident: dict[int, Photo] = {}
        self._stamps: dict[int, str] = {}  # the `_stamp` of each photo that has been read
        # Photos from the archive, to which `develop`'s changes were applied already.
        self._developed: set[int] = set()
        self._is_archived = False
        self._changes: list[Callable[[int, Photo], Photo]] = []

    def __len__(self) -> int:
        return len(self.cameras)

    def __getitem__(self, index: int) -> Photo:
        if index in self._resident:
            return self._resident[index]
        swapped = self._swap.get(index)
        photo = self._uploaded(swapped or self._decode(index))
        for change in () if swapped and index in self._developed else self._changes:
            photo = change(index, photo)
        return photo

    @property
    def cut_out(self) -> set[int]:
        """The photos with alpha, a mask or a border."""
        return self._masked | (self._bordered if len(self._bordered) > STRAY_BORDERS * len(self) else set())

    def read(self, observer: Observer, *, resumed: str | None = None) -> None:
        """Decodes them all, on threads. Call it before `develop`.

        `resumed` is the `development` with which an earlier set was saved. Its photos are taken from there
        unless their files have changed, and those that cannot be read are passed over.
        """
        archive = ArchiveReader(self._archive if resumed else None)

        def load(index: int) -> tuple[str, Layers | None, bool]:
            stamp = self._stamp(index)
            if layers := archive.get(_digest(stamp, resumed), self._forms(index)):
                return stamp, layers, True
            with suppress(*([UserError] if resumed else [])):
                layers = self._decode(index)
            return stamp, layers, False

        indices = range(len(self))
        with closing(archive), closing(map_ahead(load, indices)) as loaded:
            for index in observer.counted(indices, "Reading the photos"):
                stamp, layers, is_developed = next(loaded)
                if layers:
                    self._stamps[index] = stamp
                    self._store(index, layers)
                else:
                    self.missing.add(index)
                if is_developed:
                    self._developed.add(index)
        self._is_archived = len(self._developed) == len(self._stamps)

    def develop(self, change: Callable[[int, Photo], Photo]) -> None:
        """From now on each photo is as `change` makes it, after any earlier changes."""
        self._changes.append(change)
        for index in self._resident.keys() - self._developed:
            self._resident[index] = change(index, self._resident[index])

    def save(self, development: str) -> None:
        """Saves the photos with `develop`'s changes applied, once, if the disk has room.

        `development` is a name that identifies those changes.
        """

        def developed() -> Iterator[tuple[str, Layers]]:
            for index, stamp in self._stamps.items():
                layers = [None if layer is None else layer.read() for layer in self[index]]
                yield _digest(stamp, development), layers

        if self._archive and not self._is_archived:
            self._is_archived = True
            with suppress(OSError, UserError):  # they can be decoded again
                if has_room(self._archive.parent, self._nbytes):
                    write_archive(self._archive, developed())

    def _stamp(self, index: int) -> str:
        """Returns a fingerprint of everything that the decoded photo depends on."""
        view, versions = self._views[index], []
        camera = fitted_camera(view, self._width)
        for file in filter(None, (view.photo, view.mask, self._depth_files[index])):
            with suppress(OSError):
                versions.append((file.name, (status := file.stat()).st_size, status.st_mtime_ns))
        return repr((view.name, view.lens, view.turn, camera.width, camera.height, camera.fx, versions))

    def _forms(self, index: int) -> list[Form]:
        camera, levels = self.cameras[index], np.dtype(np.uint8)
        size, coarse = (camera.height, camera.width), camera
        if self._depth_files[index]:
            coarse = fitted_camera(self._views[index], depth_width(camera.width))
        return [((3, *size), levels), *[(size, levels)] * 3, ((coarse.height, coarse.width), np.dtype("f4"))]

    def _decode(self, index: int) -> Layers:
        view, file = self._views[index], self._depth_files[index]
        photo = load_layers(view, self._width)
        depth = load_depth(view, file, self.cameras[index].width) if file else None
        border = blank_border(photo.colors) if photo.alpha is None else None
        return photo.colors, photo.alpha, photo.mask, border, depth

    def _store(self, index: int, layers: Layers) -> None:
        _, alpha, mask, border, _ = layers
        if alpha is not None or mask is not None:
            self._masked.add(index)
        if border is not None:
            self._bordered.add(index)
        size = sum(layer.nbytes for layer in layers if layer is not None)
        self._nbytes += size
        if size <= self._room:
            self._room -= size
            self._resident[index] = self._uploaded(layers)
        else:
            self._swap.put(index, layers)

    def _uploaded(self, layers: Layers) -> Photo:
        colors, *others = (None if layer is None else self.backend.array(layer) for layer in layers)
        assert colors is not None
        return Photo(colors, *others)


def _digest(stamp: str, development: str | None) -> str:
    return hashlib.sha256(repr((stamp, development)).encode()).hexdigest()
