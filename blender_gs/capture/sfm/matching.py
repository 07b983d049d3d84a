"""Which photos to compare, and the features that they share.

All descriptors are compared, by a matrix product. COLMAP's approximate search is faster on a CPU, but
misses an eighth of the matches, and a plain room then falls into parts.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pycolmap
from numpy.typing import NDArray

from ...core.threads import map_ahead
from .watcher import Watcher

type Pair = tuple[int, int]
type Descriptors = NDArray[np.float32]

ALL_PAIRS_UP_TO = 24  # photos
GAPS = (1, 2, 3, 5, 8)  # photos are mostly named in the order that they were taken
LOOKALIKES = 5  # for each photo, besides those neighbours: they close loops and join clips
WORDS = 64
RATIO, FARTHEST = 0.8, 0.7  # Lowe's test and the widest angle of a match, as in COLMAP
LEAST_MATCHES = 15


def match(database: Any, count: int, watcher: Watcher) -> None:
    """Writes the verified matches among the images 1 to `count`."""

    def descriptors(index: int) -> Descriptors:
        rows: Descriptors = database.read_descriptors(index + 1).data.astype(np.float32).reshape(-1, 128)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1)

    cameras = {
        image.image_id - 1: database.read_camera(image.camera_id) for image in database.read_all_images()
    }
    options = pycolmap.TwoViewGeometryOptions()
    options.ransac.random_seed = 0

    def candidates() -> Iterator[tuple[Pair, list[Any], NDArray[np.uint32]]]:
        # On this thread: the product uses all cores by itself, and the database is not for sharing.
        for pair in watcher.through("Matching photos", pairs, len(pairs)):
            matches = nearest(*map(descriptors, pair))
            if len(matches) >= LEAST_MATCHES:
                points = [database.read_keypoints(index + 1)[:, :2].astype(np.float64) for index in pair]
                yield pair, [cameras[pair[0]], points[0], cameras[pair[1]], points[1]], matches

    def verify(candidate: tuple[Pair, list[Any], NDArray[np.uint32]]) -> tuple[Pair, Any, Any]:
        pair, sides, matches = candidate
        return pair, matches, pycolmap.estimate_two_view_geometry(*sides, matches, options)

    pairs = choose_pairs(count, descriptors, watcher)
    with pycolmap.DatabaseTransaction(database):
        for (first, second), matches, geometry in map_ahead(verify, candidates()):
            database.write_matches(first + 1, second + 1, matches)
            database.write_two_view_geometry(first + 1, second + 1, geometry)


def nearest(first: Descriptors, second: Descriptors) -> NDArray[np.uint32]:
    """Pairs of rows that are clearly each other's nearest. No row is in two."""
    if len(first) < 2 or len(second) < 2:
        return np.empty((0, 2), np.uint32)
    cosines, rows = first @ second.T, np.arange(len(first))
    columns = cosines.argmax(axis=1)
    angles = np.arccos(cosines[rows, columns].clip(max=1))
    cosines[rows, columns] = 0
    next_angles = np.arccos(cosines.max(axis=1).clip(max=1))
    rows = np.flatnonzero((angles < RATIO * next_angles) & (angles < FARTHEST))
    rows = rows[np.argsort(angles[rows], kind="stable")]
    rows = rows[np.unique(columns[rows], return_index=True)[1]]
    return np.column_stack([rows, columns[rows]]).astype(np.uint32)


def choose_pairs(count: int, descriptors: Callable[[int], Descriptors], watcher: Watcher) -> list[Pair]:
    """About ten for each photo, so that the time grows in step with their number."""
    if count <= ALL_PAIRS_UP_TO:
        return list(combinations(range(count), 2))
    pairs = {(index, index + gap) for gap in GAPS for index in range(count - gap)}
    words = _words([descriptors(index)[::8] for index in range(0, count, count // 60 + 1)])
    indices = watcher.through("Looking for overlaps", range(count), count)
    signatures = np.stack([_signature(descriptors(index), words) for index in indices])
    signatures -= signatures.mean(axis=0)
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True) + 1e-9
    blocks = np.array_split(signatures, count // 256 + 1)  # all at once would grow with the count's square
    for index, likeness in enumerate(row for block in blocks for row in block @ signatures.T):
        ranked = (int(other) for other in np.argsort(-likeness) if abs(other - index) not in (0, *GAPS))
        chosen: list[int] = []
        for other in ranked:
            # A video's frames resemble their own neighbours most, and those close no loop.
            if abs(other - index) > GAPS[-1] or len(chosen) < 2:
                chosen.append(other)
            if len(chosen) == LOOKALIKES:
                break
        pairs |= {(min(index, other), max(index, other)) for other in chosen}
    return sorted(pairs)


def _words(samples: Sequence[Descriptors]) -> Descriptors:
    """k-means on the capture's own descriptors, so that no vocabulary need be downloaded."""
    rows = np.vstack([*samples, np.eye(WORDS, 128, dtype=np.float32)])
    words: Descriptors = rows[np.random.default_rng(0).choice(len(rows), WORDS, replace=False)]
    for _ in range(8):
        words = words + _members(rows, words) @ rows
        words /= np.linalg.norm(words, axis=1, keepdims=True)
    return words


def _members(rows: Descriptors, words: Descriptors) -> Descriptors:
    members: Descriptors = (np.arange(WORDS)[:, None] == (rows @ words.T).argmax(axis=1)).astype(np.float32)
    return members


def _signature(rows: Descriptors, words: Descriptors) -> Descriptors:
    """VLAD (Jégou et al. 2010), normalised word by word (Arandjelović and Zisserman 2013)."""
    members = _members(rows, words)
    residuals = members @ rows - members.sum(axis=1, keepdims=True) * words
    residuals -= (residuals * words).sum(axis=1, keepdims=True) * words  # the same in every photo
    signature: Descriptors = (residuals / (np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-6)).ravel()
    return signature
