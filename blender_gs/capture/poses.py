"""What a set of camera poses says about its scene. Needs numpy alone.

Poses are (n, 4, 4) matrices from a Blender camera to the world: X right, Y up, looking along -Z.
"""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def positions(poses: Array) -> Array:
    return poses[:, :3, 3]


def forwards(poses: Array) -> Array:
    return -poses[:, :3, 2]


def meeting_point(eyes: Array, axes: Array) -> Array:
    """The point nearest to the lines through `eyes` along `axes`. Parallel ones meet level with the eyes."""
    across, middle = np.eye(3) - axes[:, :, None] * axes[:, None, :], eyes.mean(axis=0)
    offset = np.linalg.lstsq(across.sum(axis=0), np.einsum("nij,nj->i", across, eyes - middle), rcond=1e-3)[0]
    return np.asarray(middle + offset)


def focus(poses: Array, depth: float) -> Array:
    """Where the cameras' axes meet, or if they do not, the middle of what lies `depth` ahead."""
    eyes, axes = positions(poses), forwards(poses)
    ahead: Array = (eyes + depth * axes).mean(axis=0)
    if np.linalg.eigvalsh(axes.T @ axes / len(axes))[-1] > 0.98:  # they are nearly parallel
        return ahead
    meeting = meeting_point(eyes, axes)
    return meeting if np.median(np.sum((meeting - eyes) * axes, axis=1)) > 0 else ahead
