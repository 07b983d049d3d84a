"""Which splats share a chunk of a compressed PLY.

A chunk's positions are rounded within its bounding box, so one far splat would scatter the other 255. Splats
are therefore sorted into shells round the scene's middle, and a chunk is closed early, with filler, before it
would reach across a whole shell.
"""

import numpy as np
from numpy.typing import NDArray

from ..core.splats import Splats
from .ordering import spatial_order
from .values import Floats

CHUNK = 256
X_LEVELS = 2**11 - 1
SHELL_RATIO = 4  # of a shell's outer radius to its inner one
CORE = 8  # the radius of the innermost shell, in the splats' median distance from their middle
SAMPLES = 4096


def chunk_rows(splats: Splats) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Returns each row's splat, with the sky's last, and which rows are filler.

    Filler repeats the splat before it, so that it does not widen the chunk's bounds.
    """
    packed = _packed_count(splats.positions)
    order = np.arange(packed, len(splats)) if packed else spatial_order(splats.positions)
    shells = _shells(splats.positions)[order]
    groups = shells + splats.is_sky[order] * np.uint8(128)
    parts, fillers, count = [np.arange(packed)], list[range](), packed
    in_open_chunk: list[int] = []
    for group in np.flatnonzero(np.bincount(groups)).tolist():
        shell, room = group % 128, -count % CHUNK
        if room and any(abs(shell - other) > 1 for other in in_open_chunk):
            parts.append(np.full(room, parts[-1][-1]))
            fillers.append(range(count, count + room))
            count, room = count + room, 0
        parts.append(order[groups == group])
        count += len(parts[-1])
        in_open_chunk = [*in_open_chunk, shell] if len(parts[-1]) < room else [shell]
    is_filler = np.zeros(count, bool)
    for rows in fillers:
        is_filler[rows] = True
    return np.concatenate(parts), is_filler


def _shells(positions: Floats) -> NDArray[np.uint8]:
    sample = positions[:: len(positions) // SAMPLES + 1]
    middle = np.median(sample, axis=0)
    if not (core := CORE * float(np.median(np.abs(sample - middle).max(axis=1)))):
        return np.zeros(len(positions), np.uint8)
    with np.errstate(over="ignore"):
        distances = np.maximum.reduce([np.abs(positions[:, axis] - middle[axis]) for axis in range(3)]) / core
    shells, outer = np.zeros(len(positions), np.uint8), np.flatnonzero(distances > 1)
    shells[outer] = np.ceil(np.log(distances[outer]) / np.log(SHELL_RATIO)).clip(max=127)
    return shells


def _packed_count(positions: Floats) -> int:
    """Counts the leading splats whose positions were already rounded in whole chunks of this order.

    Sorting them anew would round them a second time.
    """

    def misfits(xs: Floats) -> NDArray[np.float64]:
        """How far each chunk's values lie from its levels. Values that were never rounded give 0.25."""
        offsets = xs - xs.min(axis=1, keepdims=True).astype(np.float64)
        levels = offsets / offsets.max(axis=1, keepdims=True).clip(1e-30) * X_LEVELS
        return np.asarray(np.abs(levels - np.rint(levels)).mean(axis=1))

    xs = positions[: len(positions) // CHUNK * CHUNK, 0].reshape(-1, CHUNK)
    sample = xs[:: len(xs) // 64 + 1]
    if not len(xs) or not np.ptp(sample, axis=1).all() or misfits(sample).mean() >= 0.1:
        return 0
    return CHUNK * int(np.logical_and.accumulate(misfits(xs) < 0.18).sum())
