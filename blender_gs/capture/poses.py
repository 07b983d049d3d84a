"""What a set of camera poses says about its scene. Needs numpy alone.

Poses are (n, 4, 4) matrices from a Blender camera to the world: X right, Y up, looking along -Z.
"""

import math

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

# A route takes a stop at least this often, in radians of turning, and has at least this many.
TURN_PER_STOP = math.radians(45)
MIN_STOPS = 6


def positions(poses: Array) -> Array:
    return poses[:, :3, 3]


def forwards(poses: Array) -> Array:
    return -poses[:, :3, 2]


def focus(poses: Array, depth: float) -> Array:
    """Where the cameras' axes meet, or if they do not, the middle of what lies `depth` ahead."""
    eyes, axes = positions(poses), forwards(poses)
    ahead: Array = (eyes + depth * axes).mean(axis=0)
    across = np.eye(3) - axes[:, :, None] * axes[:, None, :]
    if np.linalg.eigvalsh(across.mean(axis=0))[0] < 0.02:
        return ahead
    meeting: Array = np.linalg.solve(across.sum(axis=0), np.einsum("nij,nj->i", across, eyes))
    return meeting if np.median(np.sum((meeting - eyes) * axes, axis=1)) > 0 else ahead


def distances_along(points: Array) -> Array:
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def walking_order(poses: Array) -> Array:
    """The poses as given, unless they jump about: then each is followed by its nearest."""
    eyes = positions(poses)
    left = np.ones(len(poses), bool)
    # Starting from an outermost camera keeps an open row of them in one piece.
    order = [int(np.linalg.norm(eyes - eyes.mean(axis=0), axis=1).argmax())]
    for _ in poses[1:]:
        left[order[-1]] = False
        order.append(int(np.where(left, np.linalg.norm(eyes - eyes[order[-1]], axis=1), np.inf).argmin()))
    nearest_first = poses[order]
    jumps = distances_along(eyes)[-1] > 2.5 * distances_along(positions(nearest_first))[-1]
    return nearest_first if jumps else poses


def first_lap(poses: Array) -> Array:
    """The poses until the heading has turned once round. A capture often circles its subject many times."""
    axes = forwards(poses)
    headings = np.unwrap(np.arctan2(axes[:, 1], axes[:, 0]))
    past = np.abs(headings - headings[0]) > math.tau
    return poses[: past.argmax()] if past.any() else poses


def stops(poses: Array) -> Array:
    """Few enough of the poses to edit, and to leave out the photographer's sway; evenly spread."""
    axes, distances = forwards(poses), distances_along(positions(poses))
    count = max(MIN_STOPS, math.ceil(distances_along(axes)[-1] / TURN_PER_STOP) + 1)
    if count >= len(poses):
        return poses
    wanted = np.linspace(0, distances[-1], count)
    return poses[np.unique(np.abs(distances - wanted[:, None]).argmin(axis=1))]
