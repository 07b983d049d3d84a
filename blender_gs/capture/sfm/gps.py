"""What the photos' GPS fixes tell: which were taken near each other, and the scene's size and bearings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pycolmap
from numpy.typing import NDArray

from .shot import Shot

type Array = NDArray[np.float64]

LEAST_FIXES = 6
LEAST_ERROR = 0.5  # metres; fixes drift together, so they can fit better than they are
LONG = 8  # a path this many GPS errors long gives the scale to a few percent
LEVEL = 60  # with a path this many errors wide, the altitudes give up better than the cameras do


@dataclass(frozen=True, eq=False)
class Alignment:
    """To metres, with x east, y north and z up, about the middle of the path."""

    scale: float
    rotation: Array
    shift: Array
    error: float  # of a typical fix, in metres


def local_places(shots: Sequence[Shot]) -> Array:
    """East, north and up in metres from the middle fix. NaN where a photo does not say."""
    fixes = np.array([shot.fix or (np.nan,) * 3 for shot in shots])
    places, known = np.full_like(fixes, np.nan), np.isfinite(fixes[:, 0])
    if known.any():
        middle = fixes[known][np.argsort(fixes[known, 0])[known.sum() // 2]]
        earth = pycolmap.GPSTransform(pycolmap.GPSTransformEllipsoid.WGS84)
        places[known] = earth.ellipsoid_to_enu(np.insert(fixes[known, :2], 2, 0, axis=1), *middle[:2], 0)
        places[:, 2] = fixes[:, 2]
    return places


def nearby(shots: Sequence[Shot]) -> Iterator[tuple[int, int]]:
    """Each photo with the two nearest of those taken at another time, such as a survey's next strip."""
    places, indices = local_places(shots)[:, :2], np.arange(len(shots))
    known = indices[np.isfinite(places[:, 0])]
    for index in known.tolist():
        others = known[np.abs(known - index) > 3]
        distances = np.hypot(*(places[others] - places[index]).T)
        yield from ((index, other) for other in others[np.argsort(distances)[:2]].tolist())


def align(centres: Array, up: Array, places: Array) -> Alignment | None:
    """Fits the cameras to GPS, if the path is much longer than the fixes' error.

    `up` comes from how they were held.
    """
    known = np.isfinite(places[:, 0])
    centres, places = centres[known], places[known]
    if len(np.unique(places[:, :2], axis=0)) < LEAST_FIXES:
        return None
    # A straight path leaves the roll about itself open, and altitudes are poor, so up needs more proof.
    if np.isfinite(places).all() and np.ptp(places[:, 2]) > 0:
        whole = _fit(centres, places)
        if _spreads(places)[1] > LEVEL * whole.error / np.sqrt(len(places) / LEAST_FIXES).clip(max=3):
            return whole
    across = np.linalg.svd(up[None])[2][1]
    level = np.array([across, np.cross(up, across), up])
    flat = _fit((centres @ level.T)[:, :2], places[:, :2])
    if _spreads(places[:, :2])[0] < LONG * flat.error:
        return None
    rotation = np.vstack([flat.rotation @ level[:2], up])
    return Alignment(flat.scale, rotation, -flat.scale * rotation @ centres.mean(axis=0), flat.error)


def _spreads(places: Array) -> Array:
    """The standard deviations along the principal axes, the largest first, without the wildest fixes."""
    distances = np.linalg.norm(places - np.median(places, axis=0), axis=1)
    variances = np.linalg.eigvalsh(np.cov(places[distances <= 5 * np.median(distances)].T))
    return np.asarray(np.sqrt(variances[::-1].clip(0)))


def _fit(source: Array, target: Array) -> Alignment:
    """Umeyama's (1991) similarity in two or three dimensions, with less weight on fixes that stray."""
    misses = np.linalg.norm(target - np.median(target, axis=0), axis=1)
    for _ in range(12):
        weights = 1 / (1 + (misses / (3 * np.median(misses) + 1e-9)) ** 2) ** 2
        here, there = (rows - weights @ rows / weights.sum() for rows in (source, target))
        left, values, right = np.linalg.svd((there.T * weights) @ here)
        signs = np.append(np.ones(len(values) - 1), np.linalg.det(left @ right))
        rotation, scale = left * signs @ right, values @ signs / (weights @ (here**2).sum(axis=1))
        misses = np.linalg.norm(scale * here @ rotation.T - there, axis=1)
    shift = -scale * rotation @ source.mean(axis=0)
    return Alignment(float(scale), rotation, shift, max(float(np.median(misses)), LEAST_ERROR))
