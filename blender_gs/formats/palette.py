"""How SOG quantizes: a codebook of 256 numbers for each kind of value, and a palette for the higher SH.

The palette is found by weighted k-means in two levels. A splat meets about 256 coarse centres and then 256
fine ones, where plain k-means would try it on all 65,536. The products run on BLAS's own threads, which more
threads of ours would only fight with.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..core.splats import Splats, sigmoid
from .pieces import in_pieces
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
BLOCK = 1024  # rows whose distances stay in the processor's cache


def few_values(numbers: Floats) -> Floats | None:
    """The distinct ones, if a codebook can hold them all."""
    if len(np.unique(numbers[:: len(numbers) // SAMPLES + 1])) > CODEBOOK_SIZE:
        return None
    distinct = np.unique(numbers)
    return distinct if len(distinct) <= CODEBOOK_SIZE else None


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
        if len(multiples) <= CODEBOOK_SIZE:
            break
        step *= 1.05
    level_of = np.zeros(len(occupied), np.uint8)
    level_of[present] = levels
    return (multiples * step).astype(np.float32), level_of.take(fine)


def palette_size(count: int) -> int:
    return min(count, max(count // SPLATS_PER_ENTRY, LEAST_ENTRIES), MOST_ENTRIES)


def palette(splats: Splats) -> tuple[Floats, Labels, float]:
    """The entries, each splat's label, and the weighted RMS error of a coefficient."""
    rows, size = splats.sh.reshape(len(splats), -1)[:, 3:], palette_size(len(splats))
    if len(rows) == size:
        return rows, np.arange(len(rows)), 0.0
    if few_values(rows[:, 0]) is not None:  # as when they come from a palette
        _, firsts, labels = np.unique(_hashes(rows), return_index=True, return_inverse=True)
        if len(firsts) <= MOST_ENTRIES:
            return rows[firsts], labels, 0.0
    weights, random = _weights(splats), np.random.default_rng(0)
    sample = rows[_drawn(weights, SAMPLES_PER_CENTRE * math.isqrt(size), random)].clip(-REACH, REACH)
    starts = random.permutation(sample)[: math.isqrt(size)]
    centres, _ = _k_means(sample, np.ones(len(sample), np.float32), starts, COARSE_ROUNDS)
    coarse = _nearest(rows, centres)
    groups = np.split(coarse.astype(np.uint16).argsort(kind="stable"), np.bincount(coarse).cumsum()[:-1])
    groups = [members for members in groups if len(members)]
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
    return np.concatenate(entries), labels, math.sqrt(squares / shares.sum() / rows.shape[1])


def _weights(splats: Splats) -> Floats:
    """How much each splat shows, damped: a few huge ones must not take the whole palette."""
    x, y, z = splats.log_scales.clip(FLAT, -FLAT).T
    log_areas = np.maximum(np.maximum(x + y, y + z), x + z)
    weights: Floats = np.sqrt(sigmoid(splats.opacity_logits) + 1e-3) * np.exp(log_areas / 4)
    return weights


def _drawn(weights: Floats, count: int, random: np.random.Generator) -> Labels:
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


def _hashes(rows: Floats) -> NDArray[np.uint64]:
    factors = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64) | np.uint64(1)
    return np.concatenate(list(in_pieces(len(rows), lambda part: rows[part].view(np.uint32) @ factors)))
