"""Finding out what a photo's cutouts mean. A cutout is its alpha, its mask or a black border.

Each can mean that nothing is there, or that those pixels are to be ignored. If nothing is there, no surface
that the other photos agree on can lie behind those pixels.
"""

from collections.abc import Iterable
from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from ...capture.capture import sample
from ...capture.photos import WHOLE
from ...kernels.array import Array
from ...kernels.elements.photos import MultiplyLevels
from ...raster.backends import Backend
from .photo import Photo, intersection, resample
from .photo_set import PhotoSet
from .visibility import in_frame

SAMPLED_PHOTOS = 48
MARGIN_CELLS = 64  # cells along the frame's width; a point within one cell of an outline proves nothing
# A cutout counts as empty space if the points behind it are fewer than this share of those that chance would
# put there. The limits favour each kind's usual meaning.
ALPHA_LIMIT, MASK_LIMIT, BORDER_LIMIT = 0.2, 0.03, 0.1
LEAST_EMPTY_SHARE = 0.2  # of the frames, for masks that outline a subject, or a backdrop
LEAST_BORDER_SHARE = 0.01  # for black to pass as a border where the points cannot tell
LEAST_EXPECTED = 30
DARK = 0.15  # a point that is no brighter may truly look black


class Meanings(NamedTuple):
    """For each kind of cutout, whether it shows the scene as it is, rather than pixels to ignore.

    A black border that does is a black backdrop.
    """

    alpha_is_empty: bool = True
    mask_is_empty: bool = False
    border_is_scene: bool = True
    # Where masks outline a subject, a photo without one would teach the background, which comes out as fog.
    ignores_unmasked: bool = False


ALL_IGNORED = Meanings(alpha_is_empty=False, border_is_scene=False)


def lacks_a_few_masks(photos: PhotoSet) -> bool:
    """Whether most photos have a mask, but not all."""
    has_masks = any(photos[index].mask is not None for index in _sample(photos.cut_out))
    return has_masks and len(photos) / 2 < len(photos.cut_out) < len(photos)


def find_meanings(
    photos: PhotoSet, among: Iterable[int], points: NDArray[np.float32], brightness: NDArray[np.float32]
) -> Meanings:
    """Judges by the photos whose indices are in `among`.

    `points` must lie on surfaces that several photos agree on.
    """
    chosen = _sample(photos.cut_out.intersection(among))
    behind, expected, shares = np.zeros((3, 3))
    for index in chosen:
        seen = in_frame(photos.cameras[index], points)
        for kind, layer in enumerate(photos[index].cutouts):
            if layer is not None:
                is_border, levels = kind == 2, layer.read()
                judges = seen.take(brightness[seen.points] > DARK) if is_border else seen
                is_cut = (levels if is_border else _widened(photos.backend, layer)) == 0
                behind[kind] += judges.read(is_cut).sum()
                expected[kind] += np.count_nonzero(is_cut) / is_cut.size * len(judges.points)
                shares[kind] += (1 - np.count_nonzero(levels) / levels.size) / len(chosen)
    alpha, mask, border = (behind / np.where(expected >= LEAST_EXPECTED, expected, np.nan)).tolist()
    return Meanings(
        alpha_is_empty=not alpha > ALPHA_LIMIT,
        mask_is_empty=mask < MASK_LIMIT and bool(shares[1] > LEAST_EMPTY_SHARE),
        border_is_scene=not LEAST_BORDER_SHARE < shares[2] < LEAST_EMPTY_SHARE
        if isnan(border)
        else border < BORDER_LIMIT,
    )


def explained(meanings: Meanings, photos: PhotoSet) -> list[str]:
    """Returns notes that tell the user how the cutouts were understood.

    The photos must still be as they were read.
    """
    layers = [photos[index].cutouts for index in _sample(photos.cut_out)]
    has_alpha, has_mask, has_border = (any(each[kind] is not None for each in layers) for kind in range(3))
    notes = []
    for is_present, name, is_empty in zip(
        (has_alpha, has_mask), ("Transparent", "Masked"), meanings, strict=False
    ):
        if is_present:
            verdict = "show empty space" if is_empty else "are ignored"
            notes.append(f"{name} pixels {verdict}. The setting mask_meaning can change that.")
    if meanings.ignores_unmasked:
        count = len(photos) - len(photos.cut_out)
        notes.append(f"{count} of {len(photos)} photos have no mask round the subject, and are left out.")
    if has_border and not meanings.border_is_scene:
        notes.append("The photos' blank borders are ignored.")
    return notes


def interpreted(backend: Backend, photo: Photo, meanings: Meanings) -> Photo:
    """Applies the meanings to a photo.

    Its alpha then marks empty space only. Pixels to ignore are black, and zero in a mask of 0 and 255.
    """
    colors, alpha = photo.colors, photo.alpha
    kept: list[Array] = []
    if alpha is not None and not meanings.alpha_is_empty:
        kept.append(alpha)
        alpha = None
    if photo.mask is not None and meanings.mask_is_empty:
        colors = _times(backend, colors, photo.mask)
        alpha = photo.mask if alpha is None else _times(backend, alpha, photo.mask)
    elif photo.mask is not None:
        kept.append(photo.mask)
    elif meanings.ignores_unmasked and photo.alpha is None:
        kept.append(backend.zeros(tuple(photo.size), np.uint8))
    if photo.border is not None and not meanings.border_is_scene:
        kept.append(photo.border)
    if not kept:
        return Photo(colors, alpha, depth=photo.depth)
    mask = kept[0]
    for layer in kept:
        mask = intersection(backend, mask, layer, WHOLE)
    return Photo(_times(backend, colors, mask), alpha, mask, depth=photo.depth)


def is_shown(photos: PhotoSet, points: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Returns False for each point that most of the photos cut out.

    The photos must have been `interpreted`.
    """
    votes = np.zeros(len(points), int)
    for index in _sample(photos.cut_out):
        seen = in_frame(photos.cameras[index], points)
        votes[seen.points] += 1
        for layer in photos[index].cutouts:
            if layer is not None:
                votes[seen.points] -= 2 * (seen.read(layer.read()) == 0)
    # Where only some photos have cutouts, the others show the point.
    return (votes >= 0) | (2 * len(photos.cut_out) < len(photos))


def _times(backend: Backend, levels: Array, factors: Array) -> Array:
    product = backend.zeros(levels.shape, np.uint8)
    backend.launch(MultiplyLevels(levels, factors, product), levels.shape)
    return product


def _sample(indices: set[int]) -> list[int]:
    return list(sample(sorted(indices), SAMPLED_PHOTOS))


def _widened(backend: Backend, layer: Array) -> NDArray[np.uint8]:
    height, width = layer.shape
    size = max(1, round(2 * MARGIN_CELLS * height / width)), 2 * MARGIN_CELLS
    widened: NDArray[np.uint8] = maximum_filter(resample(backend, layer, size).read(), 3)
    return widened
