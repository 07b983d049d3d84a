"""A mesh of where a sampled field crosses zero (surface nets: Gibson 1998)."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Surface(NamedTuple):
    vertices: NDArray[np.float64]  # (n, 3)
    quads: NDArray[np.intp]  # (m, 4), anticlockwise from outside

    @property
    def triangles(self) -> NDArray[np.intp]:
        return self.quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def zero_surface(field: NDArray[np.floating]) -> Surface:
    """Returns the surface, with vertices in grid indices.

    The field is positive outside and NaN where unknown. Its border must be one of those two.
    """
    values, strides = field.ravel(), np.array(field.strides) // field.itemsize
    known = np.flatnonzero(np.isfinite(values[: -strides[0]]))
    cells, crossings = [], []
    for axis in range(3):
        here, there = values[known], values[known + strides[axis]]
        crosses = ((here < 0) != (there < 0)) & np.isfinite(there)
        starts, here, there = known[crosses], here[crosses].astype(float), there[crosses].astype(float)
        points = np.column_stack(np.unravel_index(starts, field.shape)).astype(np.float64)
        points[:, axis] += here / (here - there)
        # A crossed edge gives a quad, between the four cells around it.
        u, v = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        around = starts[:, None] - np.array([0, u, u + v, v])
        cells.append(np.where(here[:, None] < 0, around, around[:, ::-1]))
        crossings.append(points)
    _, corners = np.unique(np.concatenate(cells).ravel(), return_inverse=True)
    return _around_quads(corners.reshape(-1, 4), np.concatenate(crossings))


def make_well_composed(field: NDArray[np.floating]) -> None:
    """Fills voxels until the surface touches itself nowhere, so that it is a manifold (Latecki 1997).

    It touches itself where a square of voxels is a chequerboard, and where two opposite corners of a cube of
    voxels differ from the other six.
    """
    corners = list(product((0, 1), repeat=3))
    views = {
        corner: tuple(slice(shift, side - 1 + shift) for shift, side in zip(corner, field.shape, strict=True))
        for corner in corners
    }
    while True:
        inside, is_bad = field < 0, np.zeros(np.array(field.shape) - 1, bool)
        filled = np.zeros_like(inside)
        for one, other in combinations(corners, 2):
            # The square or cube of which these two are opposite corners.
            group = [
                each for each in corners if all(c in pair for c, *pair in zip(each, one, other, strict=True))
            ]
            if len(group) == 2:
                continue
            np.equal(inside[views[one]], inside[views[other]], out=is_bad)
            for rest in set(group) - {one, other}:
                is_bad &= inside[views[rest]] != inside[views[one]]
            for each in group:
                filled[views[each]] |= is_bad
        if not (filled := filled & ~inside).any():
            return
        field[filled] = -0.05


def smoothed(surface: Surface) -> Surface:
    return _around_quads(surface.quads, surface.vertices[surface.quads].mean(axis=1))


def _around_quads(quads: NDArray[np.intp], points: NDArray[np.float64]) -> Surface:
    """Each vertex is the mean of its quads' points."""
    sums = [np.bincount(quads.ravel(), column.repeat(4)) for column in points.T]
    return Surface(np.column_stack(sums) / np.bincount(quads.ravel())[:, None], quads)


def with_quads(surface: Surface, kept: NDArray[np.bool_]) -> Surface:
    used, corners = np.unique(surface.quads[kept].ravel(), return_inverse=True)
    return Surface(surface.vertices[used], corners.reshape(-1, 4))


def island_sizes(surface: Surface) -> NDArray[np.intp]:
    """For each quad, how many quads are joined to it."""
    labels = island_labels(surface)
    return np.bincount(labels)[labels]


def island_labels(surface: Surface) -> NDArray[np.intp]:
    """For each quad, a number that it shares with the quads that are joined to it."""
    from scipy.sparse import coo_array, csgraph  # here, since enabling the add-on loads this module

    starts, ends = surface.quads[:, :3].ravel(), surface.quads[:, 1:].ravel()
    edges = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(surface.vertices),) * 2)
    labels: NDArray[np.intp] = csgraph.connected_components(edges, directed=False)[1]
    return labels[surface.quads[:, 0]]
