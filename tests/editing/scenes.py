"""Splats whose every part is known."""

import numpy as np

from blender_gs.core.splats import SH_DC, Splats


def shapes(positions, scales, opacity=0.9, color=(0.5, 0.5, 0.5), rotation=(1, 0, 0, 0)):
    positions = np.array(positions, np.float32).reshape(-1, 3)

    def each(value, *shape):
        return np.broadcast_to(np.asarray(value, np.float32), (len(positions), *shape)).copy()

    sh = (each(color, 3)[:, None] - 0.5) / np.float32(SH_DC)
    logits = each(np.log(np.divide(opacity, np.subtract(1, opacity))))
    return Splats(positions, np.log(each(scales, 3)), each(rotation, 4), logits, sh)


def wall(z, side=30, reach=1.5, seed=0):
    """Opaque and speckled, across the Z axis."""
    x, y = np.meshgrid(*[np.linspace(-reach, reach, side)] * 2)
    random, spacing = np.random.default_rng(seed), 2 * reach / (side - 1)
    points = np.column_stack([x.flat, y.flat, z + random.normal(0, 1e-4, side**2)])
    return shapes(points, (0.8 * spacing, 0.8 * spacing, 0.002), 0.95, random.uniform(0, 1, (side**2, 3)))


def globe(count, radius=1.0, seed=0):
    """A closed, speckled shell."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 3))
    points *= radius / np.linalg.norm(points, axis=1, keepdims=True)
    return shapes(points, 2.5 * radius / np.sqrt(count), 0.95, random.uniform(0, 1, (count, 3)))
