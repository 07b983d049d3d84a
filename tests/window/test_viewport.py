"""Splats among meshes and overlays in a real window, on OpenGL and Vulkan. viewer.py takes the screenshots."""

from pathlib import Path

import numpy as np

from blender_gs.core.splats import SH_DC, Splats
from blender_gs.formats.ply import write_ply
from tests.window.launch import run_in_window

# Centres and half sides. The wall of splats stands in the plane y = 0.
CUBES = {"front": ((-1, -1.5, 0.5), 0.4), "behind": ((0.2, 1.2, 0.7), 0.5), "through": ((1.3, 0.2, 1.6), 0.5)}
SHADINGS = {
    "solid": ("CYCLES", "SOLID"),
    "wireframe": ("CYCLES", "WIREFRAME"),
    "workbench": ("BLENDER_WORKBENCH", "RENDERED"),
    "cycles": ("CYCLES", "RENDERED"),
    "material": ("BLENDER_EEVEE", "MATERIAL"),
    "eevee": ("BLENDER_EEVEE", "RENDERED"),
    "splat_engine": ("GAUSSIAN_SPLAT", "RENDERED"),
}


def wall():
    """An opaque, patterned wall that reaches below the floor, and a haze before the nearest cube."""
    x, z = (each.ravel() for each in np.meshgrid(np.linspace(-2, 2, 61), np.linspace(-0.7, 2, 41)))
    positions = np.stack([x, 0.01 * np.sin(1000 * x * z + x), z], axis=1)
    colors = np.stack(
        [0.15 + 0.1 * np.sin(5 * z), 0.5 + 0.4 * np.sin(3 * x), 0.6 + 0.35 * np.cos(4 * z)], axis=1
    )
    count = len(x)
    return Splats(
        np.float32([*positions, (-0.9, -2.4, 1)]),
        np.log(np.float32([(0.07, 0.02, 0.07)] * count + [(0.3, 0.05, 0.3)])),
        np.float32([(1, 0, 0, 0)] * (count + 1)),
        np.float32([3] * count + [-0.5]),
        np.float32((np.array([*colors, (0.9, 0.2, 0.9)])[:, None] - 0.5) / SH_DC),
    )


def run(folder, gpu, shadings):
    write_ply(folder / "wall.ply", wall())
    job = {"ply": str(folder / "wall.ply"), "cubes": CUBES, "shadings": shadings}
    return run_in_window(
        Path(__file__).with_name("viewer.py"), folder, job, size=(640, 480), gpu=gpu, seconds=400
    )
