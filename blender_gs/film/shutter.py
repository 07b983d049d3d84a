"""Motion blur: the times at which to sample the open shutter, and the instances to draw at each."""

from collections.abc import Sequence

import numpy as np

from ..raster.renderer import Instance

type ByOwner = dict[int, list[Instance]]  # by the session_uid of the object that put them there


def shutter_times(openness: Sequence[float], count: int) -> list[float]:
    """Returns rising times from 0 to 1 that each stand for an equal share of the light.

    `openness` is the shutter curve, sampled at equal steps.
    """
    light = np.maximum(openness, 0) + 1e-9  # a curve that never opens counts as one that stays open
    passed = np.concatenate([[0], np.cumsum(light)]) / light.sum()
    times: list[float] = np.interp(
        (np.arange(count) + 0.5) / count, passed, np.linspace(0, 1, len(passed))
    ).tolist()
    return times


def held(at_frame: ByOwner, now: ByOwner) -> list[Instance]:
    """Returns the frame's objects, posed as they are `now`. Switching an object must not become a dissolve.

    As in Cycles, an object keeps the frame's visibility, and the frame's splats if their number differs.
    """
    instances = []
    for owner, own in at_frame.items():
        moved = now.get(owner, own)
        if len(moved) == len(own):
            moved = [
                new if new.model.count == old.model.count else Instance(old.model, new.object_to_world)
                for old, new in zip(own, moved, strict=True)
            ]
        instances += moved
    return instances
