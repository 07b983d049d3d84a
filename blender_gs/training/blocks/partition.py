"""Cutting space into cells that hold equally many splats: a k-d tree along the scene's principal axes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..settings.box import Box

type Points = NDArray[np.floating]

CORE = 0.9  # The share of the points, nearest to their middle, that sets the axes. Strays would tilt them.
OPEN = 1e30  # the distance to an open side
TURNS = np.radians(np.arange(0, 90, 5))


@dataclass(frozen=True, eq=False)
class Cell:
    """A box that may be open towards any side. The cells of a partition hold each point exactly once."""

    axes: NDArray[np.float64]  # (3, 3), with a unit vector in each row
    low: NDArray[np.float64]  # along each axis; infinite where the cell is open
    high: NDArray[np.float64]

    def contains(self, points: Points, reach: Points | float = 0.0) -> NDArray[np.bool_]:
        """Which points lie inside, or within their `reach` of it along every axis."""
        places, reach = points @ self.axes.T, np.reshape(reach, (-1, 1))
        return np.asarray(((places + reach >= self.low) & (places - reach < self.high)).all(axis=1))

    def widened(self, margin: float) -> Self:
        return replace(self, low=self.low - margin, high=self.high + margin)

    def walls(self) -> NDArray[np.float64]:
        """Returns the six sides as planes.

        A row's product with (x, y, z, 1) is how far inside that side the point lies.
        """
        offsets = np.concatenate([-self.low, self.high]).clip(max=OPEN)
        return np.column_stack([np.vstack([self.axes, -self.axes]), offsets])

    def box(self, middle: Points, radius: float) -> Box:
        """The cell, with its open sides closed at `radius` from `middle`."""
        centre = self.axes @ middle
        low, high = np.maximum(self.low, centre - radius), np.minimum(self.high, centre + radius)
        matrix = np.eye(4)
        matrix[:3] = self.axes.T @ np.column_stack([np.diag(high - low), high + low]) / 2
        return Box(matrix)


def partition(points: Points, count: int) -> list[Cell]:
    """`count` cells, with neighbours next to each other. There must be at least that many points."""
    offsets = points.astype(np.float64) - np.median(points, axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    core = offsets[distances <= np.quantile(distances, CORE)]
    axes = _snug(np.linalg.eigh(core.T @ core)[1].T, offsets)
    return _split(Cell(axes, np.full(3, -np.inf), np.full(3, np.inf)), points @ axes.T, count)


def _snug(axes: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rotates the axes about the first so that cuts run along the scene's sides, since a square has no
    principal axes.
    """
    turned = Rotation.from_rotvec(np.outer(TURNS, (1, 0, 0))).as_matrix() @ axes
    areas = [np.ptp(np.quantile(points @ each[1:].T, (0.01, 0.99), axis=0), axis=0).prod() for each in turned]
    return np.asarray(turned[np.argmin(areas)])


def _split(cell: Cell, places: NDArray[np.float64], count: int) -> list[Cell]:
    """Cuts across the longest side, which keeps the seams short."""
    if count == 1:
        return [cell]
    axis = np.ptp(np.quantile(places, (0.1, 0.9), axis=0), axis=0).argmax()
    places, first = places[places[:, axis].argsort(kind="stable")], count // 2
    cut, is_axis = len(places) * first // count, np.arange(3) == axis
    plane = places[cut - 1 : cut + 1, axis].mean()
    return [
        *_split(replace(cell, high=np.where(is_axis, plane, cell.high)), places[:cut], first),
        *_split(replace(cell, low=np.where(is_axis, plane, cell.low)), places[cut:], count - first),
    ]
