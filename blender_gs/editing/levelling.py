"""Transforms that level a scene or set its scale, from a few points that the user has picked."""

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.reshape import turn_to_z

type Array = NDArray[np.float64]

THINNEST = 1e-3  # a triangle's height over its longest side


def floor_matrix(points: Array, above: Array, *, align_x: bool = False) -> Array:
    """Takes three points to the plane Z = 0, the first to the origin, and the side facing `above` up.

    It turns as little as it can, or with `align_x` takes the second point to the positive X axis.
    """
    edges = np.roll(points, -1, axis=0) - points
    normal = np.cross(edges[0], edges[1])
    if not np.linalg.norm(normal) > THINNEST * np.square(edges).sum(axis=1).max():
        raise UserError("These three points lie on one line. Pick them far apart, in a triangle.")
    normal /= np.copysign(np.linalg.norm(normal), normal @ above)
    matrix = np.eye(4)
    matrix[:3, :3] = turn_to_z(normal)
    if align_x:
        right = edges[0] / np.linalg.norm(edges[0])
        matrix[:3, :3] = right, np.cross(normal, right), normal
    matrix[:3, 3] = -matrix[:3, :3] @ points[0]
    return matrix


def scale_matrix(points: Array, distance: float) -> Array:
    """Returns the scaling that puts two points this far apart.

    It is about the origin, so a floor at Z = 0 stays.
    """
    present = float(np.linalg.norm(points[1] - points[0]))
    if not (present > 0 and 0 < distance < np.inf):
        raise UserError("Real scale needs two different points, and a distance above zero.")
    return np.diag([*[distance / present] * 3, 1])
