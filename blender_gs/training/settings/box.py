"""The part of a scene that a training concentrates on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...core.errors import UserError


@dataclass(frozen=True, eq=False)
class Box:
    to_capture: NDArray[np.float64]  # (4, 4), from the cube -1..1 to the coordinates of the capture's points

    @classmethod
    def from_numbers(cls, numbers: Sequence[float], origin: NDArray[np.float64] | None = None) -> Self:
        """Makes a box from two opposite corners, or from the first three rows of `to_capture`.

        The numbers may or may not include the capture's `origin`.
        """
        values, matrix = np.array(numbers, np.float64), np.eye(4)
        if len(values) not in {6, 12} or not np.isfinite(values).all():
            raise UserError("A box is two opposite corners, X Y Z X Y Z, or the 12 numbers of a 3x4 matrix.")
        if len(values) == 6:
            first, second = values.reshape(2, 3)
            matrix[:3] = np.column_stack([np.diag(np.abs(second - first) / 2), (first + second) / 2])
        else:
            matrix[:3] = values.reshape(3, 4)
        if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
            raise UserError("The box is flat, so nothing is inside it.")
        # An origin is at least a hundred scene sizes away, so only one of the two readings can be meant.
        if origin is not None and np.linalg.norm(matrix[:3, 3] - origin) < np.linalg.norm(matrix[:3, 3]):
            matrix[:3, 3] -= origin
        return cls(matrix)

    def contains(self, points: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Which rows of an (n, 3) array lie inside."""
        matrix = to_cube(self)
        return np.asarray((np.abs(points @ matrix[:, :3].T + matrix[:, 3]) <= 1).all(axis=1))


def to_cube(box: Box | None) -> NDArray[np.float64]:
    """The 3x4 matrix that takes the box to the cube from -1 to 1. With no box, it takes all points there."""
    return np.zeros((3, 4)) if box is None else np.asarray(np.linalg.inv(box.to_capture)[:3], np.float64)
