"""A plain backdrop, such as a studio's white, as a far shell of splats.

Nothing in the photos says how far it is. Left alone, training paints it as fog before the other cameras.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import sample
from ...core.splats import Splats, joined
from ..photos.blank_border import BLACK_LEVEL
from ..photos.photo_set import PhotoSet
from .sparse import sparse_splats

NOTE = "The photos' plain backdrop becomes a far shell of splats. Give its colour as background to omit it."
SAMPLED_PHOTOS = 16
TOLERANCE, LEAST_SHARE = 4, 1 / 3  # levels from its colour, on more of the rims than a sky along the top has
SHELL_SPLATS, SHELL_OPACITY = 300, 0.99
LEAST_BUDGET = 4 * SHELL_SPLATS
SHELL_RADIUS = 4  # times the reach of the cameras and the scene together
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def backdrop_color(photos: PhotoSet) -> NDArray[np.float32] | None:
    """The one colour along much of the photos' rims, unless it is black, which needs no splats."""
    rims = []
    for index in sample(range(len(photos)), SAMPLED_PHOTOS):
        colors = photos[index].colors.read()
        rims += [colors[:, 0], colors[:, -1], colors[:, :, 0], colors[:, :, -1]]
    levels = np.hstack(rims).T.astype(np.float32)
    _, firsts, counts = np.unique(levels @ (2**16, 2**8, 1), return_index=True, return_counts=True)
    color: NDArray[np.float32] = levels[firsts[counts.argmax()]]
    is_plain = (np.abs(levels - color).max(axis=1) <= TOLERANCE).mean() > LEAST_SHARE
    return color / np.float32(255) if is_plain and color.max() > BLACK_LEVEL else None


def with_backdrop(start: Splats, photos: PhotoSet, reach: float, budget: int) -> Splats:
    """`start` itself if the photos have no such backdrop."""
    if budget < LEAST_BUDGET or (color := backdrop_color(photos)) is None:
        return start
    turns, heights = GOLDEN_ANGLE * np.arange(SHELL_SPLATS), np.linspace(-1, 1, SHELL_SPLATS)
    across = np.sqrt(1 - heights**2)
    directions = np.column_stack([across * np.cos(turns), across * np.sin(turns), heights])
    centre, radius = np.median([camera.position for camera in photos.cameras], axis=0), SHELL_RADIUS * reach
    points = (centre + radius * directions).astype(np.float32)
    shell = sparse_splats(points, np.tile(color, (SHELL_SPLATS, 1)), radius, SHELL_OPACITY)
    kept = np.linspace(0, len(start) - 1, min(len(start), budget - SHELL_SPLATS)).round().astype(int)
    return joined([start.take(kept), replace(shell, antialiased=start.antialiased, origin=start.origin)])
