"""A photo on the device, and its layers at other sizes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...kernels.array import Array
from ...kernels.elements.photos import IntersectMasks
from ...kernels.elements.resampling import FilterAcross, FilterAcrossToLevels, FilterDown, NearestFloats
from ...raster.backends import Backend

type Size = Sequence[int]  # the height and the width


class Photo(NamedTuple):
    """A photo's layers.

    All but the depth are 8-bit, and all but the colours have the shape (height, width).
    """

    colors: Array  # (3, height, width), times alpha
    alpha: Array | None = None
    mask: Array | None = None  # zero where it is masked out
    border: Array | None = None  # see `blank_border`
    depth: Array | None = None  # as its file has it, on a coarser grid; NaN where unknown

    @property
    def size(self) -> Size:
        return self.colors.shape[1:]

    @property
    def cutouts(self) -> tuple[Array | None, Array | None, Array | None]:
        return self.alpha, self.mask, self.border

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self if layer is not None)


def shrunk(backend: Backend, photo: Photo, downscale: float) -> Photo:
    """Shrinks a photo by at most half at a time, which blurs about as much as the renderer's own filter."""
    if downscale == 1:
        return photo
    size = math.ceil(photo.size[0] / downscale), math.ceil(photo.size[1] / downscale)
    if downscale > 2:
        photo = shrunk(backend, photo, downscale / 2)
    return photo._replace(
        colors=resample(backend, photo.colors, size),
        alpha=None if photo.alpha is None else resample(backend, photo.alpha, size),
        mask=None if photo.mask is None else resample(backend, photo.mask, size, least=255),
    )


def resample(backend: Backend, planes: Array, size: Size, *, least: int = 0) -> Array:
    """Resizes one or more 8-bit planes with Pillow's bilinear filter. Levels under `least` become zero."""
    rows = _filtered_down(backend, planes, size[0], 1)
    resampled = backend.zeros((*planes.shape[:-2], *size), np.uint8)
    backend.launch(FilterAcrossToLevels(rows, resampled, planes.shape[-1], least), resampled.shape)
    return resampled


def resample_mean(backend: Backend, planes: Array, size: Size) -> Array:
    """Resizes the mean of the planes, such as a photo's grey.

    The result is in 8-bit levels, but not rounded.
    """
    rows = _filtered_down(backend, planes, size[0], math.prod(planes.shape[:-2]))
    resampled = backend.zeros(tuple(size))
    backend.launch(FilterAcross(rows, resampled, planes.shape[-1]), resampled.shape)
    return resampled


def resample_depth(backend: Backend, depth: Array, size: Size) -> Array:
    """Resizes by the nearest pixel.

    Interpolating across an outline would give a depth at which nothing is.
    """
    resampled = backend.zeros(tuple(size))
    backend.launch(NearestFloats(depth, resampled, depth.shape[1], depth.shape[0]), resampled.shape)
    return resampled


def intersection(backend: Backend, first: Array, second: Array, least: int) -> Array:
    """A mask of the size of `first`: 255 where both layers reach the level `least`, and otherwise zero."""
    mask = backend.zeros(first.shape, np.uint8)
    backend.launch(IntersectMasks(first, second, mask, second.shape[1], second.shape[0], least), mask.shape)
    return mask


def narrowed(backend: Backend, mask: Array | None, colors: Array, cells: Array) -> Array:
    """Returns the mask of a photo with these `colors`, also masked where `cells` is zero.

    `cells` may be a coarser grid.
    """
    # Any plane of the photo reaches level zero, so it stands in for a mask that keeps everything.
    own = intersection(backend, colors[0], cells, 0) if mask is None else mask
    return intersection(backend, own, cells, 255)


def _filtered_down(backend: Backend, planes: Array, height: int, mixed: int) -> Array:
    rows = backend.zeros((math.prod(planes.shape[:-2]) // mixed, height, planes.shape[-1]))
    backend.launch(FilterDown(planes, rows, planes.shape[-2], mixed), rows.shape)
    return rows
