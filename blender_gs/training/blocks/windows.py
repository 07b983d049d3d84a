"""Where a block shows in each photo, as the coarse model tells it.

A block trains only on these windows, so that on a wide scene all blocks together draw little more than one
piece would.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from ...capture.capture import sample
from ...core.camera import Camera
from ...core.splats import SH_DC, Splats
from ...raster.backends import Backend
from ...raster.contribution import contributions
from ...raster.renderer import Instance, Renderer
from ..stereo.view_selection import is_in_frame, to_frame

MAP_SIDE = 128  # pixels along the long side of the frames by which this is judged
SAMPLED_POINTS = 500
LEAST_SHARE, AMPLE_SHARE = 0.1, 0.5  # of a pixel's light: from the first it counts, and from the second fully
LEAST_AREA = 0.01  # of a photo
# A window's sides are so many sixths of the photo's. A graphics card records its work anew for each new size.
SIZES, LEAST_SIZE = 6, 2


class Window(NamedTuple):
    """In a photo's pixels."""

    left: int
    top: int
    right: int
    bottom: int

    def of(self, camera: Camera) -> Camera:
        width, height = self.right - self.left, self.bottom - self.top
        return replace(camera, cx=camera.cx - self.left, cy=camera.cy - self.top, width=width, height=height)


class Sighting(NamedTuple):
    window: Window
    weights: NDArray[np.uint8]  # a small map of the whole photo: 255 where the block is to explain the pixel


def framing(projections: NDArray[np.float64], points: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Tells which cameras have any of the points in frame, ignoring occlusion.

    Each is a matrix from `to_frame`.
    """
    points = np.insert(sample(points, SAMPLED_POINTS), 3, 1, axis=1)
    return np.array([is_in_frame(points @ projection.T).any() for projection in projections])


def projections_of(cameras: Sequence[Camera]) -> NDArray[np.float64]:
    return np.array([to_frame(camera) for camera in cameras])


class Lookout:
    """Draws the coarse model with the block's splats red, those of other blocks green, and the rest black."""

    def __init__(
        self, backend: Backend, coarse: Splats, is_own: NDArray[np.bool_], is_lasting: NDArray[np.bool_]
    ) -> None:
        colors = np.column_stack([is_own, ~is_own & ~is_lasting, np.zeros(len(is_own))])
        self._renderer = Renderer(backend)
        self._scene = [Instance(self._renderer.upload(_painted(coarse, colors)))]

    def sighting(self, camera: Camera) -> Sighting | None:
        """Returns where a photo shows the block, or None if it shows next to nothing of it."""
        frame = self._renderer.render(self._scene, _small(camera))
        if (frame[..., 0] > LEAST_SHARE).mean() < LEAST_AREA:
            return None
        own, others = maximum_filter(frame[..., 0], 3), frame[..., 1]
        rows, columns = np.nonzero(own > LEAST_SHARE)
        left, right = _span(columns, own.shape[1], camera.width)
        top, bottom = _span(rows, own.shape[0], camera.height)
        # What belongs to no block may be something that the coarse model has missed, so any may explain it.
        shares = 1 - others / np.maximum(own + others, LEAST_SHARE)
        weights = (shares - LEAST_SHARE) / (AMPLE_SHARE - LEAST_SHARE)
        return Sighting(Window(left, top, right, bottom), np.rint(255 * weights.clip(0, 1)).astype(np.uint8))


def shown(backend: Backend, splats: Splats, cameras: Sequence[Camera]) -> NDArray[np.bool_]:
    """Which splats add anything to what these cameras see."""
    model = Renderer(backend).upload(_painted(splats, np.ones((len(splats), 3))))
    return contributions(backend, model, map(_small, cameras))[0] > 0


def _painted(splats: Splats, colors: NDArray[np.float64]) -> Splats:
    return replace(splats, sh=((colors - 0.5) / SH_DC).astype(np.float32)[:, None])


def _small(camera: Camera) -> Camera:
    scale = min(1, MAP_SIDE / max(camera.width, camera.height))
    return camera.resized(max(1, round(scale * camera.width)), max(1, round(scale * camera.height)))


def _span(cells: NDArray[np.intp], cell_count: int, pixels: int) -> tuple[int, int]:
    """Returns the pixel range, of one of the allowed lengths, that covers these cells of the small map."""
    first, end = int(cells.min()) / cell_count, (int(cells.max()) + 1) / cell_count
    length = math.ceil(max(LEAST_SIZE, math.ceil(SIZES * (end - first) - 1e-9)) * pixels / SIZES)
    start = min(max(round(((first + end) * pixels - length) / 2), 0), pixels - length)
    return start, start + length
