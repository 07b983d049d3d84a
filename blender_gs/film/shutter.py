"""Motion blur: when to look while the shutter is open."""

from collections.abc import Sequence

import numpy as np


def shutter_times(openness: Sequence[float], count: int) -> list[float]:
    """Rising times from 0 to 1 that each stand for the same light. `openness` is for equal slices of it."""
    light = np.maximum(openness, 0) + 1e-9  # a curve that never opens counts as one that stays open
    passed = np.concatenate([[0], np.cumsum(light)]) / light.sum()
    times: list[float] = np.interp(
        (np.arange(count) + 0.5) / count, passed, np.linspace(0, 1, len(passed))
    ).tolist()
    return times
