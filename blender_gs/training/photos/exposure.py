"""Each photo's exposure and white balance: a gain for each channel, in linear light.

But for its darkest levels, sRGB turns such a gain into a factor on the value plus TOE. A camera's
tone curve, where there is one, also rolls highlights off instead of clipping them.
"""

from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import grid_sample

from ...core.constants import MAX_SH_DEGREE
from ...core.pixels import to_8_bit
from ...core.progress import Observer
from ...core.vignette import falloff, shade, squared_radius
from .landmarks import in_sight
from .pair_fit import fit_pairs
from .photo_set import Photo, PhotoSet, resample_bytes

TOE, GAMMA = 0.055, 2.4
THUMBNAIL_PIXELS = 25_000  # colours are compared at this size, where a point's exact place matters little
MOST_SIGHTINGS, ALL_SIGHTINGS = 1000, 1_000_000  # in a photo, and in all
CLIPPED_LEVEL, DARKEST = 250, 0.04
TYPICAL_ERROR = 0.05  # of a pair's log ratio
STOP = np.log(2) / GAMMA  # as the logarithm of a factor
LEAST_SPREAD = 0.07 * STOP  # slighter differences are as likely the fit's own errors
LEAST_SIGNIFICANCE = 4  # standard errors
OUTLIER = 4  # times the least spread, for a single photo among equal ones
# The most that sheen changes whole photos by, over how much it scatters their points.
SHEEN, SHEEN_TINT = 0.7, 0.35
PHOTOS_PER_TERM = 3
SHOULDER = 4  # the higher, the nearer to white a tone curve bends
SAFE_FROM_CLIPPING = 0.8
LEAST_BEND = 0.15  # the share by which a change of exposure fades from black to white, under such a curve


def exposed(values: Any, factors: Any) -> Any:
    """sRGB values from 0 to 1, as a photo with these factors would show them. Not clipped."""
    return (values + TOE) * factors - TOE


def rolled_off(values: Any, factors: Any) -> Any:
    """As `exposed`, but white stays white."""
    return (1 + TOE) * shade(((values + TOE) / (1 + TOE)) ** SHOULDER, factors**SHOULDER) ** (
        1 / SHOULDER
    ) - TOE


def evened(photo: Photo, factors: NDArray[np.float64]) -> Photo:
    """A photo whose highlights roll off, at the mean exposure."""
    table = rolled_off(np.arange(256) / 255, 1 / factors[:, None])
    levels = photo.colors.new_tensor(to_8_bit(table))
    return photo._replace(colors=levels.gather(1, photo.colors.flatten(1).long()).view_as(photo.colors))


def fit_exposures(photos: PhotoSet, points: Tensor, observer: Observer) -> tuple[NDArray[np.float64], bool]:
    """The factors, (photos, 3), where one is the photos' mean; and whether highlights roll off.

    `points` must be in random order.
    """
    most = min(MOST_SIGHTINGS, ALL_SIGHTINGS // len(photos))
    indices = observer.counted(range(len(photos)), "Comparing exposures")
    parts = [_sightings(photos, index, points, most) for index in indices]
    owners = np.repeat(np.arange(len(photos)), [len(part[0]) for part in parts])
    which, radii, colors = (torch.cat(values).numpy(force=True) for values in zip(*parts, strict=True))
    # Each sighting of a point is paired with another, at random.
    order = np.random.default_rng(0).permutation(len(which))
    order = order[which[order].argsort(kind="stable")]
    pairs = np.stack([order[:-1], order[1:]])[:, np.diff(which[order]) == 0]
    if pairs.shape[1] < 10 * len(photos):
        return np.ones((len(photos), 3)), False
    levels = np.log(colors[pairs] + TOE)
    logs, _, _, scatter = fit_pairs(owners[pairs], radii[pairs], levels, len(photos), TYPICAL_ERROR)
    axes = np.array([camera.world_to_camera[2, :3] for camera in photos.cameras])
    logs -= logs.mean(axis=0)
    grey = logs.mean(axis=1, keepdims=True)
    noise = max(LEAST_SPREAD, LEAST_SIGNIFICANCE * scatter * (len(photos) / pairs.shape[1]) ** 0.5)
    tint = _clear_part(logs - grey, axes, SHEEN_TINT * scatter, noise)
    logs = _clear_part(grey, axes, SHEEN * scatter, noise) + tint
    changes = np.subtract(*logs[owners[pairs]])
    return np.exp(logs), bool(logs.any()) and _bend(
        colors[pairs], changes, np.subtract(*radii[pairs])
    ) > LEAST_BEND


def without_vignette(photo: Photo, strength: float, factors: NDArray[np.float64]) -> Photo:
    """The vignette is that of the mean exposure, so it is taken out there."""
    colors = photo.colors
    gains = _falloff(-strength, colors.shape[2], colors.shape[1], colors.device)
    values = colors / 255
    if (factors == 1).all():
        return photo._replace(colors=shade(values, gains).mul_(255).round_().byte())
    scales = values.new_tensor(factors)[:, None, None]
    usual = exposed(values, 1 / scales).clamp_(0, 1)
    values += shade(usual, gains).sub_(usual).mul_(scales)
    levels = values.mul_(255).round_().clamp_(0, 255).byte()
    return photo._replace(colors=levels.masked_fill_(colors >= CLIPPED_LEVEL, 255))


def _bend(colors: NDArray[np.float32], changes: NDArray[np.float64], travels: NDArray[np.float32]) -> float:
    """How much less the pairs' changes of exposure show, for each unit that their colours are brighter."""
    # Of the pairs that may clip, only those that happened to come out dim were kept, which looks like a bend.
    is_safe = colors.mean(axis=0).max(axis=1) * np.exp(np.abs(changes).max(axis=1) / 2) < SAFE_FROM_CLIPPING
    colors, changes, travels = colors[:, is_safe], changes[is_safe], travels[is_safe]
    if not len(changes):
        return 0.0
    middles, differences = colors.mean(axis=0), (colors[0] - colors[1]).ravel()
    linear = changes * (middles + TOE)
    causes = (linear, linear * (middles.mean() - middles), travels[:, None] * middles * (1 - middles))
    design, weights = np.stack(causes, axis=-1).reshape(-1, 3), np.ones_like(differences)
    for _ in range(4):
        solution = np.linalg.lstsq(design * weights[:, None], differences * weights)[0]
        weights = 1 / np.hypot(1, (design @ solution - differences) / (TYPICAL_ERROR / 2))
    return float(solution[1])


def _clear_part(
    logs: NDArray[np.float64], axes: NDArray[np.float64], most_sheen: float, noise: float
) -> NDArray[np.float64]:
    """Without the fit's noise, and without sheen, which is for the splats to show.

    Unlike exposure, sheen changes smoothly with the direction of view, and differs widely between points.
    A slight drift of exposure around a subject passes for it too, and does as little harm.
    """
    degree = min(MAX_SH_DEGREE, int((len(logs) / PHOTOS_PER_TERM) ** 0.5) - 1)
    smooth, by_chance = logs, 0.0
    if degree > 0:
        factors = np.hstack([axes, np.ones((len(axes), 1))])
        terms = factors[:, list(combinations_with_replacement(range(4), degree))].prod(axis=2)
        weights, _, rank, _ = np.linalg.lstsq(terms, logs, rcond=1e-6)
        smooth = terms @ weights
        by_chance = (logs - smooth).std() * (rank / (len(logs) - rank)) ** 0.5
    if 2 * by_chance <= smooth.std() < most_sheen:
        logs = logs - smooth
    least = max(noise, most_sheen / 2)
    return logs if logs.std() > least else logs * (np.abs(logs).max(axis=1, keepdims=True) > OUTLIER * least)


@lru_cache(maxsize=2)
def _falloff(strength: float, width: int, height: int, device: torch.device) -> Tensor:
    return torch.from_numpy(falloff(strength, width, height)).to(device)


def _sightings(photos: PhotoSet, index: int, points: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """The points that a photo shows well: their indices, squared radii in the frame, and colours."""
    camera, photo = photos.cameras[index], photos[index]
    seen = in_sight(camera, points).take(slice(most))
    is_clipped = photo.colors.amax(dim=0) >= CLIPPED_LEVEL
    sound = torch.stack(
        [(~is_clipped).byte() * 255, *(layer for layer in photo.cutouts if layer is not None)]
    )
    scale = min(1.0, (THUMBNAIL_PIXELS / is_clipped.numel()) ** 0.5)
    size = [max(1, round(side * scale)) for side in is_clipped.shape]
    planes = resample_bytes(torch.cat([photo.colors, sound.amin(dim=0, keepdim=True)]), size) / 255
    samples = grid_sample(planes[None], seen.places[None, None], "bilinear", "border", False)[0, :, 0]
    is_usable = (samples[3] > 0.99) & (samples[:3].amin(dim=0) > DARKEST)
    across, down = seen.places[is_usable].T
    radii = squared_radius(across, down, camera.width / camera.height)
    return seen.points[is_usable], radii, samples[:3, is_usable].T
