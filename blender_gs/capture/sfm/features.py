"""Each shot's features, kept in the workspace: the descriptors of a long video would not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.files import replacing
from ...core.progress import Observer
from .fixtures import Fixture
from .parallel import in_parallel
from .shot import Shot
from .sift import find_features
from .staging import working_copy, working_mask
from .workspace import Workspace

MOST_FEATURES = 3072  # and twice as many in a panorama
# A closer look gives about 2.5 times the matches, for five times the work. Few shots need it.
CLOSE_FEATURES, CLOSE_ZOOM = 8192, 1.5


@dataclass(frozen=True, eq=False)
class Keypoints:
    places: NDArray[np.float64]  # (n, 2), in the working copy
    colors: NDArray[np.uint8]


class Features:
    def __init__(self, shots: Sequence[Shot], fixtures: Sequence[Fixture], space: Workspace) -> None:
        self._shots, self._space = shots, space
        self._fixture_of = {index: fixture for fixture in fixtures for index in fixture.shots}

    def find(self, observer: Observer) -> None:
        def find(index: int) -> None:
            if not self._file(index).exists():
                self._write(index, 1, MOST_FEATURES * (1 + self._shots[index].may_be_panorama))

        in_parallel(find, range(len(self._shots)), "Finding features", observer)

    def look_closer(self, indices: Sequence[int], observer: Observer) -> None:
        """Replaces these shots' features by more and finer ones."""
        what = "Finding finer features"
        in_parallel(lambda index: self._write(index, CLOSE_ZOOM, CLOSE_FEATURES), indices, what, observer)

    def keypoints(self, index: int) -> Keypoints:
        with np.load(self._file(index)) as stored:
            return Keypoints(stored["places"].astype(np.float64), stored["colors"])

    def descriptors(self, index: int) -> NDArray[np.uint8]:
        with np.load(self._file(index)) as stored:
            return np.asarray(stored["descriptors"])

    def _file(self, index: int) -> Path:
        return self._space.file(f"{index}.npz")

    def _write(self, index: int, zoom: float, most: int) -> None:
        with Image.open(working_copy(self._space, index)) as image:
            size = round(zoom * image.width), round(zoom * image.height)
            pixels, grey = np.asarray(image), np.asarray(image.convert("L").resize(size))
        places, rows = find_features(grey, self._kept(index, size), most)
        places = places * np.divide(image.size, size, dtype=np.float32)
        x, y = places.astype(int).T
        with replacing(self._file(index)) as stream:
            np.savez(stream, places=places, colors=pixels[y, x], descriptors=rows)

    def _kept(self, index: int, size: tuple[int, int]) -> NDArray[np.bool_] | None:
        keep = None
        if fixture := self._fixture_of.get(index):
            keep = np.asarray(Image.fromarray(~fixture.hides(self._space, index)).resize(size))
        if not working_mask(self._space, index).exists():
            return keep
        with Image.open(working_mask(self._space, index)) as mask:
            return (np.asarray(mask.resize(size)) > 127) & (True if keep is None else keep)
