"""Explaining why a point is brighter in one photo than in another, by the photos' exposures and by
vignetting.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import cg

REWEIGHTINGS = 6
PULL = 1e-3  # Regularisation toward zero, which settles photos that share no points with the rest.


class PairFit(NamedTuple):
    exposures: NDArray[np.float64]  # (photos, channels)
    falloff: float
    falloff_error: float  # its standard error
    scatter: float  # the pairs' median error


def fit_pairs(
    photos: NDArray[np.integer],
    radii: NDArray[np.floating],
    levels: NDArray[np.floating],
    count: int,
    typical_error: float,
) -> PairFit:
    """A robust fit of level = the point's own + the photo's exposure - falloff x radius.

    Each array is (2, pairs), and `levels` has a further axis of channels. Highlights and mismatches
    should lie far beyond `typical_error`.
    """
    pairs = photos.shape[1]
    values = np.stack([np.ones(pairs), -np.ones(pairs), radii[1] - radii[0]], axis=1)
    columns = np.stack([*photos, np.full(pairs, count)], axis=1)
    design = sparse.csr_array((values.ravel(), columns.ravel(), 3 * np.arange(pairs + 1)), (pairs, count + 1))
    differences, weights = (levels[0] - levels[1]).astype(np.float64), np.ones(pairs)
    for _ in range(REWEIGHTINGS):
        weighted = design.T * weights
        normal = (weighted @ design + PULL * sparse.eye_array(count + 1)).tocsr()
        solution = np.stack([_solve(normal, side) for side in (weighted @ differences).T], axis=1)
        squares = np.square(design @ solution - differences).mean(axis=1)
        weights = 1 / (1 + squares / typical_error**2)
    variance = _solve(normal, np.eye(1, count + 1, count)[0])[count] * (weights * squares).mean()
    return PairFit(
        solution[:count],
        float(solution[count].mean()),
        float(variance) ** 0.5,
        float(np.median(squares)) ** 0.5,
    )


def _solve(matrix: sparse.csr_array, side: NDArray[np.float64]) -> NDArray[np.float64]:
    """Solves by conjugate gradients.

    Factorising the matrix would make it dense, and cost the cube of the photo count.
    """
    solution: NDArray[np.float64] = cg(matrix, side, rtol=1e-9, M=sparse.diags_array(1 / matrix.diagonal()))[
        0
    ]
    return solution
