"""A statue in a yard, with Z up, whose parts are known."""

import numpy as np

from blender_gs.core.camera import Camera
from blender_gs.core.splats import Splats
from blender_gs.framing.moves import looking_at

STATUE = np.array([0.4, -0.3, 0.6])  # its centre. It is 0.7 wide and 1.2 high, and stands on the floor
UP = np.array([0.0, 0, 1])


def yard(seed=0, *, wall_at=7.0, bush=None):
    """The splats, and the name of each one's part. Splats grow with their distance, as trained ones do."""
    random = np.random.default_rng(seed)

    def sphere(count):
        directions = random.normal(size=(count, 3))
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)

    angles, radii = random.uniform(0, 2 * np.pi, 5000), 7 * random.uniform(0, 1, 5000)
    parts = {
        "statue": STATUE + sphere(2500) * (0.35, 0.35, 0.6),
        "floor": np.column_stack(
            [radii * np.cos(angles), radii * np.sin(angles), random.normal(0, 0.005, 5000)]
        ),
        "wall": np.column_stack([np.full(1500, wall_at), random.uniform((-5, 0), (5, 5), (1500, 2))]),
        "bush": (bush or (-5, 3, 0.8)) + sphere(800) * random.uniform(0.3, 0.8, (800, 1)),
        "stray": sphere(60) * random.uniform(30, 300, (60, 1)),
    }
    positions = np.vstack(list(parts.values())).astype(np.float32)
    names = np.repeat(list(parts), [len(part) for part in parts.values()])
    sizes = 0.015 + 0.02 * np.linalg.norm(positions - STATUE, axis=1) * (names != "statue")
    log_scales = np.log(sizes[:, None] * np.where(names[:, None] == "floor", (1, 1, 0.1), 1))
    count = len(positions)
    arrays = (
        log_scales,
        np.tile((1, 0, 0, 0), (count, 1)),
        np.full(count, 2),
        random.normal(size=(count, 1, 3)),
    )
    return Splats(positions, *(array.astype(np.float32) for array in arrays)), names


def photos(degrees=range(0, 360, 15), radius=3.0):
    angles = np.radians(list(degrees))
    heights = 1.3 + 0.3 * np.sin(7 * angles)
    eyes = np.column_stack(
        [STATUE[0] + radius * np.cos(angles), STATUE[1] + radius * np.sin(angles), heights]
    )
    return [Camera(300, 200, 270, 270, 150, 100, np.linalg.inv(looking_at(eye, STATUE, UP))) for eye in eyes]
