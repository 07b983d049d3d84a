"""Rasterizing many small triangles with numpy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ROWS_AT_ONCE = 2**17


class Fragments(NamedTuple):
    faces: NDArray[np.intp]
    pixels: NDArray[np.intp]  # row * width + column
    weights: NDArray[np.float32]  # (n, 3): the barycentric coordinates of each pixel's centre


def fragments(corners: NDArray[np.floating], width: int, height: int) -> Iterator[Fragments]:
    """The pixels whose centres each triangle covers, in batches. `corners` is (faces, 3, 2), in pixels."""
    x, y = np.moveaxis(corners.astype(np.float64) - 0.5, 2, 0)
    # A corner's weight is slope_x * column + slope_y * row + offset.
    slope_x, slope_y = np.roll(y, -1, 1) - np.roll(y, 1, 1), np.roll(x, 1, 1) - np.roll(x, -1, 1)
    offset = -(slope_x * np.roll(x, 1, 1) + slope_y * np.roll(y, 1, 1))
    area = offset.sum(axis=1, keepdims=True)
    has_area = np.abs(area[:, 0]) > 1e-9
    slope_x, slope_y, offset = (
        each / np.where(has_area[:, None], area, 1) for each in (slope_x, slope_y, offset)
    )

    tops, bottoms = np.ceil(y.min(axis=1)).clip(0, height), np.floor(y.max(axis=1)).clip(-1, height - 1)
    all_faces, all_rows = _ranges(tops, np.where(has_area, bottoms, -1))
    for first in range(0, len(all_rows), ROWS_AT_ONCE):
        faces, rows = all_faces[first : first + ROWS_AT_ONCE], all_rows[first : first + ROWS_AT_ONCE]
        slopes, at_zero = slope_x[faces], slope_y[faces] * rows[:, None] + offset[faces]
        # In a row, each weight is positive on one side of a column. Leaning outward leaves no crack.
        limits = -at_zero / np.where(slopes == 0, 1, slopes)
        lefts = np.ceil(np.where(slopes > 0, limits, 0).max(axis=1) - 1e-6).clip(0, width)
        rights = np.floor(np.where(slopes < 0, limits, width).min(axis=1) + 1e-6).clip(-1, width - 1)
        spans, columns = _ranges(lefts, rights)
        weights = (slopes[spans] * columns[:, None] + at_zero[spans]).astype(np.float32)
        yield Fragments(faces[spans], rows[spans] * width + columns, weights)


def _ranges(
    firsts: NDArray[np.float64], lasts: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """All whole numbers from each first to its last, after the index of the range that each belongs to."""
    counts = np.maximum(lasts - firsts + 1, 0).astype(np.intp)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (firsts.astype(np.intp) - (counts.cumsum() - counts))[owners]
