"""What alpha, masks and black borders mean: that nothing is there, or that those pixels are to be ignored.

If nothing is there, no surface that the other photos agree on can lie behind those pixels.
"""

from collections.abc import Iterable
from math import isnan
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from ...capture.capture import sample
from ...capture.photos import WHOLE
from .landmarks import in_frame
from .photo_set import Photo, PhotoSet, resample_bytes

SAMPLED_PHOTOS = 48
MARGIN_CELLS = 64  # along the frame's width; a point within one of an outline proves nothing
# Points behind cut-out pixels, over as many as chance would put there. Each kind leans to its usual meaning.
ALPHA_LIMIT, MASK_LIMIT, BORDER_LIMIT = 0.2, 0.03, 0.1
LEAST_EMPTY_SHARE = 0.2  # of the frames, for masks that outline a subject, or a backdrop
LEAST_BORDER_SHARE = 0.01  # for black to pass as a border where the points cannot tell
LEAST_EXPECTED = 30
DARK = 0.15  # a point that is no brighter may truly look black
BORDER_BLUR = 2  # pixels


class Meanings(NamedTuple):
    """Whether each kind of cutout shows what is there. A black border then is a black backdrop."""

    alpha_is_empty: bool = True
    mask_is_empty: bool = False
    border_is_scene: bool = True


ALL_IGNORED = Meanings(alpha_is_empty=False, border_is_scene=False)


def find_meanings(photos: PhotoSet, among: Iterable[int], points: Tensor, brightness: Tensor) -> Meanings:
    """`points` lie on surfaces that several photos `among` those agree on."""
    chosen = _sample(photos.cut_out.intersection(among))
    behind, expected, shares = torch.zeros((3, 3))
    for index in chosen:
        seen = in_frame(photos.cameras[index], points)
        for kind, layer in enumerate(photos[index].cutouts):
            if layer is not None:
                is_border = kind == 2
                judges = seen.take(brightness[seen.points] > DARK) if is_border else seen
                is_cut = (layer if is_border else _widened(layer)) == 0
                behind[kind] += float(judges.read(is_cut).sum())
                expected[kind] += float(is_cut.float().mean()) * len(judges.points)
                shares[kind] += float((layer == 0).float().mean()) / len(chosen)
    alpha, mask, border = (behind / expected).where(expected >= LEAST_EXPECTED, torch.nan).tolist()
    return Meanings(
        alpha_is_empty=not alpha > ALPHA_LIMIT,
        mask_is_empty=mask < MASK_LIMIT and bool(shares[1] > LEAST_EMPTY_SHARE),
        border_is_scene=not LEAST_BORDER_SHARE < shares[2] < LEAST_EMPTY_SHARE
        if isnan(border)
        else border < BORDER_LIMIT,
    )


def explained(meanings: Meanings, photos: PhotoSet) -> list[str]:
    """Notes for the user, on the photos as they were read."""
    layers = [photos[index].cutouts for index in _sample(photos.cut_out)]
    has_alpha, has_mask, has_border = (any(each[kind] is not None for each in layers) for kind in range(3))
    notes = []
    for is_present, name, is_empty in zip(
        (has_alpha, has_mask), ("Transparent", "Masked"), meanings, strict=False
    ):
        if is_present:
            verdict = "show empty space" if is_empty else "are ignored"
            notes.append(f"{name} pixels {verdict}. The setting mask_meaning can change that.")
    if has_border and not meanings.border_is_scene:
        notes.append("The photos' blank borders are ignored.")
    return notes


def interpreted(photo: Photo, meanings: Meanings) -> Photo:
    """With empty space as its alpha, and all that is to be ignored black, under a mask of 0 and 255."""
    colors, alpha = photo.colors, photo.alpha
    kept: list[Tensor] = []
    if alpha is not None and not meanings.alpha_is_empty:
        kept.append(alpha)
        alpha = None
    if photo.mask is not None and meanings.mask_is_empty:
        colors = _times(colors, photo.mask)
        alpha = photo.mask if alpha is None else _times(alpha, photo.mask)
    elif photo.mask is not None:
        kept.append(photo.mask)
    if photo.filled is not None and not meanings.border_is_scene:
        kept.append(255 - _dilated(255 - photo.filled, BORDER_BLUR))
    if not kept:
        return Photo(colors, alpha, depth=photo.depth)
    is_kept = torch.stack(kept).amin(dim=0) >= WHOLE
    return Photo(colors * is_kept, alpha, is_kept.byte().mul_(255), depth=photo.depth)


def is_shown(photos: PhotoSet, points: Tensor) -> Tensor:
    """False for points that most of the interpreted photos cut out."""
    votes = points.new_zeros(len(points))
    for index in _sample(photos.cut_out):
        seen = in_frame(photos.cameras[index], points)
        votes[seen.points] += 1
        for layer in photos[index].cutouts:
            if layer is not None:
                votes[seen.points] -= 2 * (seen.read(layer) == 0)
    # Where only some photos have cutouts, the others show the point.
    return (votes >= 0) | (2 * len(photos.cut_out) < len(photos))


def _times(levels: Tensor, factors: Tensor) -> Tensor:
    return (levels * (factors / 255)).round_().byte()


def _sample(indices: set[int]) -> list[int]:
    return list(sample(sorted(indices), SAMPLED_PHOTOS))


def _widened(layer: Tensor) -> Tensor:
    height, width = layer.shape
    size = max(1, round(2 * MARGIN_CELLS * height / width)), 2 * MARGIN_CELLS
    return _dilated(resample_bytes(layer, size), 1)


def _dilated(layer: Tensor, reach: int) -> Tensor:
    side = 2 * reach + 1
    rows = max_pool2d(layer[None].float(), (1, side), 1, (0, reach))
    return max_pool2d(rows, (side, 1), 1, (reach, 0))[0].byte()
