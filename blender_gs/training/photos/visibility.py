"""Which points of the scene a photo shows, and where.

This stands in for SfM tracks, which many captures lack.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.camera import Camera
from ..stereo.view_selection import to_frame

POINTS_PER_CELL = 6
HIDDEN_BEYOND = 1.12  # A point is hidden beyond this many times the depth of the nearest point in its cell.


class Seen(NamedTuple):
    points: NDArray[np.intp]  # indices, rising
    places: NDArray[np.float32]  # (n, 2), in the coordinates of `to_frame`
    inverse_depths: NDArray[np.float32]

    def take(self, chosen: NDArray[Any] | slice) -> "Seen":
        return Seen(self.points[chosen], self.places[chosen], self.inverse_depths[chosen])

    def read[Value: np.generic](self, image: NDArray[Value]) -> NDArray[Value]:
        """The pixel under each point, in an image of any size that covers the frame."""
        height, width = image.shape
        across, down = ((self.places + 1) / 2).T
        rows, columns = (down * height).astype(np.intp), (across * width).astype(np.intp)
        pixels: NDArray[Value] = image[np.minimum(rows, height - 1), np.minimum(columns, width - 1)]
        return pixels


def in_frame(camera: Camera, points: NDArray[np.float32]) -> Seen:
    matrix = to_frame(camera)[:3].astype(np.float32)
    across, down, depths = projected = matrix[:, :3] @ points.T + matrix[:, 3:]
    inside = np.flatnonzero(np.maximum(np.abs(across), np.abs(down)) < depths)
    projected = projected.take(inside, axis=1)
    return Seen(inside, (projected[:2] / projected[2]).T, 1 / projected[2])


def in_sight(camera: Camera, points: NDArray[np.float32]) -> Seen:
    """Returns the points in the frame that no other point seems to hide. Some hidden ones remain."""
    seen = in_frame(camera, points)
    side = 1 + int((len(seen.points) / POINTS_PER_CELL) ** 0.5)
    cells, nearest = seen.read(np.arange(side * side).reshape(side, side)), np.zeros(side * side, np.float32)
    np.maximum.at(nearest, cells, seen.inverse_depths)
    return seen.take(np.flatnonzero(HIDDEN_BEYOND * seen.inverse_depths > nearest[cells]))
