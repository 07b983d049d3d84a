"""Finding blurred photos: those that show less fine detail than the splats, which all the photos shaped."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .comparison import Comparison, Flags

USUAL = 0.7  # the quantile of the photos that stands for a sharp one
BLURRED = 0.8  # A photo is blurred if it has less than this share of a sharp photo's detail.
LEAST_SLOPE = 1 / 255  # A render with smaller gradients has no detail to judge by.
DIRECTIONS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(8) * np.pi / 8])


class Detail(NamedTuple):
    """The ratio of a photo's gradients to its render's, in the direction in which camera shake has left the
    least.
    """

    shared: float  # the part that matches the render's. It is also low where the splats are wrong
    total: float  # all of them. It is also lower in a far photo than in a near one, which outdoes the splats


def detail_of(comparison: Comparison, counts: Flags) -> Detail:
    """Measures the detail in the cells that `counts` marks."""
    slopes = comparison.covariances[:4, :4, counts].sum(axis=2) / max(int(counts.sum()), 1)
    render, shared, photo = (
        (DIRECTIONS @ part * DIRECTIONS).sum(axis=1) + (LEAST_SLOPE / 4) ** 2
        for part in (slopes[:2, :2], slopes[:2, 2:], slopes[2:, 2:])
    )
    return Detail(float((shared / render).min()), float((photo / render).min()) ** 0.5)


def sharpness(details: list[Detail]) -> NDArray[np.float64]:
    """Returns, for each photo, about the share of the compared size at which it would look sharp.

    That is 1 for a sharp photo.
    """
    usual = np.quantile(details, USUAL, axis=0).clip(1e-3, (1, np.inf))
    shares: NDArray[np.float64] = (np.array(details) / usual).max(axis=1)
    return np.where(shares < BLURRED, shares, 1.0)
