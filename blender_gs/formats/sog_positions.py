"""How finely a SOG places splats.

It has 65,536 places along each axis, which lie further apart the further they are from zero. That can be too
coarse for a wide scene's small splats.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.splats import Splats
from .pieces import SplatSource, bounds, sampled
from .refusals import Note
from .values import Floats

LEVELS = 65535
SAMPLES = 4096
FINE_STEP = 0.01  # in units. Only a wide scene has coarser positions, however tiny its splats are.
MOVED, BLURRED = 2, 4  # the steps, in a splat's size, from which it counts as that
MOST_MOVED = 0.1  # the share of the splats that passes unseen
MOST_HALVINGS, FEWEST_SPLATS = 6, 1024


def warped(positions: Floats) -> NDArray[np.float64]:
    return np.asarray(np.copysign(np.log1p(np.abs(positions), dtype=np.float64), positions))


def check_positions(source: SplatSource, note: Note) -> None:
    """Refuses a scene that one SOG would blur, and notes rounding that shows in some splats."""
    steps, sizes = _steps_and_sizes(source)
    advice = "A streamed SOG (lod-meta.json) or a compressed PLY keeps their places better."
    if np.mean(steps.max(axis=1) > np.maximum(BLURRED * sizes, FINE_STEP)) > 0.5:
        raise UserError(f"The scene is too wide for one SOG, which would blur most of its splats. {advice}")
    if (share := np.mean(steps.max(axis=1) > MOVED * sizes)) > MOST_MOVED:
        note(f"The scene is too wide for one SOG: {share:.0%} of its splats move by their own size. {advice}")


def narrow_parts(splats: Splats, halvings: int = MOST_HALVINGS) -> Iterator[Splats]:
    """Halves the splats across their coarsest axis until a SOG can place each part's."""
    steps, sizes = _steps_and_sizes(splats)
    is_moved = steps > np.maximum(MOVED * sizes, FINE_STEP)[:, None]
    if not halvings or len(splats) < 2 * FEWEST_SPLATS or is_moved.any(axis=1).mean() <= MOST_MOVED:
        yield splats
        return
    order = splats.positions[:, is_moved.sum(axis=0).argmax()].argsort(kind="stable")
    for half in np.array_split(order, 2):
        yield from narrow_parts(splats.take(half), halvings - 1)


def _steps_and_sizes(source: SplatSource) -> tuple[NDArray[np.float64], Floats]:
    """For a sample of the splats: the distance between places along each axis, and their longest axis."""
    sample = sampled(source, SAMPLES)
    steps = np.ptp(warped(bounds(source)), axis=0) / LEVELS * (1 + np.abs(sample.positions))
    return steps, np.exp(sample.log_scales.max(axis=1).clip(max=40))
