"""A camera in COLMAP's convention: x right, y down, z forward, pixel centres at +0.5."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .constants import DEFAULT_NEAR
from .errors import UserError


@dataclass(frozen=True, eq=False)
class Camera:
    width: int
    height: int
    fx: float  # pixels per unit of slope, or per unit of length if orthographic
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
    from_photo: bool = False  # It took one of a capture's photos, so its frames have that lens's vignette.

    def __post_init__(self) -> None:
        if (shape := np.shape(self.world_to_camera)) != (4, 4):
            raise UserError(f"A camera's pose is a 4x4 matrix, not one of shape {shape}.")

    @property
    def camera_to_world(self) -> NDArray[np.float64]:
        return np.linalg.inv(self.world_to_camera)

    @property
    def position(self) -> NDArray[np.float64]:
        return self.camera_to_world[:3, 3]

    def resized(self, width: int, height: int) -> Self:
        """The same view on another pixel grid."""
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
