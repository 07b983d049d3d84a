"""What a frame can be seen through: a camera or a panorama."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.constants import DEFAULT_NEAR


@dataclass(frozen=True, eq=False)
class Panorama:
    """An equirectangular view. Angles are radians from the camera's z axis, to the right and upward."""

    width: int
    height: int
    world_to_camera: NDArray[np.float64]
    near: float = DEFAULT_NEAR
    far: float = math.inf
    longitudes: tuple[float, float] = (-math.pi, math.pi)  # of the left and right edges
    latitudes: tuple[float, float] = (-math.pi / 2, math.pi / 2)  # of the bottom and top

    def resized(self, width: int, height: int) -> Self:
        return replace(self, width=width, height=height)


type View = Camera | Panorama


def same_view(first: View, second: View) -> bool:
    return type(first) is type(second) and all(
        np.array_equal(value, getattr(second, name)) for name, value in vars(first).items()
    )
