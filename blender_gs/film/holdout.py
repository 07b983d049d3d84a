"""Holdouts: objects that hide what lies behind them, and leave a transparent hole where they are seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.splats import SH_DC, Splats
from ..raster.renderer import Instance, Model, Renderer
from .light import Pixels

type Triangles = NDArray[np.float64]  # (count, corner, axis), in the world

SUBSAMPLES = 3  # along each side of a pixel, for a smooth edge
BATCH = 1 << 20  # rows or pixels that are in memory at once
SEAM = 1e-6  # pixels by which triangles overlap, so that rounding leaves no crack between them


@dataclass(frozen=True, eq=False)
class HoldoutModel(Model):
    """Black splats. Their share of a pixel is how much brighter it gets when `white` takes their place."""

    white: Model = field(kw_only=True)


def upload_holdout(renderer: Renderer, splats: Splats) -> HoldoutModel:
    black, white = (
        renderer.upload(replace(splats, sh=np.full((len(splats), 1, 3), (value - 0.5) / SH_DC, np.float32)))
        for value in (0, 1)
    )
    return HoldoutModel(**vars(black), white=white)


def with_white_holdouts(instances: Sequence[Instance]) -> list[Instance] | None:
    """Returns the instances with each holdout replaced by its white twin, or None if there is no holdout."""
    if not any(isinstance(each.model, HoldoutModel) for each in instances):
        return None
    return [
        replace(each, model=each.model.white) if isinstance(each.model, HoldoutModel) else each
        for each in instances
    ]


def mesh_coverage(triangles: Triangles, camera: Camera) -> tuple[Pixels, Pixels]:
    """The share of each pixel that the triangles cover, and their nearest depth in it, or else zero.

    Both have the bottom row first.
    """
    depth = _depth_buffer(triangles, camera.resized(camera.width * SUBSAMPLES, camera.height * SUBSAMPLES))
    steps = range(SUBSAMPLES)
    samples = np.array([depth[y::SUBSAMPLES, x::SUBSAMPLES][::-1] for y in steps for x in steps])
    coverage = np.isfinite(samples).mean(axis=0, dtype=np.float32)
    return coverage, np.where(coverage > 0, samples.min(axis=0), np.float32(0))


def _depth_buffer(triangles: Triangles, camera: Camera) -> Pixels:
    """Scan conversion in homogeneous coordinates, which needs no clipping (Olano and Greer 1997)."""
    x, y, z = np.moveaxis(triangles @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3], -1, 0)
    w = np.ones_like(z) if camera.orthographic else z
    corners = np.stack([camera.fx * x + camera.cx * w, camera.fy * y + camera.cy * w, w], axis=1)
    with np.errstate(invalid="ignore"):
        is_seen = (np.abs(np.linalg.det(corners)) > 1e-12) & (z.max(axis=1) > camera.near)
    corners, z = corners[is_seen], z[is_seen]

    # Each row of `weights` is a linear function of (column, row, 1) that is positive inside the triangle.
    # So is `slope`: it gives the depth in an orthographic view, and one over the depth in any other.
    weights = np.linalg.inv(corners)
    slope = np.einsum("ni,nij->nj", z, weights) if camera.orthographic else weights.sum(axis=1)
    least, most = (camera.near, camera.far) if camera.orthographic else (1 / camera.far, 1 / camera.near)
    clipping = np.stack([slope - (0, 0, least), (0, 0, min(most, 1e30)) - slope], axis=1)
    edges = np.concatenate([weights, clipping], axis=1)

    is_ahead = corners[:, 2].min(axis=1) > 0  # one that reaches behind the camera may cover any row
    heights = corners[:, 1] / np.maximum(corners[:, 2], 1e-30)
    top, bottom = np.where(is_ahead, [heights.min(axis=1), heights.max(axis=1)], [[-np.inf], [np.inf]])
    depth = np.full(camera.height * camera.width, np.inf, np.float32)
    for owners, rows in _pixels_between(top, bottom, camera.height):
        across = edges[owners, :, 0]
        at_left = edges[owners, :, 1] * (rows[:, None] + 0.5) + edges[owners, :, 2]
        crossings = -at_left / np.where(across == 0, 1e-100, across)
        left = crossings.max(axis=1, where=across >= 0, initial=-np.inf)
        right = crossings.min(axis=1, where=across < 0, initial=np.inf)
        step, start = slope[owners, 0], slope[owners, 1] * (rows + 0.5) + slope[owners, 2]
        for spans, columns in _pixels_between(left, right, camera.width):
            values = (start[spans] + step[spans] * (columns + 0.5)).astype(np.float32)
            pixels = rows[spans] * camera.width + columns
            np.minimum.at(depth, pixels, values if camera.orthographic else 1 / values)
    return depth.reshape(camera.height, camera.width)


def _pixels_between(
    lows: NDArray[np.float64], highs: NDArray[np.float64], size: int
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """In batches: the index of an interval, and a pixel below `size` whose centre lies in that interval."""
    firsts = np.ceil(lows - 0.5 - SEAM).clip(0, size).astype(np.intp)
    counts = np.maximum(np.floor(highs + 0.5 + SEAM).clip(0, size).astype(np.intp) - firsts, 0)
    totals = np.cumsum(counts)
    for batch in np.split(np.arange(len(counts)), np.searchsorted(totals, range(BATCH, counts.sum(), BATCH))):
        owners = batch.repeat(counts[batch])
        if len(owners):
            before = totals[owners] - counts[owners]
            yield owners, firsts[owners] + np.arange(len(owners)) - (before - before[0])
