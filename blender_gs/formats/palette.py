"""How SOG quantizes: a codebook of 256 numbers for each kind of value, and a palette for the higher SH.

The palette is found by weighted k-means in two levels. A splat meets about 256 coarse centres and then 256
fine ones, where plain k-means would try it on all 65,536. The products run on BLAS's own threads, which more
threads of ours would only fight with.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.splats import Splats, sigmoid
from .pieces import SplatSource, gathered, in_pieces, sampled, selected
from .values import FLAT, Bytes, Floats

CODEBOOK_SIZE = 256
SAMPLES = 16384
REACH = 64.0  # no log scale or SH coefficient that can be drawn is beyond it
FINEST_STEP = 2**-12
type Labels = NDArray[np.intp]

MOST_ENTRIES = 2**16
LEAST_ENTRIES = 4096
SPLATS_PER_ENTRY = 16  # an entry takes the bytes of two splats
SAMPLES_PER_CENTRE = 64
COARSE_ROUNDS, FINE_ROUNDS = 6, 3
MOST_TRAINED = 2**21  # splats that the k-means sees. All others just take their nearest entry.
BLOCK = 1024  # rows whose distances stay in the processor's cache


def few_values(numbers: Floats) -> Floats | None:
    """Returns the distinct values if a codebook can hold them all, and otherwise None."""
    if len(np.unique(numbers[:: len(numbers) // SAMPLES + 1])) > CODEBOOK_SIZE:
        return None
    distinct = np.unique(numbers)
    return distinct if len(distinct) <= CODEBOOK_SIZE else None


def codebook(numbers: Floats, finest_step: float) -> tuple[Floats, Bytes]:
    """Quantizes numbers into a codebook and an index for each.

    The steps are uniform, which suits the entropy coder, and a step that no number falls on takes no entry.
    """
    levels = np.empty(numbers.shape, np.uint8)

    def fill(level_of: Callable[[Floats], NDArray[Any]]) -> Bytes:
        for start in range(0, len(numbers), SAMPLES):
            levels[start : start + SAMPLES] = level_of(numbers[start : start + SAMPLES])
        return levels

    def fine(some: Floats) -> NDArray[np.int32]:
        return np.asarray(np.rint((some.clip(-REACH, REACH) + REACH) / FINEST_STEP), np.int32)

    if (book := few_values(numbers)) is not None:
        return book, fill(book.searchsorted)
    occupied = np.zeros(int(2 * REACH / FINEST_STEP) + 1, bool)
    for start in range(0, len(numbers), SAMPLES):
        occupied[fine(numbers[start : start + SAMPLES])] = True
    present = np.flatnonzero(occupied)
    step = max(finest_step, FINEST_STEP)
    while True:
        multiples, entries = np.unique(np.rint((present * FINEST_STEP - REACH) / step), return_inverse=True)
        if len(multiples) <= CODEBOOK_SIZE:
            break
        step *= 1.05
    level_of = np.zeros(len(occupied), np.uint8)
    level_of[present] = entries
    return (multiples * step).astype(np.float32), fill(lambda some: level_of.take(fine(some)))


def palette_size(count: int) -> int:
    return min(count, max(count // SPLATS_PER_ENTRY, LEAST_ENTRIES), MOST_ENTRIES)


def palette(source: SplatSource) -> tuple[Floats, Labels, float]:
    """The entries, each splat's label, and the weighted RMS error of a coefficient."""
    splats = sampled(source, MOST_TRAINED)
    rows, size = _higher_sh(splats), palette_size(len(source))
    if len(rows) == size:
        return rows, np.arange(len(rows)), 0.0
    if few_values(rows[:, 0]) is not None:  # as when they come from a palette
        _, firsts, labels = np.unique(_hashes(source, rows.shape[1]), return_index=True, return_inverse=True)
        if len(firsts) <= MOST_ENTRIES:
            distinct = gathered(selected(source, rising := np.sort(firsts)))
            return _higher_sh(distinct)[rising.searchsorted(firsts)], labels, 0.0
    weights, random = _weights(splats), np.random.default_rng(0)
    sample = rows[_drawn(weights, SAMPLES_PER_CENTRE * math.isqrt(size), random)].clip(-REACH, REACH)
    starts = random.permutation(sample)[: math.isqrt(size)]
    coarse, _ = _k_means(sample, np.ones(len(sample), np.float32), starts, COARSE_ROUNDS)
    groups = _groups(rows, coarse)
    coarse, groups = coarse[[len(each) > 0 for each in groups]], [each for each in groups if len(each)]
    shares = np.array([weights[members].sum(dtype=np.float64) for members in groups])
    counts = 1 + (shares * ((size - len(groups)) / shares.sum())).astype(int)

    labels, entries, squares = np.empty(len(rows), np.intp), list[Floats](), 0.0
    for members, count in zip(groups, counts, strict=True):
        own, own_weights = rows[members].clip(-REACH, REACH), weights[members]
        # Weighted draws without replacement, after Efraimidis and Spirakis.
        starts = own[(random.exponential(size=len(own)) / own_weights).argsort()[:count]]
        centres, nearest = _k_means(own, own_weights, starts, FINE_ROUNDS)
        labels[members] = nearest + sum(map(len, entries))
        entries.append(centres)
        own -= centres[nearest]
        squares += float(np.einsum("ij,ij,i->", own, own, own_weights))
    if len(rows) < len(source):
        labels = _labels(source, coarse, entries)
    return np.concatenate(entries), labels, math.sqrt(squares / shares.sum() / rows.shape[1])


def _higher_sh(splats: Splats) -> Floats:
    return splats.sh.reshape(len(splats), -1)[:, 3:]


def _groups(rows: Floats, centres: Floats) -> list[Labels]:
    """For each centre, the rows that are nearest to it."""
    nearest = _nearest(rows, centres)
    ends = np.bincount(nearest, minlength=len(centres)).cumsum()
    return np.split(nearest.astype(np.uint16).argsort(kind="stable"), ends[:-1])


def _labels(source: SplatSource, coarse: Floats, entries: list[Floats]) -> Labels:
    """Each splat's nearest entry among those of its nearest coarse centre."""
    labels, firsts = np.empty(len(source), np.intp), np.cumsum([0, *map(len, entries)])
    for start in range(0, len(source), step := MOST_TRAINED // 8):
        indices = np.arange(start, min(start + step, len(source)))
        rows = _higher_sh(gathered(selected(source, indices)))
        for members, own, first in zip(_groups(rows, coarse), entries, firsts, strict=False):
            labels[indices[members]] = first + _nearest(rows[members], own)
    return labels


def _weights(splats: Splats) -> Floats:
    """Returns a weight for how visible each splat is, damped so that a few huge ones do not take the whole
    palette.
    """
    x, y, z = splats.log_scales.clip(FLAT, -FLAT).T
    log_areas = np.maximum(np.maximum(x + y, y + z), x + z)
    weights: Floats = np.sqrt(sigmoid(splats.opacity_logits) + 1e-3) * np.exp(log_areas / 4)
    return weights


def _drawn(weights: Floats, count: int, random: "np.random.Generator") -> Labels:
    totals = weights.cumsum(dtype=np.float64)
    return totals.searchsorted(np.sort(random.uniform(0, totals[-1], count)))


def _k_means(rows: Floats, weights: Floats, centres: Floats, rounds: int) -> tuple[Floats, Labels]:
    """Lloyd's rounds. A centre that no row is nearest to is left out."""
    weighted = rows * weights[:, None]
    for _ in range(rounds):
        nearest = _nearest(rows, centres)
        is_used = np.bincount(nearest) > 0
        labels = (is_used.cumsum() - 1).take(nearest)
        cells = (labels[:, None] * rows.shape[1] + np.arange(rows.shape[1])).ravel()
        sums = np.bincount(cells, weighted.ravel()).reshape(-1, rows.shape[1])
        centres = (sums / np.bincount(labels, weights)[:, None]).astype(np.float32)
    return centres, labels


def _nearest(rows: Floats, centres: Floats) -> Labels:
    # With a column of ones beside the rows, one product gives the distances but for a constant.
    factors = np.vstack([centres.T, -0.5 * np.einsum("ij,ij->i", centres, centres)])
    padded, nearest = np.ones((BLOCK, len(factors)), np.float32), np.empty(len(rows), np.intp)
    for start in range(0, len(rows), BLOCK):
        block = padded[: len(rows) - start]
        block[:, :-1] = rows[start : start + BLOCK].clip(-REACH, REACH)
        nearest[start : start + BLOCK] = (block @ factors).argmax(axis=1)
    return nearest


def _hashes(source: SplatSource, width: int) -> NDArray[np.uint64]:
    factors = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | np.uint64(1)
    pieces = in_pieces(len(source), lambda part: _higher_sh(source.take(part)).view(np.uint32) @ factors)
    return np.concatenate(list(pieces))
