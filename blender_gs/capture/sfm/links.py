"""Geometric verification. A link is a pair of pictures whose matches agree on the cameras' relative pose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pycolmap
from numpy.typing import NDArray

from ...core.progress import Observer
from .descriptors import Matches
from .features import Keypoints
from .graphs import ranks_within
from .matching import Pair
from .parallel import in_parallel

type Array = NDArray[np.float64]

MOST_ERROR = 4.0  # pixels from the epipolar line; wide, since the lens is only roughly known
LEAST_MATCHES = 15
PARTING = 4  # degrees
CELL = 64  # pixels
SAMPLE = 60, 200  # the fewest and the most matches for RANSAC


@dataclass(frozen=True, eq=False)
class Link:
    first: int
    second: int
    rows: NDArray[np.uint16]  # the matches that agree
    rotation: Array  # from the first camera's axes to the second's
    translation: Array  # of length 1

    @property
    def gap(self) -> int:
        return self.second - self.first


def moving_matches(matches: Mapping[Pair, Matches], keypoints: Sequence[Keypoints]) -> dict[Pair, Matches]:
    """Drops matches that stay within a pixel while the scene moves: dust, a watermark or a still backdrop."""
    kept = dict(matches)
    for pair, each in matches.items():
        shifts = np.hypot(*np.subtract(*matched_places(pair, each.rows, keypoints)).T)
        if np.sum(shifts[: each.clear] > 8) >= LEAST_MATCHES:
            kept[pair] = Matches(each.rows[shifts > 1], int(np.sum(shifts[: each.clear] > 1)))
    return kept


def matched_places(
    pair: Pair, rows: NDArray[np.uint16], keypoints: Sequence[Keypoints]
) -> tuple[Array, Array]:
    return keypoints[pair[0]].places[rows[:, 0]], keypoints[pair[1]].places[rows[:, 1]]


def verify(
    matches: Mapping[Pair, Matches],
    keypoints: Sequence[Keypoints],
    cameras: Sequence[Any],
    observer: Observer,
) -> list[Link]:
    """Estimates each pair's relative pose, and returns the pairs with enough inliers.

    `cameras` has one for each shot.
    """

    def link(pair: Pair) -> Link | None:
        rows, lenses = matches[pair].rows, (cameras[pair[0]], cameras[pair[1]])
        places = matched_places(pair, rows, keypoints)
        some = spread_sample(places[0][: 2 * matches[pair].clear + 20])
        pose = relative_pose(lenses, (places[0][some], places[1][some]), 500)
        if pose is None:
            return None
        agree = epipolar_errors(lenses, places, *pose) < MOST_ERROR
        agree &= ~_behind(lenses, places, *pose)
        # Among many false matches, a few fit any geometry.
        return Link(*pair, rows[agree], *pose) if agree.sum() >= LEAST_MATCHES + 0.08 * len(rows) else None

    return list(filter(None, in_parallel(link, list(matches), "Verifying the matches", observer)))


def spread_sample(places: Array) -> NDArray[np.intp]:
    """The rows of the first matches in each cell of the picture.

    The scene is what covers the picture. A passer-by can have more matches, but has them close together.
    """
    ranks = ranks_within((places // CELL).astype(int) @ (1, 10_000), -np.arange(len(places), dtype=float))
    return np.argsort(ranks, kind="stable")[: np.clip(np.sum(ranks < 2), *SAMPLE)]


def relative_pose(
    lenses: tuple[Any, Any], places: tuple[Array, Array], trials: int
) -> tuple[Array, Array] | None:
    options = pycolmap.RANSACOptions(
        max_error=MOST_ERROR / 2, min_num_trials=20, max_num_trials=trials, confidence=0.999, random_seed=0
    )
    found = pycolmap.estimate_relative_pose(lenses[0], places[0], lenses[1], places[1], options)
    if found is None:
        return None
    pose = found["cam2_from_cam1"]
    rays = [
        lens.cam_ray_from_img(each[found["inlier_mask"]]) for lens, each in zip(lenses, places, strict=True)
    ]
    # Without parallax the essential matrix is ill-conditioned, so a pure rotation is fitted instead.
    turn, misses = best_turn(*np.nan_to_num(rays))
    is_turn = np.percentile(misses, 90) < lenses[0].cam_from_img_threshold(MOST_ERROR / 2)
    return turn if is_turn else pose.rotation.matrix(), np.array(pose.translation)


def best_turn(first: Array, second: Array) -> tuple[Array, Array]:
    """The rotation that takes (..., n, 3) rays nearest to the others (Kabsch 1976), and their misses."""
    left, _, right = np.linalg.svd(second.mT @ first)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    turn = left @ right
    return turn, np.linalg.norm(first @ turn.mT - second, axis=-1)


def epipolar_errors(
    lenses: tuple[Any, Any], places: tuple[Array, Array], rotation: Array, translation: Array
) -> Array:
    """In pixels, through any lens: the tangent Sampson error (Terekhov and Larsson 2023)."""
    first, second = (
        np.array([lens.cam_ray_from_img(each + step) for step in ((0, 0), (1, 0), (0, 1))])
        for lens, each in zip(lenses, places, strict=True)
    )
    essential = np.cross(translation, rotation.T).T
    forward = (first @ essential.T * second[0]).sum(axis=2)
    backward = (second @ essential * first[0]).sum(axis=2)
    slopes = np.vstack([forward[1:], backward[1:]]) - forward[0]
    errors: Array = np.nan_to_num(np.abs(forward[0]) / (np.linalg.norm(slopes, axis=0) + 1e-12), nan=np.inf)
    return errors


def _behind(
    lenses: tuple[Any, Any], places: tuple[Array, Array], rotation: Array, translation: Array
) -> NDArray[np.bool_]:
    """Marks matches whose rays diverge, and so meet behind the cameras.

    A repeated window can pass the epipolar test.
    """
    first, second = lenses[0].cam_ray_from_img(places[0]) @ rotation.T, lenses[1].cam_ray_from_img(places[1])
    between = np.cross(first, second)
    is_parting = (np.cross(translation, second) * between).sum(axis=1) > 0
    return np.asarray(is_parting & (np.linalg.norm(between, axis=1) > np.radians(PARTING)))


def degrees(rotations: Array) -> Array:
    """The angle of each (..., 3, 3) rotation."""
    angles: Array = np.degrees(np.arccos(((np.trace(rotations, axis1=-2, axis2=-1) - 1) / 2).clip(-1, 1)))
    return angles
