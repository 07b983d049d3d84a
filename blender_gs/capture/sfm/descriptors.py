"""Comparing SIFT descriptors: matching two pictures' features, and summarising a picture for image retrieval.

Matching is exhaustive, by matrix products. COLMAP's approximate search misses an eighth of the matches, and
the reconstruction of a plain room then falls into parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .sift import Floats

LENGTH = 64  # descriptors are cut to half of SIFT's 128, which matches as well (Bursuc et al. 2015)
TILE = 64  # numpy's BLAS keeps products of such squares on the calling thread, so pairs can run side by side
WORDS = 64
RATIO, CLEAR_RATIO = 0.85, 0.72  # limits for Lowe's (2004) ratio test: for any match, and for a clear one


@dataclass(frozen=True, eq=False)
class Matches:
    rows: NDArray[np.uint16]  # (n, 2): a keypoint of each picture, the least ambiguous matches first
    clear: int  # how many pass CLEAR_RATIO, and so are seldom false


class Codebook:
    """A PCA basis and a visual vocabulary, learnt from the footage itself so that none need be downloaded."""

    def __init__(self, samples: Sequence[NDArray[np.uint8]]) -> None:
        rows = np.vstack([*samples, 255 * np.eye(128, dtype=np.uint8)])
        self._mean = rows.mean(axis=0, dtype=np.float32)
        variances, axes = np.linalg.eigh(np.cov(rows.T))
        self._axes = np.asarray(axes[:, -LENGTH:] * variances[-LENGTH:] ** -0.25, np.float32)
        short = self.shortened(rows)
        self._words = short[np.random.default_rng(0).choice(len(short), WORDS, replace=False)]
        for _ in range(8):  # k-means
            self._words = _unit(self._words + self._sums(short))

    def shortened(self, descriptors: NDArray[np.uint8]) -> Floats:
        """Projects descriptors onto their principal axes, half whitened, and normalises them."""
        rows = _tiles(descriptors - self._mean).reshape(-1, TILE // 2, 128) @ self._axes
        return _unit(rows.reshape(-1, LENGTH)[: len(descriptors)])

    def signature(self, short: Floats) -> Floats:
        """VLAD (Jégou et al. 2010), normalised word by word (Arandjelović and Zisserman 2013)."""
        sums = self._sums(short)
        return _unit(sums - (sums * self._words).sum(axis=1, keepdims=True) * self._words).ravel()

    def _sums(self, short: Floats) -> Floats:
        tiles = _tiles(short)
        members = (tiles @ self._words.T).argmax(axis=2)[:, None] == np.arange(WORDS)[:, None]
        sums: Floats = (members.astype(np.float32) @ tiles).sum(axis=0)
        return sums


def nearest(first: Floats, second: Floats) -> Matches:
    """Matches mutual nearest neighbours that pass the ratio test. No descriptor is in two matches."""
    if len(first) < 2 or len(second) < 2:
        return Matches(np.empty((0, 2), np.uint16), 0)
    others, rows = _tiles(second).swapaxes(1, 2).copy(), np.arange(TILE)
    cosines = np.empty((TILE, len(others) * TILE), np.float32)
    best_of_column, found = np.zeros(cosines.shape[1], np.float32), []
    for tile in _tiles(first):
        np.matmul(tile, others, out=cosines.reshape(TILE, -1, TILE).swapaxes(0, 1))
        np.maximum(best_of_column, cosines.max(axis=0), out=best_of_column)
        columns = cosines.argmax(axis=1)
        best, cosines[rows, columns] = cosines[rows, columns], 0
        found.append((columns, best, cosines.max(axis=1)))
    columns, best, next_best = (np.concatenate(part) for part in zip(*found, strict=True))
    ratios = np.sqrt((1.0001 - best) / (1.0001 - next_best))
    kept = np.flatnonzero((ratios < RATIO) & (best >= best_of_column[columns]))
    kept = kept[np.unique(columns[kept], return_index=True)[1]]
    kept = kept[np.argsort(ratios[kept], kind="stable")]
    clear = int(np.sum(ratios[kept] < CLEAR_RATIO))
    return Matches(np.column_stack([kept, columns[kept]]).astype(np.uint16), clear)


def _tiles(rows: Floats) -> Floats:
    return np.pad(rows, ((0, -len(rows) % TILE), (0, 0))).reshape(-1, TILE, rows.shape[1])


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
    return unit
