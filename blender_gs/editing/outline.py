"""A box, lasso or brush stroke on the screen, and the splats whose footprints reach into it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.reshape import mapped_axes
from ..core.splats import Splats, sigmoid
from ..raster.footprint import DILATION, LEAST_ALPHA

type Floats = NDArray[np.float32]

SLOPE_MARGIN = 0.15  # as in kernels/projection.h
REACH = 3.33  # standard deviations, at which an opaque splat falls to LEAST_ALPHA
BRUSH_CORNERS = 8  # on half of its rim
_CHUNK = 1 << 16


@dataclass(frozen=True, eq=False)
class Outline:
    corners: NDArray[np.float64]  # (n, 2), in the camera's pixels
    camera: Camera

    @classmethod
    def box(cls, first: tuple[float, float], second: tuple[float, float], camera: Camera) -> Self:
        """Returns a box that is grown to whole pixels, so it holds at least one."""
        left, top = np.floor(np.minimum(first, second))
        right, bottom = np.floor(np.maximum(first, second)) + 1
        return cls(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]), camera)

    @classmethod
    def stroke(cls, path: Sequence[tuple[float, float]], radius: float, camera: Camera) -> Self:
        """Returns the outline of a round brush's stroke: a loop round each segment, joined by lines of no
        width.
        """
        loops = [[start, *loop, loop[0], start] for start, loop in zip(path, dabs(path, radius), strict=True)]
        return cls(np.array([*itertools.chain(*loops), *reversed(path)], np.float64), camera)

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """The pixels whose centres are inside the outline, by the nonzero winding rule."""
        height, width = self.camera.height, self.camera.width
        turns = np.zeros((height, width + 1), np.int16)
        for (x0, y0), (x1, y1) in zip(self.corners, np.roll(self.corners, -1, axis=0), strict=True):
            rows = np.arange(*np.ceil(np.sort([y0, y1]) - 0.5).clip(0, height).astype(int))
            if len(rows):
                crossings = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                turns[rows, np.ceil(crossings - 0.5).clip(0, width).astype(int)] += 1 if y1 > y0 else -1
        return np.asarray(turns.cumsum(axis=1, dtype=np.int16)[:, :-1] != 0)

    def meets(self, x: Floats, y: Floats, half_width: Floats, half_height: Floats) -> NDArray[np.bool_]:
        """Tells for each box whether it holds a pixel of the mask."""
        sums, (height, width) = self._summed_mask, self.mask.shape
        left, right, top, bottom = (
            np.fmin(np.fmax(edge, 0), side).astype(np.intp)  # these two turn NaN into an empty box
            for edge, side in (
                *((x - half_width, width), (x + half_width + 1, width)),
                *((y - half_height, height), (y + half_height + 1, height)),
            )
        )
        return np.asarray(sums[bottom, right] + sums[top, left] > sums[top, right] + sums[bottom, left])

    @cached_property
    def _summed_mask(self) -> NDArray[np.int32]:
        return np.pad(self.mask, (1, 0)).cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)


def dabs(path: Sequence[tuple[float, float]], radius: float) -> list[list[tuple[float, float]]]:
    """For each point of a brush's path, the convex loop round the step from it to the next."""
    loops = []
    for start, end in itertools.pairwise([*path, *path[-1:]]):
        heading = math.atan2(end[1] - start[1], end[0] - start[0])
        half = heading + np.linspace(-math.pi / 2, math.pi / 2, BRUSH_CORNERS)
        rim = radius * np.column_stack([np.cos(half), np.sin(half)])
        loops.append([(x, y) for x, y in np.vstack([end + rim, start - rim]).tolist()])
    return loops


class Reach(NamedTuple):
    """The splats that are drawn somewhere within an outline, if nothing hides them, or centred there."""

    indices: NDArray[np.intp]
    opacities: Floats
    peaks: Floats  # the highest alpha within the outline
    areas: Floats  # roughly, in pixels, of the part that lies within


def reach(outline: Outline, splats: Splats, to_world: NDArray[np.float64]) -> Reach:
    to_camera = outline.camera.world_to_camera @ to_world
    with np.errstate(all="ignore"):
        parts = [_reach(outline, splats, to_camera, start) for start in range(0, len(splats) or 1, _CHUNK)]
    return Reach(*map(np.concatenate, zip(*parts, strict=True)))


def _reach(outline: Outline, splats: Splats, to_camera: NDArray[np.float64], start: int) -> Reach:
    camera, linear, chunk = outline.camera, to_camera[:3, :3], slice(start, start + _CHUNK)
    across, down, depth = (linear @ splats.positions[chunk].T + to_camera[:3, 3:]).astype(np.float32)
    depth[(depth < camera.near) | (depth > camera.far)] = np.nan
    nearness = depth / depth if camera.orthographic else 1 / depth
    focal, centre = np.array([[camera.fx], [camera.fy]], "f"), np.array([[camera.cx], [camera.cy]], "f")
    size = np.array([[camera.width], [camera.height]], "f")
    limits = np.array([-SLOPE_MARGIN * size - centre, (1 + SLOPE_MARGIN) * size - centre]) / focal
    limits *= not camera.orthographic
    slopes = np.array([across, down]) * nearness
    x, y = slopes * focal + centre

    # A sphere round each splat rules most of them out cheaply.
    scales = np.exp(splats.log_scales[chunk])
    stretch = float(np.linalg.norm(linear, 2) * focal.max() * np.hypot(1, np.abs(limits).max()))
    bound = REACH * (np.maximum.reduce(list(scales.T)) * nearness * stretch + 1)
    near = np.flatnonzero(outline.meets(x, y, bound, bound))
    axes = mapped_axes(linear, scales[near], splats.rotations[chunk][near])
    flat = (axes[:2] - axes[2] * slopes[:, near].clip(*limits)[:, None]) * (focal * nearness[near])[:, None]
    xx, yy = np.square(flat).sum(axis=1) + np.float32(DILATION)
    xy = (flat[0] * flat[1]).sum(axis=0)
    bare = np.square(np.cross(flat[0], flat[1], axis=0)).sum(axis=0)
    determinant = bare + DILATION * (xx + yy - DILATION)
    opacities = sigmoid(splats.opacity_logits[chunk][near])
    if splats.antialiased:
        opacities *= np.sqrt(bare / determinant)

    x, y, zero = x[near], y[near], np.zeros(len(near), np.float32)
    inside = outline.meets(x, y, zero, zero) & (x >= 0) & (y >= 0)
    beside = np.flatnonzero(~inside & outline.meets(x, y, REACH * np.sqrt(xx), REACH * np.sqrt(yy)))
    peaks = opacities * inside
    footprints = (each[beside] for each in (x, y, xy, yy, determinant))
    peaks[beside] = opacities[beside] * np.exp(-_squared_gaps(outline, *footprints) / 2)

    longest = (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
    sides = np.sqrt(2 * np.pi * np.array([longest, determinant / longest]))
    areas = sides.clip(max=np.sqrt(np.count_nonzero(outline.mask))).prod(axis=0)
    kept = inside | (peaks >= LEAST_ALPHA)
    return Reach(start + near[kept], opacities[kept], peaks[kept], areas[kept])


def _squared_gaps(
    outline: Outline, x: Floats, y: Floats, xy: Floats, yy: Floats, determinant: Floats
) -> Floats:
    """Returns the squared Mahalanobis distance from each projected splat's centre to the outline."""
    p, shear, r = np.sqrt(yy / determinant), xy / yy, 1 / np.sqrt(yy)

    def whitened(corner: list[float]) -> tuple[Floats, Floats]:
        down = corner[1] - y
        return p * (corner[0] - x - shear * down), r * down

    corners = outline.corners.tolist()
    nearest, (s0, v0) = np.full(len(x), np.inf, np.float32), whitened(corners[-1])
    for s1, v1 in map(whitened, corners):
        ds, dv = s1 - s0, v1 - v0
        along = (-(s0 * ds + v0 * dv) / (ds * ds + dv * dv + 1e-30)).clip(0, 1)
        np.fmin(nearest, np.square(s0 + along * ds) + np.square(v0 + along * dv), out=nearest)
        s0, v0 = s1, v1
    return nearest
