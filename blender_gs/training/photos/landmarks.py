"""Points on the scene's surfaces as one photo shows them. They stand in for tracks, which many lack."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...core.camera import Camera
from ..stereo.partners import to_frame

POINTS_PER_CELL = 6
HIDDEN_BEYOND = 1.12  # times the depth of the nearest point in the same cell


class Seen(NamedTuple):
    points: Tensor  # indices, rising
    places: Tensor  # (n, 2), in the coordinates of `to_frame`
    inverse_depths: Tensor

    def take(self, chosen: Tensor | slice) -> "Seen":
        return Seen(*(values[chosen] for values in self))

    def read(self, image: Tensor) -> Tensor:
        """The pixel under each point, in an image of any size that covers the frame: (..., n)."""
        height, width = image.shape[-2:]
        across, down = ((self.places + 1) / 2).T
        return image[
            ..., (down * height).long().clamp_(max=height - 1), (across * width).long().clamp_(max=width - 1)
        ]


def in_frame(camera: Camera, points: Tensor) -> Seen:
    matrix = points.new_tensor(to_frame(camera)[:3])
    across, down, depths = projected = torch.addmm(matrix[:, 3:], matrix[:, :3], points.T)
    inside = (torch.maximum(across.abs(), down.abs()) < depths).nonzero()[:, 0]
    projected = projected[:, inside]
    return Seen(inside, (projected[:2] / projected[2]).T, 1 / projected[2])


def in_sight(camera: Camera, points: Tensor) -> Seen:
    """Those in the frame that no other point seems to hide. Some hidden ones remain."""
    seen = in_frame(camera, points)
    side = 1 + int((len(seen.points) / POINTS_PER_CELL) ** 0.5)
    cells = seen.read(torch.arange(side * side, device=points.device).view(side, side))
    nearest = points.new_zeros(side * side).scatter_reduce_(0, cells, seen.inverse_depths, "amax")
    return seen.take((HIDDEN_BEYOND * seen.inverse_depths > nearest[cells]).nonzero()[:, 0])
