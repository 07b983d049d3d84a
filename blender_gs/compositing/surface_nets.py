"""A mesh of where a sampled field crosses zero (surface nets: Gibson 1998)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Surface(NamedTuple):
    vertices: NDArray[np.float64]  # (n, 3)
    quads: NDArray[np.intp]  # (m, 4), anticlockwise from outside


def zero_surface(field: NDArray[np.float32]) -> Surface:
    """In the grid's indices. The field is positive outside, and NaN where unknown, as its border must be."""
    values, strides = field.ravel(), np.array(field.strides) // field.itemsize
    known = np.flatnonzero(np.isfinite(values))
    cells, crossings = [], []
    for axis in range(3):
        here, there = values[known], values[known + strides[axis]]
        crosses = ((here < 0) != (there < 0)) & np.isfinite(there)
        starts, here, there = known[crosses], here[crosses], there[crosses]
        points = np.column_stack(np.unravel_index(starts, field.shape)).astype(np.float64)
        points[:, axis] += here / (here - there)
        # A crossed edge gives a quad, between the four cells around it.
        u, v = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        around = starts[:, None] - np.array([0, u, u + v, v])
        cells.append(np.where(here[:, None] < 0, around, around[:, ::-1]))
        crossings.append(points)
    _, corners = np.unique(np.concatenate(cells).ravel(), return_inverse=True)
    return _around_quads(corners.reshape(-1, 4), np.concatenate(crossings))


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
    labels = np.arange(len(surface.vertices))
    while True:
        corners = labels[surface.quads]
        least = corners.min(axis=1)
        if (corners == least[:, None]).all():
            return np.bincount(least)[least]
        np.minimum.at(labels, corners.ravel(), least.repeat(4))
        while not np.array_equal(jumped := labels[labels], labels):
            labels = jumped
