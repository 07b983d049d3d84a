"""Depth of field: a thin lens, as pinholes spread over its aperture."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera

GOLDEN = (math.sqrt(5) - 1) / 2
# Each pinhole blurs its splats a little, which hides the gaps between a few of them. That blur is of sRGB
# values, so more of it would dim small highlights.
GAP_FILL = 0.3


@dataclass(frozen=True)
class Lens:
    radius: float  # in the world's units
    focus_distance: float  # along the camera's axis
    blades: int = 0  # under three, the aperture is round
    rotation: float = 0.0  # of the blades, anticlockwise
    ratio: float = 1.0  # the aperture's height over its width

    def pinhole(self, camera: Camera, index: int, count: int) -> Camera:
        """One of `count` cameras whose mean picture is the lens's. The index may be a shutter time's too."""
        sigma = GAP_FILL / math.sqrt(count)
        reach = self.radius * math.sqrt(1 - 4 * sigma**2)  # so that the two blurs add up to the aperture's
        offset = reach * _aperture_points(count, self.blades, self.rotation)[index] * (1 / self.ratio, -1)
        # A shear that moves the eye and holds the plane of focus. In perspective that is a shifted camera
        # with a shifted principal point; an orthographic one gets slanted rays.
        shear = np.eye(4)
        shear[:2, 2], shear[:2, 3] = offset / self.focus_distance, -offset
        return replace(
            camera,
            world_to_camera=shear @ camera.world_to_camera,
            aperture_sigma=sigma * self.radius / max(self.ratio, 1),
            focus_distance=self.focus_distance,
        )


@lru_cache(maxsize=1)
def _aperture_points(count: int, blades: int, rotation: float) -> NDArray[np.float64]:
    """Returns points that stand for equal areas of the unit disc, or of a polygon inside it, with y up.

    They lie on rings, which keep the blur's width exact.
    """
    order = np.arange(count)
    rings = max(round(math.sqrt(count / math.pi)), 1)
    bounds = np.rint(count * (np.arange(rings + 1) / rings) ** 2)
    ring = np.searchsorted(bounds, order, side="right") - 1
    inner, outer = bounds[ring], bounds[ring + 1]
    turns = (order - inner + ring * GOLDEN) / (outer - inner)
    rim = np.exp(2j * np.pi * turns)
    if blades >= 3:
        side, along = np.divmod(turns * blades, 1)
        first, second = (np.exp(1j * (rotation + 2 * np.pi * (side + end) / blades)) for end in (-0.5, 0.5))
        rim = first + along * (second - first)
    points = rim * np.sqrt((inner + outer) / (2 * count))
    points -= points.mean()  # or all that is out of focus would shift

    # Sample i is also the shutter's time i. If the position on the lens were correlated with the time, a
    # moving blur would lean or taper, so the least correlated order is chosen.
    traits = np.stack([points.real, points.imag, np.abs(points) ** 2])
    strides = [stride for stride in range(1, min(count, 64) + 1) if math.gcd(stride, count) == 1]
    shuffles = [(order * stride + count // 2) % count for stride in strides]
    times = order - (count - 1) / 2
    leans = [traits[:, shuffle] @ times for shuffle in shuffles]
    squares = np.square(leans)
    best = shuffles[squares.sum(axis=1).argmin()]
    return np.column_stack([points.real[best], points.imag[best]])
