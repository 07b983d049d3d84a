"""Which pictures to match: about seven others for each, so that the time grows linearly with their number."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from ...core.files import replacing
from ...core.progress import Observer
from ..capture import sample
from . import gps
from .descriptors import Codebook, Matches, nearest
from .features import Features
from .graphs import components
from .parallel import in_parallel
from .shot import Shot
from .sift import Floats
from .workspace import Workspace

type Pair = tuple[int, int]  # two shots, the earlier first

ALL_PAIRS_UP_TO = 14  # shots
NEIGHBOURS = 3  # on each side in the order of taking
LOOKALIKES, MORE_LOOKALIKES = 4, 16  # for each shot, and for one that has found too few partners
SHUFFLED_LOOKALIKES = 12  # for a shot whose neighbours are no help
FIRM = 50  # A pair is "firm" if it has this many clear matches.
CANDIDATES = 256  # the most alike shots that are remembered for each
# Clear matches for a pair to be verified, to count as good, and to try a wider gap.
FEW, GOOD, PLENTY = 4, 25, 250


def match(
    shots: Sequence[Shot], features: Features, space: Workspace, observer: Observer
) -> dict[Pair, Matches]:
    file = space.file("matches.npz")
    if not file.exists():
        found = match_all(len(shots), features, gps.nearby(shots), observer)
        heads = [(*pair, each.clear, len(each.rows)) for pair, each in found.items()]
        rows = np.vstack([np.empty((0, 2), np.uint16), *(each.rows for each in found.values())])
        with replacing(file) as stream:
            np.savez(stream, heads=np.array(heads, int).reshape(-1, 4), rows=rows)
    with np.load(file) as stored:
        heads, parts = stored["heads"].tolist(), np.split(stored["rows"], stored["heads"][:, 3].cumsum())
    return {(head[0], head[1]): Matches(part, head[2]) for head, part in zip(heads, parts, strict=False)}


def match_all(
    count: int, features: Features, nearby: Iterable[Pair], observer: Observer
) -> dict[Pair, Matches]:
    """Matches pairs of pictures in rounds, each of which chooses its pairs by what the earlier ones found."""
    codebook = Codebook([features.descriptors(index)[::8] for index in sample(range(count), 60)])
    short = lru_cache(128)(lambda index: codebook.shortened(features.descriptors(index)))
    found: dict[Pair, Matches] = {}

    def compare(what: str, pairs: Iterable[Pair]) -> None:
        new = sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]} - found.keys())
        if new:
            results = in_parallel(lambda pair: nearest(*map(short, pair)), new, what, observer)
            found.update(zip(new, results, strict=True))

    def strengthen() -> None:
        if weak := _weakly_held(count, found):
            features.look_closer(sorted(weak), observer)
            short.cache_clear()
            again = list(_best_pairs(weak, found))
            for pair in [pair for pair in found if weak.intersection(pair)]:
                del found[pair]
            compare("Matching finer features", again)

    if count <= ALL_PAIRS_UP_TO:
        compare("Matching photos", combinations(range(count), 2))
        strengthen()
    else:
        gaps = range(1, NEIGHBOURS + 1)
        compare("Matching photos", ((index, index + gap) for gap in gaps for index in range(count - gap)))
        # Close frames say little about depth, so gaps are doubled while the matches hold out.
        for gap in NEIGHBOURS * 2 ** np.arange(1, 6):
            halves = ((index, index + int(gap) // 2) for index in range(0, count - gap, gap // NEIGHBOURS))
            rich = [half[0] for half in halves if half in found and found[half].clear > PLENTY]
            compare("Matching photos further apart", [(index, index + int(gap)) for index in rich])
        signatures = in_parallel(
            lambda index: codebook.signature(short(index)), range(count), "Looking for overlaps", observer
        )
        alike = _most_alike(np.array(signatures))
        ends = product(range(2), range(count - 2, count))  # a walk often ends where it began
        compare("Matching overlaps", [*_lookalikes(alike, found), *nearby, *ends])
        compare("Matching lone photos", _for_the_lonely(alike, found))
        compare("Matching separate groups", _between_groups(alike, found))
        strengthen()
    return {pair: matches for pair, matches in sorted(found.items()) if matches.clear >= FEW}


def mark_shuffled(shots: Sequence[Shot], matches: Mapping[Pair, Matches]) -> list[Shot]:
    """Marks the photos whose file names are not in the order of taking, so that this order is not trusted."""
    is_shuffled = _shuffled(len(shots), matches).tolist()
    return [
        replace(shot, is_shuffled=shuffled and not shot.is_frame)
        for shot, shuffled in zip(shots, is_shuffled, strict=True)
    ]


def _shuffled(count: int, found: Mapping[Pair, Matches]) -> NDArray[np.bool_]:
    """Marks the pictures in whose neighbourhood most do not match the next one."""
    follows = [
        (index, index + 1) in found and found[index, index + 1].clear >= GOOD for index in range(count - 1)
    ]
    return np.array([np.mean(follows[max(index - 10, 0) : index + 10]) < 0.5 for index in range(count)])


def _most_alike(signatures: Floats) -> NDArray[np.intp]:
    """For each shot, the others from the most alike down."""
    signatures -= signatures.mean(axis=0)
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True) + 1e-9
    blocks = np.array_split(signatures, len(signatures) // 256 + 1)  # all at once would take much memory
    return np.vstack([np.argsort(-block @ signatures.T)[:, 1 : CANDIDATES + 1].copy() for block in blocks])


def _lookalikes(alike: NDArray[np.intp], found: dict[Pair, Matches]) -> Iterator[Pair]:
    """Yields similar-looking pairs, which close loops and join clips.

    A picture's partners are spaced apart, so that every lap gets one.
    """
    reach = np.full(len(alike), NEIGHBOURS)
    for first, second in found:
        reach[first : second + 1] = reach[first : second + 1].clip(second - first)
    is_shuffled = _shuffled(len(alike), found)
    for index, others in enumerate(alike):
        if is_shuffled[index]:
            yield from product([index], others[:SHUFFLED_LOOKALIKES].tolist())
            continue
        others = others[np.abs(others - index) > reach[index]]
        for _ in range(LOOKALIKES):
            if len(others):
                yield index, int(others[0])
                others = others[np.abs(others - others[0]) > reach[others[0]] // 2]


def _weakly_held(count: int, found: dict[Pair, Matches]) -> set[int]:
    """The shots with few firm partners, and those in a sequence that no firm pair reaches over.

    Only what three shots see carries the scale along a path.
    """
    firm = np.array([pair for pair, matches in found.items() if matches.clear >= FIRM], int).reshape(-1, 2)
    is_weak = np.bincount(firm.ravel(), minlength=count) < 2
    for index in np.flatnonzero(~_shuffled(count, found)[1:-1]).tolist():
        if (
            found[index, index + 2].clear < FIRM
            and min(found[i, i + 1].clear for i in (index, index + 1)) < PLENTY
        ):
            is_weak[index : index + 3] = True
    return set(np.flatnonzero(is_weak).tolist())


def _best_pairs(shots: set[int], found: dict[Pair, Matches]) -> Iterator[Pair]:
    """Of these shots' pairs, those worth matching anew: each one's nearest neighbours and its best few."""
    taken = Counter[int]()
    for pair in sorted(found, key=lambda pair: -found[pair].clear):
        own = shots.intersection(pair)
        if own and pair[1] - pair[0] < NEIGHBOURS:
            yield pair
        elif own and found[pair].clear >= FEW and min(taken[index] for index in own) < 5:
            taken.update(own)
            yield pair


def _partners(found: dict[Pair, Matches]) -> NDArray[np.intp]:
    return np.array([pair for pair, matches in found.items() if matches.clear >= GOOD], int).reshape(-1, 2)


def _for_the_lonely(alike: NDArray[np.intp], found: dict[Pair, Matches]) -> Iterator[Pair]:
    for index in np.flatnonzero(np.bincount(_partners(found).ravel(), minlength=len(alike)) < 4).tolist():
        around = range(max(index - 2 * NEIGHBOURS, 0), min(index + 2 * NEIGHBOURS + 1, len(alike)))
        yield from product([index], [*alike[index, :MORE_LOOKALIKES].tolist(), *around])


def _between_groups(alike: NDArray[np.intp], found: dict[Pair, Matches]) -> Iterator[Pair]:
    groups = components(len(alike), _partners(found))
    for index in np.flatnonzero(groups != np.bincount(groups).argmax()).tolist():
        yield from product([index], alike[index][groups[alike[index]] != groups[index]][:3].tolist())
