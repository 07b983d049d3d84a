"""Numbers as bytes that index a table of at most 256 values."""

import numpy as np

from .values import Bytes, Floats

SIZE = 256
SAMPLES = 16384
REACH = 64.0  # no log scale or SH coefficient that can be drawn is beyond it
FINEST_STEP = 2**-12


def few_values(numbers: Floats) -> Floats | None:
    """The distinct ones, if a codebook can hold them all."""
    if len(np.unique(numbers[:: len(numbers) // SAMPLES + 1])) > SIZE:
        return None
    distinct = np.unique(numbers)
    return distinct if len(distinct) <= SIZE else None


def codebook(numbers: Floats, finest_step: float) -> tuple[Floats, Bytes]:
    """Even steps, which an entropy coder does best with. Those that no number falls on take no entry."""
    if (book := few_values(numbers)) is not None:
        return book, book.searchsorted(numbers).astype(np.uint8)
    fine = np.rint((numbers.clip(-REACH, REACH) + REACH) / FINEST_STEP).astype(np.int32)
    occupied = np.zeros(int(2 * REACH / FINEST_STEP) + 1, bool)
    occupied[fine] = True
    present = np.flatnonzero(occupied)
    step = max(finest_step, FINEST_STEP)
    while True:
        multiples, levels = np.unique(np.rint((present * FINEST_STEP - REACH) / step), return_inverse=True)
        if len(multiples) <= SIZE:
            break
        step *= 1.05
    level_of = np.zeros(len(occupied), np.uint8)
    level_of[present] = levels
    return (multiples * step).astype(np.float32), level_of.take(fine)
