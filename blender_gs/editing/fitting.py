"""Recovering a transform from the points that it moved."""

import numpy as np
from numpy.typing import NDArray

PROBES = 256
ROUNDING = 4e-6  # the float32 error that is allowed, as a share of the largest coordinate


def linear_part(
    before: NDArray[np.floating], after: NDArray[np.floating], deformation: float = 0
) -> NDArray[np.float64] | None:
    """Returns the linear part of the simplest affine map from `before` to `after`.

    It is None if the map is a pure translation, or if no map fits. An inexact map is accepted if its median
    error is under `deformation` times the points' spread.
    """
    step = len(before) // PROBES + 1
    probes = before[::step], after[::step]
    pairs = np.array(probes, np.float64)
    pairs = pairs[:, np.isfinite(pairs).all(axis=(0, 2))]
    if not pairs.size:
        return None
    old, new = pairs - pairs.mean(axis=1, keepdims=True)

    def fits(linear: NDArray[np.float64]) -> bool:
        size = np.abs(pairs[0]).max() * np.linalg.norm(linear, 2) + np.abs(pairs[1]).max()
        return bool(np.abs(old @ linear.T - new).max() <= ROUNDING * size)

    def is_near(linear: NDArray[np.float64]) -> bool:
        misses = old @ linear.T - new
        miss = np.median(np.linalg.norm(misses - np.median(misses, axis=0), axis=1))
        return bool(miss < deformation * np.median(np.linalg.norm(old @ linear.T, axis=1)))

    if fits(np.eye(3)) or not old.any():
        return None
    # Points on a line or in a plane do not determine the map, so the smallest rotation that fits is tried
    # first (Umeyama 1991).
    spread = new.T @ old
    left, _, right = np.linalg.svd(spread + 1e-6 * np.abs(spread).max() * np.eye(3))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    similarity = left @ right * np.linalg.norm(new) / np.linalg.norm(old)
    general = similarity + np.linalg.lstsq(old, new - old @ similarity.T, rcond=1e-5)[0].T
    exact = next(filter(fits, (similarity, general)), None)
    if exact is not None or is_near(np.eye(3)):
        return exact
    return next(filter(is_near, (similarity, general)), None)
