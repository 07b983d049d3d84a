"""A photo's depth, by sweeping planes through it (Collins 1996) and then refining on larger copies."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.camera import Camera
from ...kernels.array import Array
from ...kernels.elements import plane_sweep as kernels
from ...raster.backends import Backend
from ..photos.photo import Photo, resample_mean
from .view_selection import Match, Sweep, to_frame

SWEEP_PIXELS = 100_000  # the most that a photo has in the sweep
FEWEST_PLANES, MOST_PLANES = 24, 192
OFFSETS = 3  # tried on each side of a depth that is being refined
MATCHED_SCORE = 0.15
WIDE_WINDOW_WEIGHT = 0.7  # wider windows decide where a narrow one sees too little texture
SCORES_AT_ONCE = 2**19  # so that a source view's samples stay in a CPU's cache until they are summed
LANES = 16  # a CPU is much faster on rows of cells that fill its vectors


class Level(NamedTuple):
    texture: Array  # the photo's grey less its local mean
    quads: Array  # the same, packed for sampling


class Pyramid(NamedTuple):
    """A photo, ready to be matched."""

    camera: Camera
    levels: list[Level]  # each is twice as wide as the one before


class Depth(NamedTuple):
    """A photo's depth, on a grid half as wide as the pyramid's last level."""

    inverse: Array
    is_matched: Array  # 1 or 0; elsewhere the depth is a guess from the matches around
    energies: Array  # the local mean of the squared texture
    plane_spacing: float  # of the sweep, in inverse depth


class _Depths(NamedTuple):
    """Inverse depths to try at each pixel: first + step x (0, 1, 2...), added to the surface's if any."""

    surface: Array | None
    first: float
    step: float
    number: int


def build_pyramid(backend: Backend, camera: Camera, photo: Photo, pixels: int) -> Pyramid:
    """Builds a pyramid whose last level has about this many pixels, or the photo's own number if that is
    fewer.
    """
    height, width = photo.size
    scale = min(1.0, (pixels / (height * width)) ** 0.5)
    doublings = max(1, math.ceil(math.log2(scale**2 * height * width / SWEEP_PIXELS) / 2))
    rows, columns = (max(2, round(side * scale / 2 ** (doublings + 1))) for side in photo.size)
    columns = LANES * round(columns / LANES) if columns > 5 * LANES else columns
    levels = []
    for level in range(doublings + 1):
        size = rows * 2 ** (level + 1), columns * 2 ** (level + 1)
        texture = _add_blurred(backend, resample_mean(backend, photo.colors, size), 1, -1)
        if photo.mask is not None:  # its outline would match itself in other photos
            mask = _add_blurred(backend, resample_mean(backend, photo.mask, size), 0, 1)
            backend.launch(kernels.ClearMasked(texture, mask), size)
        quads = backend.zeros((size[0] + 2, size[1] + 2), np.uint32)
        backend.launch(kernels.PackQuads(texture, quads), quads.shape)
        levels.append(Level(texture, quads))
    return Pyramid(camera, levels)


def find_depth(backend: Backend, match: Match, pyramid: Callable[[int], Pyramid]) -> Depth:
    """Finds the depth of the match's reference photo.

    `pyramid` returns a photo's pyramid, given its index.
    """
    reference, least = pyramid(match.reference), match.sweep.inverse_depths[0]
    energies = [_energies(backend, level.texture) for level in reference.levels]
    inverse, best, spacing = _swept(backend, reference, energies, match.sweep, pyramid)
    if match.near_sweep:
        near = _swept(backend, reference, energies, match.near_sweep, pyramid)[:2]
        backend.launch(kernels.KeepNearer(inverse, best, *near, match.near_from), best.shape)
    sums, blurred_best = backend.zeros((3, *best.shape)), _add_blurred(backend, best, 0, 1)
    backend.launch(kernels.WeighMatches(inverse, best, blurred_best, sums, MATCHED_SCORE, least), best.shape)
    return Depth(_filled(backend, sums, least), sums[2], energies[-1], spacing)


def _swept(
    backend: Backend,
    reference: Pyramid,
    energies: list[Array],
    sweep: Sweep,
    pyramid: Callable[[int], Pyramid],
) -> tuple[Array, Array, float]:
    """Each cell's best inverse depth and its score, and the spacing of the planes."""
    (least, greatest), sources = sweep.inverse_depths, [pyramid(index) for index in sweep.sources]
    from_frame = np.linalg.inv(to_frame(reference.camera))
    warps = np.array([(to_frame(source.camera) @ from_frame)[:3] for source in sources])
    height, width = reference.levels[0].texture.shape
    shift = np.hypot(warps[:, 0, 3] * width, warps[:, 1, 3] * height).mean() / 2 * (greatest - least)
    count = int(np.clip(shift, FEWEST_PLANES, MOST_PLANES))
    spacing = (greatest - least) / (count - 1)

    def scored(level: int, energies: Array, depths: _Depths) -> Array:
        # A source may have fewer levels than the reference.
        quads = [source.levels[min(level, len(source.levels) - 1)].quads for source in sources]
        return _scores(backend, reference.levels[level].texture, energies, quads, warps, depths)

    depths = _Depths(None, least, spacing, count)
    volume = _add_blurred(backend, scored(0, energies[0], depths), 1, WIDE_WINDOW_WEIGHT)
    inverse, best = _peak(backend, volume, depths, least)
    for level, (texture, _) in enumerate(reference.levels):
        # Windows now follow the surface found so far, so slanted ground matches as well as a wall.
        step = 0.7 * spacing / 2**level
        depths = _Depths(_surface(backend, inverse, texture.shape), -OFFSETS * step, step, 2 * OFFSETS + 1)
        inverse, best = _peak(backend, scored(level, energies[level], depths), depths, least)
    return inverse, best, spacing


def box_mean(backend: Backend, image: Array) -> Array:
    """Returns the mean over the 3x3 pixels around each pixel."""
    means = backend.zeros(image.shape)
    backend.launch(kernels.BoxMean(image, means), image.shape)
    return means


def _add_blurred(backend: Backend, image: Array, own_weight: float, blurred_weight: float) -> Array:
    result = backend.zeros(image.shape)
    backend.launch(kernels.AddBlurred(image, result, own_weight, blurred_weight), image.shape)
    return result


def _energies(backend: Backend, texture: Array) -> Array:
    """The mean square over 6x6 pixels, at every second one."""
    cells = backend.zeros((texture.shape[0] // 2, texture.shape[1] // 2))
    backend.launch(kernels.CellEnergies(texture, cells), cells.shape)
    return box_mean(backend, cells)


def _scores(
    backend: Backend,
    texture: Array,
    energies: Array,
    sources: Sequence[Array],
    warps: NDArray[np.float64],
    depths: _Depths,
) -> Array:
    """For each depth and cell, the mean over the sources of the squared positive correlation."""
    scores = backend.zeros((depths.number, *energies.shape))
    chunk = min(depths.number, max(1, SCORES_AT_ONCE // energies.size))
    products, squares = (backend.zeros((chunk, *energies.shape)) for _ in range(2))
    has_surface, surface = depths.surface is not None, texture if depths.surface is None else depths.surface
    for quads, warp in zip(sources, warps, strict=True):
        in_pixels = _pixel_warp(warp, texture.shape, quads.shape)
        for start in range(0, depths.number, chunk):
            part, first = scores[start : start + chunk], depths.first + start * depths.step
            arrays, (rows, columns) = (texture, surface, quads, products, squares), quads.shape
            warped = kernels.WarpSource(*arrays, in_pixels, columns, rows, has_surface, first, depths.step)
            backend.launch(warped, part.shape)
            backend.launch(
                kernels.AddCorrelation(products, squares, energies, part, 1 / len(sources)), part.shape
            )
    return scores


def _pixel_warp(warp: NDArray[np.float64], size: Sequence[int], quads: Sequence[int]) -> NDArray[np.float64]:
    """Converts a warp between frames that run from -1 to 1 into one between pixels.

    In the quads, the source's first pixel lies at 1.
    """
    (height, width), (rows, columns) = size, np.subtract(quads, 2)
    from_pixels = np.eye(4)
    from_pixels[:2, :3] = (2 / width, 0, 1 / width - 1), (0, 2 / height, 1 / height - 1)
    to_quads = np.array([(columns / 2, 0, columns / 2 + 0.5), (0, rows / 2, rows / 2 + 0.5), (0, 0, 1)])
    in_pixels: NDArray[np.float64] = to_quads @ warp @ from_pixels
    return in_pixels


def _peak(backend: Backend, scores: Array, depths: _Depths, least: float) -> tuple[Array, Array]:
    """Each cell's best inverse depth, and its score."""
    inverse, best = (backend.zeros(scores.shape[1:]) for _ in range(2))
    has_surface, surface = depths.surface is not None, scores if depths.surface is None else depths.surface
    values = depths.number, has_surface, depths.first, depths.step, least
    backend.launch(kernels.BestDepth(scores, surface, inverse, best, *values), best.shape)
    return inverse, best


def _surface(backend: Backend, inverse: Array, size: tuple[int, ...]) -> Array:
    """Returns the inverse depths with lone outliers removed by a median filter, and enlarged to that size."""
    medians, surface = backend.zeros(inverse.shape), backend.zeros(size)
    backend.launch(kernels.MedianOfNine(inverse, medians), inverse.shape)
    backend.launch(kernels.EnlargeBilinear(medians, surface, inverse.shape[1], inverse.shape[0]), size)
    return surface


def _filled(backend: Backend, sums: Array, fallback: float) -> Array:
    """Fills holes by pull-push (Gortler et al. 1996): weighted means, over ever wider windows where few
    pixels are known.
    """
    _, height, width = sums.shape
    if height * width == 1:
        coarser = backend.array([[fallback]], np.float32)
    else:
        halved = backend.zeros((3, (height + 1) // 2, (width + 1) // 2))
        backend.launch(kernels.HalveSums(sums, halved, width, height), halved.shape)
        coarser = _filled(backend, halved, fallback)
    filled = backend.zeros((height, width))
    backend.launch(kernels.FillGaps(sums, coarser, filled, coarser.shape[1], coarser.shape[0]), filled.shape)
    return filled
