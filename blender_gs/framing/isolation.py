"""How far each splat is from belonging to the subject."""

import numpy as np
from numpy.typing import NDArray

from ..core.splats import Splats
from .subject import Subject

MARGIN = 0.03  # the gap up to which splats are kept, unless the user says otherwise
CELLS = 40  # across the subject's radius
BORDER = 12  # cells beyond its box, past which only the distance to the box counts
LARGEST = 0.08  # of the subject's radius: a splat with a longer axis sticks out by the rest of it


def gaps(splats: Splats, subject: Subject) -> NDArray[np.float32]:
    """The distance from the subject, in its radii. Zero for a splat on it or inside it."""
    from scipy import ndimage  # here, because it would slow the add-on's start

    cell = subject.radius / CELLS
    shape = np.ceil(2 * subject.half_sizes / cell).astype(int) + 2 * BORDER

    def placed(points: NDArray[np.floating]) -> tuple[tuple[NDArray[np.intp], ...], NDArray[np.floating]]:
        """Returns the points' grid cells, and how many cells beyond the grid they lie."""
        places = np.nan_to_num((points - subject.centre) @ subject.axes / cell + shape / 2, nan=1e9)
        within = places.clip(0, shape - 1)
        return tuple(within.astype(np.intp).T), np.abs(places - within).max(axis=1)

    filled = np.zeros(shape, bool)
    cells, beyond = placed(subject.points)
    filled[tuple(axis[beyond == 0] for axis in cells)] = True
    filled = ndimage.maximum_filter(filled, 3)
    # What has the subject on all six sides is inside it.
    sides = (np.flip(np.logical_or.accumulate(np.flip(filled, axis), axis), axis) for axis in range(3))
    filled |= np.all([*sides, *(np.logical_or.accumulate(filled, axis) for axis in range(3))], axis=0)
    steps = ndimage.distance_transform_cdt(~filled, "chessboard")

    cells, beyond = placed(splats.positions)
    lengths = np.exp(splats.log_scales.max(axis=1).clip(max=40)) / subject.radius
    result = (steps[cells] + beyond) / CELLS + np.maximum(lengths - LARGEST, 0)
    return np.asarray(np.where(splats.is_sky, 1e9, np.nan_to_num(result, nan=1e9)), np.float32)


def depths(splats: Splats, subject: Subject) -> NDArray[np.float32]:
    """How far each splat lies below the height from which the subject stands clear, in its radii."""
    if not subject.floor:
        return np.full(len(splats), -1e9, np.float32)
    return ((subject.cut - subject.floor.heights(splats.positions)) / subject.radius).astype(np.float32)
