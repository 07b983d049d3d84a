"""A camera in COLMAP's convention: x right, y down, z forward, pixel centres at +0.5."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .constants import DEFAULT_NEAR
from .errors import UserError

# The right, down and forward axes of each face of a cube, in the axes of a panorama's camera.
CUBE_FACES = {
    "front": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "right": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "back": ((-1, 0, 0), (0, 1, 0), (0, 0, -1)),
    "left": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
    "up": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "down": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
}


@dataclass(frozen=True, eq=False)
class Camera:
    width: int
    height: int
    fx: float  # focal length in pixels; if orthographic, pixels per unit of length
    fy: float
    cx: float
    cy: float
    world_to_camera: NDArray[np.float64]  # (4, 4)
    near: float = DEFAULT_NEAR
    far: float = math.inf
    orthographic: bool = False
    # A Gaussian aperture, in units of length, blurs each splat by its distance from the plane in focus.
    aperture_sigma: float = 0.0
    focus_distance: float = math.inf
    from_photo: bool = False  # whether it took a capture's photo, so that renders get the vignette

    def __post_init__(self) -> None:
        if (shape := np.shape(self.world_to_camera)) != (4, 4):
            raise UserError(f"A camera's pose is a 4x4 matrix, not one of shape {shape}.")

    @property
    def camera_to_world(self) -> NDArray[np.float64]:
        return np.asarray(np.linalg.inv(self.world_to_camera), np.float64)

    @property
    def position(self) -> NDArray[np.float64]:
        return self.camera_to_world[:3, 3]

    def resized(self, width: int, height: int) -> Self:
        """Returns the same view at another resolution."""
        across, down = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=self.cx * across,
            cy=self.cy * down,
        )


def axes_towards(forward: NDArray[np.float64], up: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns, as rows, the right, down and forward axes of a camera that looks along a unit vector."""
    right = np.cross(forward, up)
    right = right / np.linalg.norm(right)
    return np.array([right, np.cross(forward, right), forward])
