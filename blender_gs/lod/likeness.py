"""Merging splats into similar neighbours, which closes the gaps that deleting them would leave."""

import numpy as np
from numpy.typing import NDArray

from ..core.constants import ARRAYS
from ..core.moments import areas, covariances, merged_runs
from ..core.morton import morton_codes
from ..core.splats import SH_DC, Splats, sigmoid
from ..core.threads import map_ahead

type Floats = NDArray[np.float32]
type Indices = NDArray[np.intp]

# Neighbours are sought along Morton curves, each rotated at random so that its jumps separate different
# splats.
CURVES, REACH = 2, 4
CHUNK = 16384
THICKENING = 0.1  # of its area, added to a splat's variances: flat ones overlap in pictures, but not in space
COLOR_SIGMA = 0.15
LEAST_LIKENESS = 0.02
LONGEST_CHAIN = 3
UPPER = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])  # a covariance's six distinct entries


def halved(splats: Splats) -> Splats:
    """Reduces splats to about half, for views from anywhere. Faint ones with a similar neighbour go first."""
    for seed in range(2):  # in two rounds, so that two overlapping splats do not both go
        # Size counts for little, or the finest parts of the scene would lose the most.
        scores = sigmoid(splats.opacity_logits) * areas(splats.log_scales.clip(max=40)) ** 0.25
        partner, likeness = partners(splats, scores, seed)
        kept = highest(scores * (1.02 - likeness) ** 2, round(len(splats) * 0.5**0.5))
        splats = merged(splats, kept, heirs(partner, kept))
    return splats


def highest(values: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Returns the sorted indices of the `count` highest values."""
    return np.sort(np.argpartition(-values, min(count, len(values)) - 1)[:count])


def partners(splats: Splats, scores: NDArray[np.floating], seed: int = 0) -> tuple[Indices, Floats]:
    """Returns each splat's most similar neighbour of a higher score, or itself, and their similarity from 0
    to 1.
    """
    partner, likeness = np.arange(len(splats)), np.zeros(len(splats), np.float32)
    random = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        shapes = covariances(splats)[UPPER]
        shapes[:3] += THICKENING * areas(splats.log_scales)
        traits = np.vstack([splats.positions.T, splats.sh[:, 0].T * np.float32(SH_DC), shapes]).T.copy()
        is_broken = ~np.isfinite(traits.sum(axis=1) + splats.opacity_logits + splats.sh.sum(axis=(1, 2)))
    traits[is_broken], positions = np.nan, np.where(is_broken[:, None], 0, splats.positions)

    def match(run: Indices) -> tuple[Indices, Indices, Floats]:
        own, ranks = traits[run].T.copy(), scores[run]
        others, best = run.copy(), np.full(len(run), LEAST_LIKENESS, np.float32)
        for gap in range(1, min(REACH + 1, len(run))):
            first, second = slice(-gap), slice(gap, None)
            alike = _likeness(own[:, first], own[:, second])
            for one, other in ((first, second), (second, first)):
                is_better = (alike > best[one]) & (ranks[other] > ranks[one])
                np.copyto(best[one], alike, where=is_better)
                np.copyto(others[one], run[other], where=is_better)
        return run, others, best

    for _ in range(CURVES):
        turn = np.linalg.qr(random.normal(size=(3, 3))).Q.astype(np.float32)
        order = morton_codes(positions @ turn).argsort()
        for run, others, best in map_ahead(match, np.array_split(order, len(order) // CHUNK + 1)):
            is_better = (others != run) & (best > likeness[run])
            partner[run[is_better]], likeness[run[is_better]] = others[is_better], best[is_better]
    return partner, likeness


def heirs(partner: Indices, kept: Indices) -> Indices:
    """Returns for each splat the index in `kept` of the one that it is merged into, or -1 if it is just
    deleted.
    """
    places = np.full(len(partner), -1)
    places[kept] = np.arange(len(kept))
    for _ in range(LONGEST_CHAIN):
        places = np.where(places < 0, places[partner], places)
    return places


def merged(splats: Splats, kept: Indices, places: Indices) -> Splats:
    """The `kept` splats, each merged with all that `places` sends to it."""
    result = splats.take(kept)
    sizes = np.bincount(places + 1, minlength=len(kept) + 1)[1:]
    members = np.flatnonzero((places >= 0) & (sizes[places] > 1))
    members, heads = members[places[members].argsort(kind="stable")], np.flatnonzero(sizes > 1)
    ends = np.concatenate([[0], np.cumsum(sizes[heads])])

    def merge(first: int) -> None:
        rows, bounds = heads[first : first + CHUNK], ends[first : first + CHUNK + 1]
        parts, _ = merged_runs(splats.take(members[bounds[0] : bounds[-1]]), bounds[:-1] - bounds[0])
        for name in ARRAYS:
            getattr(result, name)[rows] = getattr(parts, name)

    list(map_ahead(merge, range(0, len(heads), CHUNK)))
    return result


def _likeness(first: Floats, second: Floats) -> Floats:
    """Two Gaussians' normalised inner product, lessened by the difference of their colours."""
    with np.errstate(all="ignore"):
        sums = first[6:] + second[6:]
        unit = 1 / (sums[0] + sums[1] + sums[2])  # keeps the determinants within float32
        xx, yy, zz, xy, xz, yz = sums * unit
        x, y, z = first[:3] - second[:3]
        quadratic = x * x * (yy * zz - yz * yz) + y * y * (xx * zz - xz * xz) + z * z * (xx * yy - xy * xy)
        quadratic += 2 * (
            x * y * (xz * yz - xy * zz) + x * z * (xy * yz - xz * yy) + y * z * (xy * xz - xx * yz)
        )
        one, other, both = (_determinant(each * unit) for each in (first[6:], second[6:], sums))
        contrast = np.square(first[3:6] - second[3:6]).mean(axis=0) / COLOR_SIGMA**2
        exponent = np.minimum(quadratic * unit / both + contrast, 80)  # subnormal numbers are slow
        return np.asarray(np.exp(-exponent / 2) * np.sqrt(8 * np.sqrt(one * other) / both))


def _determinant(entries: Floats) -> Floats:
    xx, yy, zz, xy, xz, yz = entries
    return np.asarray(xx * (yy * zz - yz * yz) - yy * xz * xz - zz * xy * xy + 2 * xy * xz * yz)
