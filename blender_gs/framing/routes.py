"""The way that a photographer walked. Poses are (n, 4, 4) matrices from a `Camera`'s axes to the world."""

import math

import numpy as np

from .subject import Array

# A route takes a stop at least this often, in radians of turning, and has at least this many.
TURN_PER_STOP = math.radians(45)
MIN_STOPS = 6
SWAY = 0.015  # of the photos: how many are averaged to take the photographer's sway out


def distances_along(points: Array) -> Array:
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def walking_order(poses: Array) -> Array:
    """The poses as given, unless they jump about: then each is followed by its nearest."""
    eyes = poses[:, :3, 3]
    left = np.ones(len(poses), bool)
    # Starting from an outermost camera keeps an open row of them in one piece.
    order = [int(np.linalg.norm(eyes - eyes.mean(axis=0), axis=1).argmax())]
    for _ in poses[1:]:
        left[order[-1]] = False
        order.append(int(np.where(left, np.linalg.norm(eyes - eyes[order[-1]], axis=1), np.inf).argmin()))
    nearest_first = poses[order]
    jumps = distances_along(eyes)[-1] > 2.5 * distances_along(nearest_first[:, :3, 3])[-1]
    return nearest_first if jumps else poses


def first_lap(poses: Array) -> Array:
    """The poses until the heading has turned once round. A capture often circles its subject many times."""
    axes = poses[:, :3, 2]
    headings = np.unwrap(np.arctan2(axes[:, 1], axes[:, 0]))
    past = np.abs(headings - headings[0]) > math.tau
    return poses[: past.argmax()] if past.any() else poses


def stops(poses: Array) -> Array:
    """Few enough of the poses to edit, and to leave out the photographer's sway; evenly spread."""
    axes, distances = poses[:, :3, 2], distances_along(poses[:, :3, 3])
    count = max(MIN_STOPS, math.ceil(distances_along(axes)[-1] / TURN_PER_STOP) + 1)
    if count >= len(poses):
        return poses
    wanted = np.linspace(0, distances[-1], count)
    offsets = distances - wanted[:, None]
    nearest: list[int] = abs(offsets).argmin(axis=1).tolist()
    return poses[sorted(set(nearest))]


def steadied(poses: Array) -> Array:
    """With their places and their forward axes smoothed."""
    result, width = poses.copy(), max(SWAY * len(poses), 0.7)
    result[:, :3, 2:] = smoothed(poses[:, :3, 2:], width)
    result[:, :3, 2] /= np.maximum(np.linalg.norm(result[:, :3, 2], axis=1, keepdims=True), 1e-9)
    return result


def smoothed(rows: Array, sigma: float) -> Array:
    """By a Gaussian along the first axis. The first and the last row stay as they are."""
    reach = math.ceil(3 * sigma)
    padded = np.pad(rows, [(reach, reach)] + [(0, 0)] * (rows.ndim - 1), "reflect", reflect_type="odd")
    weights = np.exp(-((np.arange(-reach, reach + 1) / sigma) ** 2) / 2)
    return np.asarray(
        np.lib.stride_tricks.sliding_window_view(padded, len(weights), axis=0) @ weights / weights.sum()
    )
