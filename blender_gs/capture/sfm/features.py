"""Each shot's features, kept in the workspace: the descriptors of a long video would not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class Keypoints:
    places: NDArray[np.float64]  # (n, 2), in the working copy
    colors: NDArray[np.uint8]


def extract(
    shots: Sequence[Shot], fixtures: Sequence[Fixture], space: Workspace, observer: Observer
) -> list[Keypoints]:
    fixture_of = {index: fixture for fixture in fixtures for index in fixture.shots}

    def keypoints(index: int) -> Keypoints:
        file = space.file(f"{index}.npz")
        if not file.exists():
            with Image.open(working_copy(space, index)) as image:
                pixels, grey = np.asarray(image), np.asarray(image.convert("L"))
            keep = _kept(shots[index], fixture_of.get(index), space, index)
            places, rows = find_features(grey, keep, MOST_FEATURES * (1 + shots[index].may_be_panorama))
            x, y = places.astype(int).T
            with replacing(file) as stream:
                np.savez(stream, places=places, colors=pixels[y, x], descriptors=rows)
        with np.load(file) as stored:
            return Keypoints(stored["places"].astype(np.float64), stored["colors"])

    return in_parallel(keypoints, range(len(shots)), "Finding features", observer)


def read_descriptors(space: Workspace, index: int) -> NDArray[np.uint8]:
    with np.load(space.file(f"{index}.npz")) as stored:
        return np.asarray(stored["descriptors"])


def _kept(shot: Shot, fixture: Fixture | None, space: Workspace, index: int) -> NDArray[np.bool_] | None:
    keep = (
        np.asarray(Image.fromarray(~fixture.hides(space, index)).resize(shot.working_size))
        if fixture
        else None
    )
    if not working_mask(space, index).exists():
        return keep
    with Image.open(working_mask(space, index)) as mask:
        return (np.asarray(mask) > 127) & (True if keep is None else keep)
