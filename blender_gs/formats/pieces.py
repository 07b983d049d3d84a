"""Working on splats a piece at a time: pieces stay in the processor's cache, and spread over all cores.

Writers also get their splats in pieces, from a `SplatSource`, so an export never holds a second copy of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import ARRAYS
from ..core.splats import Splats, joined
from ..core.threads import map_ahead

PIECE = 8192


@dataclass(frozen=True)
class LazySplats:
    """Splats that are made when a slice of them is asked for. Any thread may ask."""

    count: int
    take: Callable[[slice], Splats]  # the slice has a start and a stop, and is not empty unless `count` is 0

    def __len__(self) -> int:
        return self.count


type SplatSource = Splats | LazySplats


def in_pieces[Result](count: int, work: Callable[[slice], Result], size: int = PIECE) -> Iterator[Result]:
    def quietly(start: int) -> Result:
        with np.errstate(all="ignore"):  # Files hold NaN and overflows. Such splats are dropped later.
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


def first_of(source: SplatSource) -> Splats:
    """Returns the first splat, which tells the SH degree and the metadata of them all."""
    return source.take(slice(0, min(1, len(source))))


def mapped(source: SplatSource, change: Callable[[Splats], Splats]) -> LazySplats:
    """`change` is applied to each piece, and must keep its number of splats."""
    return LazySplats(len(source), lambda part: change(source.take(part)))


def selected(source: SplatSource, indices: NDArray[np.intp]) -> LazySplats:
    """The splats that these rising indices name."""

    def take(part: slice) -> Splats:
        wanted = indices[part]
        if not len(wanted):
            return first_of(source).take(slice(0))
        # The indices may lie far apart, so each piece of the source is visited on its own.
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted // PIECE)) + 1)
        return joined([source.take(slice(run[0], run[-1] + 1)).take(run - run[0]) for run in runs])

    return LazySplats(len(indices), take)


def sky_of(source: SplatSource) -> NDArray[np.bool_]:
    if isinstance(source, Splats):
        return source.is_sky
    if first_of(source).sky is None or not len(source):
        return np.zeros(len(source), bool)
    return np.concatenate(list(in_pieces(len(source), lambda part: source.take(part).is_sky, 4 * PIECE)))


def with_sky_last(source: SplatSource) -> SplatSource:
    """Moves the sky's splats to the end, so that a count in a file's comments can identify them."""
    is_sky = sky_of(source)
    if (is_sky[:-1] <= is_sky[1:]).all():
        return source
    scene, sky = (selected(source, np.flatnonzero(mask)) for mask in (~is_sky, is_sky))

    def take(part: slice) -> Splats:
        beyond = slice(max(part.start - len(scene), 0), max(part.stop - len(scene), 0))
        return joined([scene.take(part), sky.take(beyond)])

    return LazySplats(len(source), take)


def gathered(source: SplatSource) -> Splats:
    """All the splats at once."""
    if isinstance(source, Splats):
        return source

    def copy(target: Splats, part: slice) -> None:
        piece = source.take(part)
        for name in ARRAYS:
            getattr(target, name)[:] = getattr(piece, name)
        sky[part] = piece.is_sky

    first, sky = first_of(source), np.empty(len(source), bool)
    whole = decoded(len(source), first.sh.shape[1], copy)
    arrays: dict[str, Any] = {name: getattr(whole, name) for name in ARRAYS}
    return replace(first, sky=sky if sky.any() else None, **arrays)


def sampled(source: SplatSource, most: int) -> Splats:
    """At most this many splats, at even steps."""
    step = -(-len(source) // most)
    return gathered(source if step <= 1 else selected(source, np.arange(0, len(source), step)))


def without_higher_sh(source: SplatSource) -> Splats:
    """Returns all the splats with only their base colours, in a quarter of the memory, for a writer that
    sorts them.
    """
    return gathered(mapped(source, lambda piece: replace(piece, sh=piece.sh[:, :1])))


def bounds(source: SplatSource) -> NDArray[np.float32]:
    """The lowest and the highest position along each axis, of shape (2, 3)."""

    def ends(part: slice) -> NDArray[np.float32]:
        planes = np.ascontiguousarray(source.take(part).positions.T)
        return np.array([planes.min(axis=1), planes.max(axis=1)])

    found = np.concatenate(list(in_pieces(len(source), ends, 4 * PIECE)))
    return np.array([found.min(axis=0), found.max(axis=0)])
