"""Fusing depth maps into a truncated signed distance field: positive in the air, negative in things."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..core.progress import SILENT, Observer
from ..kernels.backend import Backend
from ..kernels.elements.tsdf import FuseDepths
from .depth_maps import DepthMap, DepthStack, Points
from .grid import VoxelGrid

type Field = NDArray[np.float16]

BLOCK = 4  # voxels a side. Only the blocks that a surface passes through are filled.
SEED_PIXELS = 2.5e6  # the pixels sampled from all depth maps to find those blocks
POINTS_PER_LAUNCH = 2**20
TRUNCATION_VOXELS = 2.5
TRUNCATION_SHARE = 0.008  # of the depth: a trained surface is a cloud of splats, and views disagree about it
REWEIGHTINGS = 1
FREE_TRUST, HIDDEN_TRUST = 0.5, 0.1
GROWTH_ROUNDS = 4
LEAST_VOTERS = 0.02  # A view that sees the surface head on counts as one.
ON_SURFACE = 0.6


class Fusion:
    def __init__(self, backend: Backend, maps: Sequence[DepthMap], observer: Observer = SILENT) -> None:
        self._backend, self._maps, self._observer = backend, maps, observer
        self._stack = DepthStack.upload(backend, maps)

    def agreed_points(self) -> tuple[Points, NDArray[np.float64]]:
        """Returns the depth maps' surface points and pixel sizes, without floaters that most other maps see
        through.
        """
        step = max(2, round((sum(each.depth.size for each in self._maps) / SEED_PIXELS) ** 0.5))
        found = [each.surface_points(step) for each in self._maps]
        points, footprints = (np.concatenate(values) for values in zip(*found, strict=True))
        distances, voters, _ = self._ask(points, 2 * TRUNCATION_VOXELS * footprints)
        agreed = (np.abs(distances) < ON_SURFACE) & (voters > LEAST_VOTERS)
        return points[agreed], footprints[agreed]

    def field(self, grid: VoxelGrid, points: Points) -> Field:
        """Computes the field around these surface points. It is NaN elsewhere, and where no view sees."""
        shape = np.array(grid.shape)
        is_near = np.zeros(-(-shape // BLOCK), bool)
        indices = grid.to_indices(points).astype(np.float32)
        indices = indices[((indices > 0) & (indices < shape - 1)).all(axis=1)]
        for shift in product((-2, 2), repeat=3):
            is_near[tuple((indices + shift).clip(0, shape - 1).astype(np.intp).T // BLOCK)] = True
        field, is_filled = np.full(grid.shape, np.nan, np.float16), np.zeros_like(is_near)
        # Where views disagree, the surface can leave the marked blocks. It is followed into the next.
        for _ in range(GROWTH_ROUNDS):
            crossed = self._fill(field, grid, np.argwhere(is_near & ~is_filled))
            is_filled |= is_near
            for step in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)):
                is_near[tuple((crossed + step).clip(0, np.array(is_near.shape) - 1).T)] = True
        return field

    def _fill(self, field: Field, grid: VoxelGrid, blocks: NDArray[np.intp]) -> NDArray[np.intp]:
        """Fills the field in these blocks, and returns those that the surface crosses."""
        within, is_crossed = np.argwhere(np.ones((BLOCK,) * 3)), np.zeros(len(blocks), bool)
        per_launch = POINTS_PER_LAUNCH // len(within)
        for first in range(0, len(blocks), per_launch):
            self._observer.advance("Fusing the depths", first, len(blocks))
            part = slice(first, first + per_launch)
            voxels = (BLOCK * blocks[part, None] + within).reshape(-1, 3).clip(1, np.array(grid.shape) - 2)
            distances, voters, _ = self._ask_voxels(grid, voxels)
            field[tuple(voxels.T)] = known = np.where(voters > LEAST_VOTERS, distances, np.nan)
            by_block = known.reshape(-1, len(within))
            is_crossed[part] = (by_block < 0).any(axis=1) & (by_block >= 0).any(axis=1)
        return np.asarray(blocks[is_crossed])

    def solid_field(self, grid: VoxelGrid) -> Field:
        """Computes the field in every voxel.

        A voxel that is behind a surface in every view counts as inside.
        """
        field = np.ones(grid.shape, np.float16)
        inner = field[1:-1, 1:-1, 1:-1]
        for first in range(0, inner.size, POINTS_PER_LAUNCH):
            self._observer.advance("Fusing the depths", first, inner.size)
            places = np.unravel_index(
                np.arange(first, min(first + POINTS_PER_LAUNCH, inner.size)), inner.shape
            )
            distances, voters, hidden = self._ask_voxels(grid, np.column_stack(places) + 1)
            inner[places] = np.where(voters > LEAST_VOTERS, distances, np.where(hidden > 0, -1, 1))
        return field

    def _ask_voxels(self, grid: VoxelGrid, voxels: NDArray[np.intp]) -> NDArray[np.float32]:
        centres = np.column_stack([line[index] for line, index in zip(grid.lines, voxels.T, strict=True)])
        return self._ask(centres, TRUNCATION_VOXELS * grid.voxel_sizes(voxels))

    def _ask(self, points: Points, truncations: NDArray[np.float64]) -> NDArray[np.float32]:
        """Runs `FuseDepths` on the points.

        Returns its signed distances, votes and hidden counts as three rows.
        """
        backend, answers = self._backend, np.empty((3, len(points)), np.float32)
        for first in range(0, len(points), POINTS_PER_LAUNCH):
            self._observer.raise_if_stopping()
            part = slice(first, first + POINTS_PER_LAUNCH)
            given = backend.array(np.vstack([points[part].T, truncations[part]]), np.float32)
            found = backend.zeros((3, given.shape[1]))
            kernel = FuseDepths(
                *self._stack,
                given,
                found,
                len(self._maps),
                TRUNCATION_SHARE,
                REWEIGHTINGS,
                FREE_TRUST,
                HIDDEN_TRUST,
            )
            backend.launch(kernel, given.shape[1])
            answers[:, part] = found.read()
        return answers
