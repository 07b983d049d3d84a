"""Splats from a file, made ready for a capture."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import sample
from ...core.splats import Splats

SAMPLES = 1000


def aligned(splats: Splats, origin: NDArray[np.float64]) -> Splats:
    """Returns the same splats, with positions relative to a capture's `origin`."""
    if (splats.origin == origin).all() or not len(splats):
        return splats
    centre = np.median(sample(splats.positions, SAMPLES), axis=0)
    # Most formats drop the origin. It is at least a hundred scene sizes away, so its loss is easy to detect.
    if not splats.origin.any() and np.linalg.norm(centre) < np.linalg.norm(centre - origin):
        return replace(splats, origin=origin)
    positions = (splats.positions + (splats.origin - origin)).astype(np.float32)
    return replace(splats, positions=positions, origin=origin)
