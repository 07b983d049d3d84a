"""Whether a capture's sparse points lie in the same frame as its cameras."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.camera import Camera
from ..capture import sample
from .conventions import AXES, axes_matrix

type Array = NDArray[np.float64]

LEAST_POINTS, MOST_POINTS = 30, 20_000
LEAST_FEATURES, MOST_FEATURES = 60, 200
# The distance from a feature to its nearest point is measured as a share of its depth.
NEAR = 0.025  # in real models, three in four features are within 0.006 to 0.016
CLEARLY_NEARER = 2.5


class PointCheck:
    """Compares the points with features that were triangulated from the photos and the poses."""

    def __init__(self, points: Array, features: Array, depths: Array) -> None:
        self._points = sample(points, MOST_POINTS)
        self._features, self._depths = sample(features, MOST_FEATURES), sample(depths, MOST_FEATURES)
        self._can_tell = len(points) >= LEAST_POINTS and len(features) >= LEAST_FEATURES

    def fits(self, axes: str) -> bool:
        """Tells whether the points fit under this change of axes.

        With too little evidence, they are taken to.
        """
        return not self._can_tell or self._gap(axes, 0.75) < NEAR

    def best_axes(self, usual: str) -> str | None:
        """The change of axes that puts the points on the scene, or None if they lie somewhere else."""
        if self.fits(usual):
            return usual
        gaps = {axes: self._gap(axes, 0.75) for axes in AXES}
        best = min(gaps, key=lambda axes: gaps[axes])
        if CLEARLY_NEARER * gaps[best] < gaps[usual] and gaps[best] < 2 * NEAR:
            return best
        # Points that are few, or that cover only a part of the scene, are still right.
        spacing = np.median(_nearest(sample(self._points, MOST_FEATURES), self._points, rank=1))
        is_far = self._gap(usual, 0.1) > max(NEAR, 2 * spacing / np.median(self._depths))
        return None if is_far else usual

    def _gap(self, axes: str, quantile: float) -> float:
        distances = _nearest(self._features, self._points @ axes_matrix(axes).T)
        return float(np.quantile(distances / self._depths, quantile))


def share_in_view(cameras: Sequence[Camera], points: NDArray[np.float32]) -> float:
    """The share of the points that a typical camera has in its frame."""
    points, shares = sample(points, 1000), []
    for camera in sample(cameras, 50):
        x, y, z = (points @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]).T
        is_inside = (2 * camera.fx * abs(x) < camera.width * z) & (2 * camera.fy * abs(y) < camera.height * z)
        shares.append(is_inside.mean())
    return float(np.median(shares))


def _nearest(queries: Array, points: Array, rank: int = 0) -> Array:
    """The distance from each query to its nearest point or, with a `rank` of 1, to the second nearest."""
    centre = queries.mean(axis=0)
    queries, points = queries - centre, points - centre
    squares = np.vecdot(points, points) - 2 * queries @ points.T
    least = np.partition(squares, rank, axis=1)[:, rank] if rank else squares.min(axis=1)
    return np.asarray(np.sqrt((least + np.vecdot(queries, queries)).clip(min=0)))
