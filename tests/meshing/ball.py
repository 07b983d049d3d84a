"""A ball of flat splats whose colour at every point is known."""

import numpy as np
from scipy.spatial.transform import Rotation

from blender_gs.core.splats import SH_DC, Splats

CENTRE, RADIUS = np.array([1.0, -2, 0.5]), 1.5


def color_at(points):
    return 0.5 + 0.4 * (points - CENTRE) / RADIUS


def ball(count=6000):
    height, turn = np.linspace(-1, 1, count + 2)[1:-1], np.arange(count) * np.pi * (3 - 5**0.5)
    tilt = np.arccos(height)
    rotations = Rotation.from_euler("yz", np.column_stack([tilt, turn]))
    positions = CENTRE + RADIUS * rotations.apply((0, 0, 1))
    spacing = RADIUS * np.sqrt(4 * np.pi / count)
    arrays = (
        positions,
        np.tile(np.log([0.7 * spacing, 0.7 * spacing, 0.02 * spacing]), (count, 1)),
        rotations.as_quat(scalar_first=True),
        np.full(count, 4),
        (color_at(positions)[:, None] - 0.5) / SH_DC,
    )
    return Splats(*(array.astype(np.float32) for array in arrays))
