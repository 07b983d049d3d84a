"""Depth maps of chosen photos, by stereo."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor

from ...core.camera import Camera
from ..photos.cutouts import ALL_IGNORED, Meanings, interpreted
from ..photos.depth_prior import resample_depth
from ..photos.exposure import exposed, rolled_off
from ..photos.photo_set import PhotoSet, resample
from .partners import PARTNERS, Match, plan_matches
from .sweep import Depth, Shot, box_mean, find_depth, prepare_shot

NEARLY_CLIPPED = 0.9
PROBES, PROBE_PHOTOS, PROBE_PIXELS = 3, 5, 30_000
FIRST_PROBE = 3  # times the cameras' spacing


class DepthMap(NamedTuple):
    camera: Camera  # on the map's grid
    inverse: Tensor
    trusted: Tensor  # the inverse depth again; zero where nothing is there, and NaN if in doubt
    plane_spacing: float
    colors: Tensor  # (3, height, width)
    brightness: Tensor
    detail: Tensor
    is_shown: Tensor  # false where the photo is to be ignored
    photo: int


class KnownDepths(Protocol):
    """What earlier sweeps of the same photos found."""

    def get(self, key: str) -> Depth | None: ...
    def put(self, key: str, depth: Depth) -> None: ...


def depth_maps(
    photos: PhotoSet,
    matches: Iterable[Match],
    pixels: int,
    meanings: Meanings,
    known: KnownDepths | None = None,
) -> Iterator[DepthMap]:
    @lru_cache(maxsize=16 * PARTNERS)
    def shot(index: int) -> Shot:
        photo = interpreted(photos[index], meanings)
        red, green, blue = photo.colors
        grey = (red.float() + green + blue).div_(3 * 255)
        return prepare_shot(photos.cameras[index], grey, photo.mask, pixels)

    for match in matches:
        anchor, photo = shot(match.anchor), interpreted(photos[match.anchor], meanings)
        key = json.dumps([match, pixels, meanings])
        if not (depth := known and known.get(key)):
            depth = find_depth(anchor, [shot(index) for index in match.partners], match.inverse_depths)
            if known:
                known.put(key, depth)
        size, is_shown = depth.inverse.shape, torch.ones_like(depth.is_matched)
        if photo.mask is not None:
            is_shown = resample(photo.mask[None].float(), size)[0] > 254.99
        trusted = depth.inverse.where(depth.is_matched & is_shown, torch.nan)
        if photo.alpha is not None:
            alpha = resample(photo.alpha[None].float(), size)[0] / 255
            trusted = trusted.where(alpha > 0.5, torch.nan).where(alpha > 0, 0)
        colors = resample(photo.colors.float(), size) / 255
        detail = box_mean(resample(anchor.textures[-1].square()[None], size)[0]).sqrt_()
        camera, spacing = anchor.camera.resized(size[1], size[0]), depth.plane_spacing
        yield DepthMap(
            camera,
            depth.inverse,
            trusted,
            spacing,
            colors,
            colors.mean(dim=0),
            detail,
            is_shown,
            match.anchor,
        )


def revised(
    found: DepthMap, prior: Tensor | None, exposure: NDArray[np.float64], rolls_off: bool
) -> DepthMap:
    """At the mean exposure, and with a prior's inverse depth in place of guesses."""
    if prior is not None:
        prior = resample_depth(prior, found.inverse.shape)
        found = found._replace(inverse=prior.where(found.trusted.isnan() & prior.isfinite(), found.inverse))
    if (exposure != 1).any():
        colors = (rolled_off if rolls_off else exposed)(
            found.colors.clamp(0, 1), found.colors.new_tensor(1 / exposure)[:, None, None]
        )
        brightness = colors.mean(dim=0).where(found.colors.amax(dim=0) < NEARLY_CLIPPED, 1)
        found = found._replace(colors=colors, brightness=brightness, detail=found.detail / exposure.mean())
    return found


def probed_distance(photos: PhotoSet, farthest: float) -> float:
    """The scene's depth where no points tell it, by a few small sweeps that begin near the cameras."""
    positions = np.array([camera.position for camera in photos.cameras])
    gaps, _ = KDTree(positions).query(positions, [min(PARTNERS + 1, len(positions))])
    distance, found = float(np.clip(FIRST_PROBE * np.median(gaps), farthest / 100, farthest)), farthest
    for _ in range(PROBES):
        matches = plan_matches(photos.cameras, np.empty((0, 3), np.float32), distance, PROBE_PHOTOS)
        inverse = [
            each.trusted[each.trusted > 0] for each in depth_maps(photos, matches, PROBE_PIXELS, ALL_IGNORED)
        ]
        if not sum(map(len, inverse)):
            break
        distance = found = 1 / float(torch.cat(inverse).median())
    return found
