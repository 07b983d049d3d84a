"""Recognising a plain backdrop, such as a studio's white or a renderer's black."""

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import sample
from .blank_border import BLACK_LEVEL
from .photo_set import PhotoSet

SAMPLED_PHOTOS = 16
# 8-bit levels, and a share of the edge pixels that a sky alone would not reach.
TOLERANCE, LEAST_SHARE = 4, 1 / 3


def backdrop_color(photos: PhotoSet) -> NDArray[np.float32] | None:
    """Returns the colour that much of the photos' unmasked edge pixels share, or None."""
    rims = [np.empty((3, 0), np.uint8)]
    for index in sample([each for each in range(len(photos)) if each not in photos.missing], SAMPLED_PHOTOS):
        photo = photos[index]
        rim = _rim(photo.colors.read())
        rims.append(rim if photo.mask is None else rim[:, _rim(photo.mask.read()) > 0])
    levels = np.hstack(rims).T.astype(np.float32)
    if not len(levels):
        return None
    _, firsts, counts = np.unique(levels @ (2**16, 2**8, 1), return_index=True, return_counts=True)
    color: NDArray[np.float32] = levels[firsts[counts.argmax()]]
    is_plain = (np.abs(levels - color).max(axis=1) <= TOLERANCE).mean() > LEAST_SHARE
    return color / np.float32(255) if is_plain else None


def is_black(color: NDArray[np.float32]) -> bool:
    """A black backdrop needs no splats, since training draws over black."""
    return bool(255 * color.max() <= BLACK_LEVEL)


def _rim(planes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.concatenate([planes[..., 0, :], planes[..., -1, :], planes[..., 0], planes[..., -1]], axis=-1)
