"""Equirectangular frames, resampled from the six faces of a cube.

A splat's footprint is linear in the pixel, which near a panorama's poles it would be far from.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.camera import CUBE_FACES, Camera
from ..core.constants import DEFAULT_NEAR
from .pipeline import BLACK, Colour, Instance, check_frame_size
from .renderer import Frame, Renderer

type Range = tuple[float, float]

_MOST_STRETCH = 4  # the largest aspect ratio of a pixel; beyond it, the finer direction is blurred
_FINEST_PIXEL = 1e-5  # radians

_FACES = np.array(list(CUBE_FACES.values()), np.float32)


class _Lookup(NamedTuple):
    """Which pixels of a panorama come from one face of the cube, and where in that face's frame they lie."""

    camera: Camera  # in the panorama's space
    targets: NDArray[np.intp]
    corners: NDArray[np.intp]  # the first of the four pixels to mix
    across: NDArray[np.float32]  # the share of the next column
    down: NDArray[np.float32]
    distance_per_depth: NDArray[np.float32]


def render_panorama(
    renderer: Renderer,
    instances: Sequence[Instance],
    world_to_camera: NDArray[np.float64],
    width: int,
    height: int,
    background: Colour | None = BLACK,
    *,
    near: float = DEFAULT_NEAR,
    far: float = math.inf,
    longitudes: Range = (-math.pi, math.pi),
    latitudes: Range = (-math.pi / 2, math.pi / 2),
    for_blender: bool = False,
    per_pixel_order: bool = False,
) -> Frame:
    """As `Renderer.render_deep`, with distances for depths.

    Longitude is zero ahead and rises to the right, and latitude rises upward. Splats are clipped by a cube.
    """
    check_frame_size(Camera(width, height, 1, 1, 0, 0, world_to_camera))
    pixels, distances = np.empty((height * width, 4), np.float32), np.empty(height * width, np.float32)
    for face in _lookups(width, height, tuple(longitudes), tuple(latitudes), for_blender):
        camera = replace(
            face.camera, world_to_camera=face.camera.world_to_camera @ world_to_camera, near=near, far=far
        )
        # Sorted by depth, neighbouring faces would disagree along their seam.
        frame = renderer.render_deep(
            instances,
            camera,
            background,
            for_blender=for_blender,
            per_pixel_order=per_pixel_order,
            by_distance=True,
        )
        source, row = frame.pixels.reshape(-1, 4), camera.width
        first, second = (
            _mix(source.take(start, axis=0), source.take(start + 1, axis=0), face.across)
            for start in (face.corners, face.corners + row)
        )
        pixels[face.targets] = _mix(first, second, face.down)
        nearest = face.corners + (face.across > 0.5) + row * (face.down > 0.5)
        distances[face.targets] = frame.depth.take(nearest) * face.distance_per_depth
    return Frame(pixels.reshape(height, width, 4), distances.reshape(height, width))


def _mix(
    first: NDArray[np.float32], second: NDArray[np.float32], share: NDArray[np.float32]
) -> NDArray[np.float32]:
    second -= first
    second *= share[:, None]
    second += first
    return second


@lru_cache(maxsize=1)
def _lookups(
    width: int, height: int, longitudes: Range, latitudes: Range, bottom_first: bool
) -> list[_Lookup]:
    longitude, latitude = (
        (start + (end - start) * (np.arange(count) + 0.5) / count).astype(np.float32)
        for (start, end), count in (
            (longitudes, width),
            (latitudes if bottom_first else latitudes[::-1], height),
        )
    )
    ring = np.cos(latitude)[:, None]
    parts = np.broadcast_arrays(
        ring * np.sin(longitude), -np.sin(latitude)[:, None], ring * np.cos(longitude)
    )
    rays = np.stack(parts).reshape(3, -1)
    # A face's middle, where its pixels are coarsest, matches the panorama's finer direction.
    spans = abs(longitudes[1] - longitudes[0]) / width, abs(latitudes[1] - latitudes[0]) / height
    focal = 1 / max(min(spans), max(spans) / _MOST_STRETCH, _FINEST_PIXEL)
    owners = (_FACES[:, 2] @ rays).argmax(axis=0)
    shares = (np.flatnonzero(owners == face) for face in range(len(_FACES)))
    return [
        _lookup(axes, rays[:, targets], targets, focal, bottom_first)
        for axes, targets in zip(_FACES, shares, strict=True)
        if len(targets)
    ]


def _lookup(
    axes: NDArray[np.float32],
    rays: NDArray[np.float32],
    targets: NDArray[np.intp],
    focal: float,
    bottom_first: bool,
) -> _Lookup:
    right, down, ahead = axes @ rays
    x, y = focal * right / ahead, focal * down / ahead
    # The face is cut to what the panorama needs of it.
    left, top = math.floor(x.min()) - 1, math.floor(y.min()) - 1
    width, height = math.ceil(x.max()) + 1 - left, math.ceil(y.max()) + 1 - top
    pose = np.eye(4)
    pose[:3, :3] = axes
    row = top + height - y if bottom_first else y - top
    (columns, across), (rows, down) = np.divmod(x - left - 0.5, 1), np.divmod(row - 0.5, 1)
    corners = rows.astype(np.intp) * width + columns.astype(np.intp)
    return _Lookup(
        Camera(width, height, focal, focal, -left, -top, pose), targets, corners, across, down, 1 / ahead
    )
