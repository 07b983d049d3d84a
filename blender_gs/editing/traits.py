"""The measures of single splats that a selection can go by."""

import numpy as np
from numpy.typing import NDArray

from ..core.reshape import mapped_shapes
from ..core.splats import Splats
from ..formats.values import base_colors

type Floats = NDArray[np.floating]


def sizes(splats: Splats, to_world: Floats) -> Floats:
    """Returns each splat's length in world units, as two standard deviations along its longest axis."""
    return np.asarray(2 * np.maximum.reduce(_scales(splats, to_world)))


def elongations(splats: Splats, to_world: Floats) -> Floats:
    """The longest axis over the second longest: large for a needle, and 1 for a disc or a ball."""
    x, y, z = _scales(splats, to_world)
    longer, shorter = np.maximum(x, y), np.minimum(x, y)
    longest, other = np.maximum(longer, z), np.minimum(longer, z)
    middle = np.maximum(shorter, other)
    with np.errstate(all="ignore"):
        return np.asarray(longest / middle)


def color_distances(splats: Splats, srgb: tuple[float, float, float]) -> Floats:
    """Returns the distance of each splat's base colour from `srgb`, where black to white is 1."""
    differences = base_colors(splats).clip(0, 1) - np.array(srgb, np.float32)
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", differences, differences) / 3))


def _scales(splats: Splats, to_world: Floats) -> list[Floats]:
    with np.errstate(over="ignore"):
        return list(mapped_shapes(to_world[:3, :3], np.exp(splats.log_scales), splats.rotations)[0].T)
