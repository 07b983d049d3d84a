"""SIFT matches between a few small photos. They are found without the poses, and so can judge them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pycolmap
from numpy.typing import NDArray
from PIL import Image

from ...core.camera import Camera
from ...core.errors import UserError
from ...core.progress import Observer
from ...core.threads import map_ahead
from ..capture import View, poses_of
from ..photos import WHOLE, load_layers
from .geometry import Pair

type Array = NDArray[np.float64]

LONG_SIDE = 400  # of the photos that are compared, in pixels
DOUBLED_BELOW = 250  # in smaller photos, SIFT also searches an enlarged copy
MOST_FEATURES, PEAK_THRESHOLD = 800, 0.003
LOWE_RATIO = 0.8
RANSAC_PIXELS, LEAST_INLIERS = 1.5, 20
MATCHES_PER_PAIR = 40
PARTNERS = 2  # of each photo
# These two are shares of the photo's long side. Matches that move less than the first are dropped: a
# watermark, a car's bonnet or the wall behind a turntable would contradict the right poses. Pairs whose
# matches move up to the second are preferred, since wrong poses show best there.
LEAST_MOTION, AMPLE_MOTION = 0.01, 0.15


@dataclass(frozen=True, eq=False)
class _Features:
    camera: Camera
    pixels: Array  # (n, 2)
    descriptors: NDArray[np.float32]  # (n, 128), of unit length

    @property
    def side(self) -> int:
        return max(self.camera.width, self.camera.height)

    def rays(self, which: NDArray[np.intp]) -> Array:
        camera = self.camera
        slopes = (self.pixels[which] - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
        rays = np.insert(slopes, 2, 1.0, axis=1)
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))


class Matcher:
    """Compares more and more of a capture's photos, and keeps what it has found."""

    def __init__(self, views: Sequence[View], observer: Observer) -> None:
        self._views, self._observer = views, observer
        self._features: dict[int, _Features | None] = {}
        self._matches: dict[tuple[int, int], tuple[NDArray[np.intp], float]] = {}
        self._verified: dict[tuple[int, int], Pair | None] = {}

    def pairs(self, photos: Sequence[int]) -> list[Pair]:
        """Each of these photos with its best partners, where a fundamental matrix confirms their matches."""
        new = [index for index in photos if index not in self._features]
        with _quiet_colmap():
            for index, found in zip(new, map_ahead(_features, [self._views[i] for i in new]), strict=True):
                self._observer.raise_if_stopping()
                self._features[index] = found
        usable = {index: found for index in sorted(photos) if (found := self._features[index])}
        for first, second in combinations(usable, 2):
            if (first, second) not in self._matches:
                self._matches[first, second] = _match(usable[first], usable[second])
        ranked = sorted(combinations(usable, 2), key=lambda key: -self._matches[key][1])
        chosen = {key for index in usable for key in [key for key in ranked if index in key][:PARTNERS]}
        for key in chosen - self._verified.keys():
            self._verified[key] = _verify(key, usable[key[0]], usable[key[1]], self._matches[key][0])
        return [pair for key in sorted(chosen) if (pair := self._verified[key])]


def sample_photos(views: Sequence[View], groups: int) -> list[int]:
    """Groups of photos that probably overlap, spread over the capture.

    Neighbours by name overlap in most captures whatever the poses say, and neighbours by pose do in the rest.
    """
    poses = poses_of(views)
    positions, axes = poses[:, :3, 3], poses[:, :3, 2]
    places = np.hstack([positions / (positions.std(axis=0).max() or 1), axes])
    stride = max(2, min(len(views) // 40, 8))  # a video's next frame has hardly moved
    chosen: list[int] = []
    for anchor in np.linspace(0, len(views), groups, endpoint=False).astype(int).tolist():
        nearest = np.linalg.norm(places - places[anchor], axis=1).argsort(kind="stable")[:4].tolist()
        group = [anchor, (anchor + 1) % len(views), (anchor + stride) % len(views), *nearest]
        chosen += list(dict.fromkeys(group))[:4]
    return sorted(set(chosen))


@contextmanager
def _quiet_colmap() -> Iterator[None]:
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, pycolmap.logging.FATAL
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level


def _features(view: View) -> _Features | None:
    side = max(view.camera.width, view.camera.height)
    try:
        photo = load_layers(view, max(1, round(view.camera.width * LONG_SIDE / side)))
    except UserError:  # Whoever needs this photo will report it.
        return None
    options = pycolmap.FeatureExtractionOptions(num_threads=1)
    options.sift.max_num_features, options.sift.peak_threshold = MOST_FEATURES, PEAK_THRESHOLD
    options.sift.first_octave = -1 if side < DOUBLED_BELOW else 0
    options.sift.max_num_orientations = 1
    grey = np.array(Image.fromarray(photo.colors.transpose(1, 2, 0)).convert("L"))
    extractor = pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu)
    keypoints, found = extractor.extract_from_uint8_array(grey)
    pixels = pycolmap.keypoints_to_matrix(keypoints)[:, :2].astype(np.float64)
    descriptors = np.array(found.data, np.float32)
    if photo.mask is not None:
        columns, rows = np.clip(pixels.astype(int), 0, np.array(grey.shape[::-1]) - 1).T
        is_kept = photo.mask[rows, columns] >= WHOLE
        pixels, descriptors = pixels[is_kept], descriptors[is_kept]
    if len(pixels) < LEAST_INLIERS:
        return None
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True).clip(min=1)
    return _Features(photo.camera, pixels, descriptors)


def _match(first: _Features, second: _Features) -> tuple[NDArray[np.intp], float]:
    """The (2, n) indices of mutual nearest neighbours that pass Lowe's ratio test, and the pair's merit."""
    similarity = first.descriptors @ second.descriptors.T
    rows, columns = np.arange(len(similarity)), similarity.argmax(axis=1)
    best = similarity[rows, columns]
    is_mutual = best >= similarity.max(axis=0)[columns]
    similarity[rows, columns] = 0
    is_distinct = 1 - best < LOWE_RATIO**2 * (1 - similarity.max(axis=1))  # squared distances, halved
    motion = np.linalg.norm(first.pixels / first.side - second.pixels[columns] / second.side, axis=1)
    is_kept = is_mutual & is_distinct & (motion > LEAST_MOTION)
    # Wrong matches move far too, so there must be enough matches to outnumber them.
    is_enough = is_kept.sum() >= LEAST_INLIERS
    merit = is_kept.sum() * min(np.median(motion[is_kept]), AMPLE_MOTION) if is_enough else 0
    return np.stack([rows, columns])[:, is_kept], float(merit)


def _verify(
    photos: tuple[int, int], first: _Features, second: _Features, matches: NDArray[np.intp]
) -> Pair | None:
    if matches.shape[1] < LEAST_INLIERS:
        return None
    options = pycolmap.RANSACOptions(
        max_error=RANSAC_PIXELS, min_inlier_ratio=0.5, min_num_trials=50, max_num_trials=1000, random_seed=0
    )
    found = pycolmap.estimate_fundamental_matrix(first.pixels[matches[0]], second.pixels[matches[1]], options)
    if not found or found["num_inliers"] < max(LEAST_INLIERS, matches.shape[1] / 2):
        return None
    inliers = matches[:, found["inlier_mask"]]
    # Every pair gets the same number, by repeating some if need be, so that all can be judged as one array.
    inliers = inliers[:, np.linspace(0, inliers.shape[1] - 1, MATCHES_PER_PAIR).astype(int)]
    return Pair(
        photos, np.stack([first.rays(inliers[0]), second.rays(inliers[1])]), second.side / second.camera.fx
    )
