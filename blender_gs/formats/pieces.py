"""Work on splats in pieces that stay in the processor's cache, on all cores."""

from collections.abc import Callable, Iterator

import numpy as np

from ..core.splats import Splats
from ..core.threads import map_ahead

PIECE = 8192


def in_pieces[Result](count: int, work: Callable[[slice], Result], size: int = PIECE) -> Iterator[Result]:
    def quietly(start: int) -> Result:
        with np.errstate(all="ignore"):  # files hold NaN and overflows, which screening deals with
            return work(slice(start, min(start + size, count)))

    return map_ahead(quietly, range(0, count, size))


def decoded(count: int, coefficient_count: int, decode: Callable[[Splats, slice], None]) -> Splats:
    """New splats. `decode` fills the arrays of the piece that it is given."""
    positions, log_scales, rotations, opacity_logits, sh = (
        np.empty((count, *shape), np.float32) for shape in ((3,), (3,), (4,), (), (coefficient_count, 3))
    )
    splats = Splats(positions, log_scales, rotations, opacity_logits, sh)
    list(in_pieces(count, lambda part: decode(splats.take(part), part)))
    return splats
