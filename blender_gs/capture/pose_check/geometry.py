"""Two-view geometry: how well poses explain the features that were matched between photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

LEAST_PARALLAX = 0.03  # radians
PARALLAX_PER_ERROR = 20  # so that inexact poses put a feature at most 5% off its depth


@dataclass(frozen=True, eq=False)
class Pair:
    """Features that two photos both show."""

    photos: tuple[int, int]  # indices of views
    rays: Array  # (2, matches, 3): unit vectors, each in its own camera's axes
    frame_angle: float  # the long side over the focal length, which turns an angle into a share of the photo


@dataclass(frozen=True, eq=False)
class Evidence:
    """The matches of several pairs of photos, as arrays."""

    photos: list[int]  # the indices of all the views that take part; poses are given in this order
    ends: NDArray[np.intp]  # (2, pairs): indices into `photos`
    rays: Array  # (2, pairs, matches, 3)
    frame_angles: Array  # (pairs,)

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        photos, ends = np.unique([pair.photos for pair in pairs], return_inverse=True)
        rays = np.stack([pair.rays for pair in pairs], axis=1)
        return cls(
            photos.tolist(), ends.reshape(-1, 2).T, rays, np.array([pair.frame_angle for pair in pairs])
        )

    def errors(self, rotations: Array, positions: Array) -> Array:
        """Returns each pair's 75th percentile of the matches' errors, as a share of the photo's long side.

        As a feature's depth runs from infinity to zero, the second camera sees it move along an arc: from
        the first camera's ray to the first camera itself. The distance from that arc is the epipolar error,
        but it also counts depths behind a camera as wrong, and holds for a camera that only turns.
        """
        first, second = _unit(self.rays @ rotations[self.ends].mT)
        epipoles = _unit(positions[self.ends[0]] - positions[self.ends[1]])[:, None]
        along = _unit(epipoles - np.vecdot(epipoles, first)[..., None] * first)
        x, y = np.vecdot(second, first), np.vecdot(second, along)
        arc = np.arctan2(np.vecdot(epipoles, along), np.vecdot(epipoles, first))
        nearest = np.clip(np.arctan2(y, x), 0, arc)
        chords = np.sqrt((2 - 2 * (x * np.cos(nearest) + y * np.sin(nearest))).clip(min=0))
        return np.asarray(np.quantile(chords, 0.75, axis=1) / self.frame_angles)

    def with_focal_length_scaled(self, factor: float) -> Self:
        rays = _unit(self.rays * (1, 1, factor))
        return replace(self, rays=rays, frame_angles=self.frame_angles / factor)

    def triangulate(self, rotations: Array, positions: Array) -> tuple[Array, Array]:
        """The features that have enough parallax, and their distances from their first cameras."""
        first, second = _unit(self.rays @ rotations[self.ends].mT)
        starts, baselines = positions[self.ends[0], None], np.diff(positions[self.ends], axis=0)[0, :, None]
        normals = np.cross(first, second)
        parallax = np.linalg.norm(normals, axis=-1)
        depths = np.vecdot(np.cross(baselines, second), normals) / (parallax**2).clip(min=1e-12)
        noise = self.errors(rotations, positions) * self.frame_angles
        is_sure = (depths > 0) & (parallax > np.maximum(LEAST_PARALLAX, PARALLAX_PER_ERROR * noise)[:, None])
        return (starts + depths[..., None] * first)[is_sure], depths[is_sure]


def _unit(vectors: Array) -> Array:
    """A vector of no length stays as it is."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-300))
