"""A textured triangle mesh."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DEFAULT_FACES, FACE_RANGE = 100_000, (1000, 2_000_000)
DEFAULT_TEXTURE_SIZE, TEXTURE_SIZE_RANGE = 2048, (64, 4096)
NO_SURFACE = "These splats show no solid surface to make a mesh of."


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: NDArray[np.float32]  # (n, 3), in the splats' coordinates
    faces: NDArray[np.int32]  # (m, 3), anticlockwise from outside
    uvs: NDArray[np.float32]  # (m, 3, 2), for each corner of each face; v runs upward
    texture: NDArray[np.uint8]  # (height, width, 3), sRGB, top row first
    to_upright: NDArray[np.float64]  # (3, 3): the turn after which -Y is up, for splats that state another up


def vertex_normals(vertices: NDArray[np.floating], faces: NDArray[np.integer]) -> NDArray[np.float64]:
    """The mean of each vertex's faces' normals, weighted by area."""
    a, b, c = vertices[faces.T]
    areas = np.cross(b - a, c - a)
    sums = np.column_stack([np.bincount(faces.ravel(), axis.repeat(3), len(vertices)) for axis in areas.T])
    normals: NDArray[np.float64] = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)
    return normals
