"""Aligning depth maps of unknown units and polarity to points of the scene."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core.progress import Observer
from ...kernels.elements.photos import AlignDepth
from ...raster.backends import Backend
from .photo import Photo
from .photo_set import PhotoSet
from .visibility import in_sight

FEWEST_POINTS, MOST_POINTS = 10, 1000
TRIED_LINES = 48
REFINEMENTS = 4
# A map must explain this share of its points' spread in depth, unless its errors are under SMALL_ERROR of the
# depth.
LEAST_EXPLAINED, SMALL_ERROR = 0.5, 0.02

type Values = NDArray[np.float64]


class Line(NamedTuple):
    scale: float
    offset: float
    error: float  # the median, over the points' median inverse depth


@dataclass(frozen=True, eq=False)
class Alignment:
    power: int  # (scale x value + offset) to this power is the inverse depth: -1 for maps that hold depth
    lines: NDArray[np.float64]  # (photos, 2): each scale and offset, or NaN

    @classmethod
    def none(cls, photo_count: int) -> Self:
        return cls(1, np.full((photo_count, 2), np.nan))

    def applied(self, backend: Backend, index: int, photo: Photo) -> Photo:
        """Returns the photo with its depth map turned into inverse depth, which is NaN where unknown."""
        scale, offset = self.lines[index].tolist()
        if photo.depth is None or np.isnan(scale):
            return photo._replace(depth=None)
        inverse = backend.zeros(photo.depth.shape)
        backend.launch(AlignDepth(photo.depth, inverse, scale, offset, self.power < 0), inverse.shape)
        return photo._replace(depth=inverse)


def align_depths(photos: PhotoSet, points: NDArray[np.float32], observer: Observer) -> Alignment:
    """Fits a scale and an offset to each map.

    All are taken to hold depth, or all inverse depth, whichever fits best. A map that fits poorly is left
    out.
    """
    powers, random = (1, -1), np.random.default_rng(0)
    fits, limits = np.full((2, len(photos), 3), np.nan), np.zeros(len(photos))
    for index, camera in enumerate(observer.counted(photos.cameras, "Aligning the depth maps")):
        if (depth := photos[index].depth) is None:
            continue
        seen = in_sight(camera, points)
        pairs = np.array([seen.read(depth.read()), seen.inverse_depths], np.float64)
        values, inverse = pairs[:, np.isfinite(pairs[0])][:, :MOST_POINTS]
        if len(values) >= FEWEST_POINTS and np.ptp(values) > 0:
            fits[:, index] = [fit_line(values, inverse, power, random) for power in powers]
            spread = np.median(np.abs(inverse / np.median(inverse) - 1))
            limits[index] = max(SMALL_ERROR, (1 - LEAST_EXPLAINED) * spread)
    kind = int((fits[1, :, 2] < fits[0, :, 2]).sum() > (fits[1, :, 2] > fits[0, :, 2]).sum())
    return Alignment(powers[kind], np.where(fits[kind, :, 2:] < limits[:, None], fits[kind, :, :2], np.nan))


def fit_line(values: Values, inverse: Values, power: int, random: np.random.Generator) -> Line:
    """Fits a line by the least median error (Rousseeuw 1984), since some points are hidden, and refines it by
    reweighting.
    """
    targets = inverse**power
    # To first order, these turn an error of the line into one of inverse depth.
    factors = inverse / targets / np.median(inverse)
    first, second = random.integers(len(values), size=(2, TRIED_LINES, 1))
    steps = values[first] - values[second]
    scales = (targets[first] - targets[second]) / np.where(steps == 0, np.inf, steps)
    tried = (scales * (values - values[first]) + targets[first] - targets) * factors
    errors = np.abs(tried[np.median(np.abs(tried), axis=1).argmin()])
    design = np.stack([values, np.ones_like(values)], axis=1)
    for _ in range(REFINEMENTS):
        weights = factors / (1 + (errors / (3 * np.median(errors) + 1e-9)) ** 2)
        line = np.linalg.lstsq(design * weights[:, None], targets * weights)[0]
        errors = np.abs(design @ line - targets) * factors
    return Line(line[0], line[1], float(np.median(errors)))
