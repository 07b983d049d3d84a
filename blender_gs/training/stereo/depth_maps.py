"""Depth maps of chosen photos, by stereo."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import sample
from ...core.camera import Camera
from ...kernels.array import Array
from ...kernels.elements.fusion import FinishDepthMap, GuessFromPrior
from ...raster.backends import Backend
from ..photos.cutouts import ALL_IGNORED, Meanings, interpreted
from ..photos.photo import resample
from ..photos.photo_set import PhotoSet
from .plane_sweep import Pyramid, build_pyramid, find_depth
from .view_selection import SOURCE_VIEWS, Match, plan_matches, to_frame

# Cached pyramids take ten bytes a pixel, and get one pixel for this many bytes allowed to photos.
ALLOWANCE_PER_PIXEL = 32
PROBES, PROBE_PHOTOS, PROBE_PIXELS = 3, 5, 30_000
FIRST_PROBE = 3  # the first depth that is probed, in units of the cameras' spacing


class DepthMap(NamedTuple):
    photo: int
    camera: Camera  # on the map's grid
    inverse: Array  # the inverse depth, with guesses where stereo found none
    matched: Array  # the same where it did; elsewhere NOTHING, UNMATCHED or IGNORED of the fusion kernels
    plane_spacing: float  # of the sweep, in inverse depth
    colors: Array  # 8-bit, (3, height, width)
    energies: Array  # the photo's local contrast in grey levels, squared

    @property
    def to_world(self) -> NDArray[np.float64]:
        """The 3x4 matrix from depth times (column, row, 1) to the point at that pixel's centre."""
        camera, from_pixels = self.camera, np.eye(4)
        from_pixels[0, :3] = 2 / camera.width, 0, 1 / camera.width - 1
        from_pixels[1, :3] = 0, 2 / camera.height, 1 / camera.height - 1
        matrix: NDArray[np.float64] = (np.linalg.inv(to_frame(camera)) @ from_pixels)[:3]
        return matrix

    def guess_from(self, backend: Backend, prior: Array) -> None:
        """Takes a given depth map's inverse depth in place of the guesses."""
        guess = GuessFromPrior(prior, self.matched, self.inverse, prior.shape[1], prior.shape[0])
        backend.launch(guess, self.inverse.shape)


def depth_maps(
    photos: PhotoSet, matches: Iterable[Match], pixels: int, meanings: Meanings
) -> Iterator[DepthMap]:
    """Yields a depth map for each match.

    The finest copies that are matched have about `pixels` pixels, and a map has a quarter as many.
    """
    backend = photos.backend

    @lru_cache(maxsize=max(2 * SOURCE_VIEWS, photos.allowance // ALLOWANCE_PER_PIXEL // pixels))
    def pyramid(index: int) -> Pyramid:
        photo = interpreted(backend, photos[index], meanings)
        return build_pyramid(backend, photos.cameras[index], photo, pixels)

    for match in matches:
        depth = find_depth(backend, match, pyramid)
        photo, size = interpreted(backend, photos[match.reference], meanings), depth.inverse.shape
        colors, matched = resample(backend, photo.colors, size), backend.zeros(size)
        mask, alpha = (
            colors if each is None else resample(backend, each, size) for each in (photo.mask, photo.alpha)
        )
        has_layers = photo.mask is not None, photo.alpha is not None
        backend.launch(
            FinishDepthMap(depth.inverse, depth.is_matched, mask, alpha, matched, *has_layers), size
        )
        camera = photos.cameras[match.reference].resized(size[1], size[0])
        yield DepthMap(
            match.reference, camera, depth.inverse, matched, depth.plane_spacing, colors, depth.energies
        )


def probed_distance(photos: PhotoSet, farthest: float) -> float:
    """Finds the scene's depth where no sparse points tell it, by a few small plane sweeps that begin near the
    cameras.
    """
    positions = np.array([camera.position for camera in photos.cameras])
    rank = min(SOURCE_VIEWS, len(positions) - 1)
    gaps = [
        np.partition(np.linalg.norm(positions - each, axis=1), rank)[rank] for each in sample(positions, 200)
    ]
    distance, found = float(np.clip(FIRST_PROBE * np.median(gaps), farthest / 100, farthest)), farthest
    for _ in range(PROBES):
        matches = plan_matches(photos.cameras, np.empty((0, 3), np.float32), distance, PROBE_PHOTOS)
        maps = [each.matched.read() for each in depth_maps(photos, matches, PROBE_PIXELS, ALL_IGNORED)]
        inverse = [matched[matched > 0] for matched in maps]
        if not sum(map(len, inverse)):
            break
        distance = found = 1 / float(np.median(np.concatenate(inverse)))
    return found
