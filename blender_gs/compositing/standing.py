"""How far an object must fall to stand on the splats."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..film.holdout import Triangles, mesh_coverage
from ..film.light import Pixels
from ..meshing.depth_maps import render_depth
from ..raster.renderer import Instance, Renderer
from .lighting import Vector, looking
from .proxy import COATS

SIDE = 64  # pixels across the footprint
DOWNWARD, UPWARD = np.diag([1.0, -1, -1]), np.eye(3)  # a camera's right, down and forward
SPIKE_PIXELS = 9  # What is narrower than half of this, such as a blade of grass, holds nothing up.
LONGEST_FALL = 1000  # in least sizes. Beyond that lies the lower half of the sky's dome.
BURIED_SIZES = 4  # An object with nothing under it looks for a surface this many of its sizes above it.


class Body(NamedTuple):
    """The object that falls.

    One with neither faces nor splats, such as a lamp, stands on the bottom of its box.
    """

    low: Vector
    high: Vector
    triangles: Triangles
    splats: Sequence[Instance]


def drop_height(
    renderer: Renderer, ground: Sequence[Instance], body: Body, least_size: float
) -> float | None:
    """Returns how far the body must fall: negative if it is sunk in the splats, and None if none are under
    it.
    """
    middle, size = (body.low + body.high) / 2, np.maximum(body.high - body.low, least_size)
    underside = _underside(renderer, body, middle, size)
    # The ground is a cloud of splats with some thickness, so the search starts well above a flat body that
    # already stands on it.
    reach = max(size[2], size.max() / 4)
    for start in body.low[2] + np.array([reach, reach + BURIED_SIZES * size.max()]):
        camera = replace(_camera(DOWNWARD, middle, start, size), far=LONGEST_FALL * least_size)
        gaps = underside - (start - _without_spikes(render_depth(renderer, ground, camera, COATS).depth))
        if np.isfinite(gaps).any():
            return float(gaps.min())
    return None


def _underside(renderer: Renderer, body: Body, middle: Vector, size: Vector) -> Pixels:
    """Returns the body's lowest height in each pixel of a view from above, and infinity
    outside its outline.
    """
    start = body.low[2] - size.max()
    camera, depth = _camera(UPWARD, middle, start, size), np.full((SIDE, SIDE), np.inf, np.float32)
    if len(body.triangles):
        coverage, nearest = mesh_coverage(body.triangles, camera)
        depth = np.where(coverage > 0, nearest, depth)
    if body.splats:
        depth = np.minimum(depth, _without_spikes(render_depth(renderer, body.splats, camera, 1).depth[::-1]))
    heights: Pixels = start + depth if np.isfinite(depth).any() else np.full_like(depth, body.low[2])
    return heights


def _camera(axes: NDArray[np.float64], middle: Vector, height: float, size: Vector) -> Camera:
    pose = looking(axes, np.array([*middle[:2], height]))
    fx, fy = SIDE / size[:2]
    return Camera(SIDE, SIDE, fx, fy, SIDE / 2, SIDE / 2, pose, 0.0, orthographic=True)


def _without_spikes(depth: Pixels) -> Pixels:
    padded = np.pad(depth, SPIKE_PIXELS // 2, "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (SPIKE_PIXELS, SPIKE_PIXELS))
    medians: Pixels = np.median(windows, axis=(2, 3))
    return medians
