"""A box of voxels whose size varies along each axis, so that it is fine only where the scene needs that."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .depth_maps import Points

SLABS = 48  # each axis is cut into this many slabs, with equally many surface points
FINE_PERCENTILE = 25  # A slab's voxels resolve all but this share of its points as well as the views do.
MOST_SLAB_SHARE = 4  # A wide slab of stray points may have this many times the voxels of a typical one.
MARGIN = 8  # empty voxels around the surface


@dataclass(frozen=True, eq=False)
class VoxelGrid:
    lines: tuple[NDArray[np.float64], ...]  # for each axis, the rising coordinates of the voxels' centres

    @classmethod
    def around(cls, centre: NDArray[np.float64], core: float, extent: float, side: int) -> Self:
        """Makes a grid that is finest within `core` of the centre.

        From there to `extent`, voxels grow with distance.
        """
        offsets = core * np.sinh(np.linspace(-1, 1, side) * np.arcsinh(extent / core))
        return cls(tuple(coordinate + offsets for coordinate in centre))

    @classmethod
    def fitting(cls, points: Points, footprints: NDArray[np.float64], most_voxels: float) -> Self:
        """Makes a grid whose voxels are the size of a depth map's pixels nearby, or larger if there would be
        too many.
        """
        profiles = [_slabs(coordinates, footprints) for coordinates in points.T]
        counts = np.array([total[-1] for _, total in profiles])
        scale = 1.0
        while np.prod(counts * scale + 2 * MARGIN) > most_voxels and scale * counts.max() > 8:
            scale *= 0.97
        return cls(tuple(_line(edges, total * scale) for edges, total in profiles))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.lines))

    def to_world(self, indices: NDArray[np.floating]) -> Points:
        pairs = zip(indices.T, self.lines, strict=True)
        return np.column_stack([np.interp(index, np.arange(len(line)), line) for index, line in pairs])

    def to_indices(self, points: Points) -> NDArray[np.float64]:
        """Returns fractional voxel indices. A point outside the grid lands on its border."""
        pairs = zip(points.T, self.lines, strict=True)
        return np.column_stack([np.interp(place, line, np.arange(len(line))) for place, line in pairs])

    def voxel_sizes(self, indices: NDArray[np.integer]) -> NDArray[np.float64]:
        """The mean of each voxel's three sides."""
        sides = [np.gradient(line)[index] for index, line in zip(indices.T, self.lines, strict=True)]
        return np.asarray(np.mean(sides, axis=0))


def _slabs(
    coordinates: NDArray[np.float64], footprints: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The slabs' edges, and how many voxels lie before each edge."""
    groups = np.array_split(coordinates.argsort(), min(SLABS, len(coordinates)))
    sizes = np.array([np.percentile(footprints[group], FINE_PERCENTILE) for group in groups])
    starts = [group[0] for group in groups]
    edges = np.append(coordinates[starts], coordinates.max())
    # A wall at right angles to the axis gives slabs of no width, so each slab gets a little.
    edges += np.linspace(-1, 1, len(edges)) * sizes.min()
    counts = np.diff(edges) / sizes
    counts = np.minimum(counts, MOST_SLAB_SHARE * np.percentile(counts, 75) + MARGIN)
    return edges, np.concatenate([[0], counts.cumsum()])


def _line(edges: NDArray[np.float64], total: NDArray[np.float64]) -> NDArray[np.float64]:
    inner = np.interp(np.linspace(0, total[-1], round(total[-1]) + 2), total, edges)
    # Sudden changes of size would put creases into the surface.
    sizes = np.convolve(np.pad(np.diff(inner), MARGIN + 4, "edge"), np.full(9, 1 / 9), "valid")
    line: NDArray[np.float64] = np.concatenate([[0], sizes.cumsum()])
    return line + float(inner[0] - line[MARGIN])
