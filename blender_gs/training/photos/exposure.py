"""Each photo's exposure and white balance: a gain for each channel, in linear light.

Except in its darkest levels, sRGB turns such a gain into a factor on (value + TOE). A camera's tone curve,
where there is one, also rolls highlights off instead of clipping them.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...capture.photos import WHOLE
from ...core.constants import MAX_SH_DEGREE
from ...core.progress import Observer
from ...core.vignette import shade, squared_radius
from ...kernels.elements.photos import CLIPPED_LEVEL, TOE, MapLevels, SampleColors
from ...raster.backends import Backend
from .pair_fit import fit_pairs
from .photo import Photo, intersection
from .photo_set import PhotoSet
from .tone_errors import ToneErrors, fit_tone_errors
from .visibility import in_sight

__all__ = ["STOP", "TOE", "Exposures", "exposed", "fit_exposures"]

GAMMA = 2.4
PATCHES = (
    15_000  # colours are compared as if a photo had so many pixels, so a point's exact place matters little
)
MOST_OBSERVATIONS, ALL_OBSERVATIONS = 1000, 1_000_000  # in a photo, and in all
DARKEST = 0.04
TYPICAL_ERROR = 0.05  # in the log ratio of a point's colours in two photos
STOP = np.log(2) / GAMMA  # as the logarithm of a factor
LEAST_SPREAD = 0.07 * STOP  # slighter differences are as likely the fit's own errors
LEAST_SIGNIFICANCE = 4  # standard errors
OUTLIER = 4  # times the least spread, for a single photo among equal ones
# The most that glossy reflections change a whole photo's brightness and tint, relative to how much they
# scatter its points' colours.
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


@dataclass(frozen=True, eq=False)
class Exposures:
    factors: NDArray[np.float64]  # (photos, 3), where one is the photos' mean
    rolls_off: bool  # If so, the photos are evened out. Otherwise each render is given its photo's exposure.
    tone_errors: ToneErrors | None = None

    @classmethod
    def even(cls, photo_count: int) -> Self:
        return cls(np.ones((photo_count, 3)), rolls_off=False)

    def undone(self, photos: NDArray[np.intp], colors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Converts (n, 3) colours to the mean exposure.

        `photos` has the index of the photo that each came from.
        """
        if (self.factors == 1).all():
            return colors
        inverse = (1 / self.factors).astype(np.float32)[photos]
        undone: NDArray[np.float32] = (rolled_off if self.rolls_off else exposed)(colors, inverse)
        return undone

    def evened(self, backend: Backend, index: int, photo: Photo) -> Photo:
        """Returns the photo without its tone errors, and at the mean exposure if highlights roll off.

        Clipped highlights could not be brought back, so a photo that clips keeps its exposure.
        """
        if not (self.rolls_off or self.tone_errors):
            return photo
        values, factors = np.arange(256) / 255, self.factors[index, :, None]
        table = (rolled_off if self.rolls_off else exposed)(values, 1 / factors)
        if self.tone_errors:
            table -= self.tone_errors.at(index, table) * (values < CLIPPED_LEVEL / 255)
        table = 255 * (table if self.rolls_off else exposed(table, factors))
        colors = backend.zeros(photo.colors.shape, np.uint8)
        backend.launch(MapLevels(photo.colors, backend.array(table, np.float32), colors), colors.shape)
        return photo._replace(colors=colors)


def fit_exposures(photos: PhotoSet, points: NDArray[np.float32], observer: Observer) -> Exposures:
    """Fits each photo's exposure from the colours that it shows at `points`, which must
    be in random order.
    """
    most = min(MOST_OBSERVATIONS, ALL_OBSERVATIONS // len(photos))
    indices = observer.counted(range(len(photos)), "Comparing exposures")
    parts = [_observations(photos, index, points, most) for index in indices]
    owners = np.repeat(np.arange(len(photos)), [len(part[0]) for part in parts])
    which, radii, colors = (np.concatenate(values) for values in zip(*parts, strict=True))
    # Each observation of a point is paired with another, at random.
    order = np.random.default_rng(0).permutation(len(which))
    order = order[which[order].argsort(kind="stable")]
    pairs = np.stack([order[:-1], order[1:]])[:, np.diff(which[order]) == 0]
    if pairs.shape[1] < 10 * len(photos):
        return Exposures.even(len(photos))
    levels = np.log(colors[pairs] + TOE)
    logs, _, _, scatter = fit_pairs(owners[pairs], radii[pairs], levels, len(photos), TYPICAL_ERROR)
    axes = np.array([camera.world_to_camera[2, :3] for camera in photos.cameras])
    logs -= logs.mean(axis=0)
    grey = logs.mean(axis=1, keepdims=True)
    noise = max(LEAST_SPREAD, LEAST_SIGNIFICANCE * scatter * (len(photos) / pairs.shape[1]) ** 0.5)
    tint = _clear_part(logs - grey, axes, SHEEN_TINT * scatter, noise)
    logs = _clear_part(grey, axes, SHEEN * scatter, noise) + tint
    first_logs, second_logs = logs[owners[pairs]]
    changes = first_logs - second_logs
    rolls_off = bool(logs.any()) and _bend(colors[pairs], changes, np.subtract(*radii[pairs])) > LEAST_BEND
    exposures = Exposures(np.exp(logs), rolls_off)
    if not logs.any():  # a camera that kept its exposure is taken to have kept its tone curve too
        return exposures
    evened = exposures.undone(owners, colors)[pairs]
    return replace(exposures, tone_errors=fit_tone_errors(owners[pairs], radii[pairs], evened, len(photos)))


def _bend(colors: NDArray[np.float32], changes: NDArray[np.float64], travels: NDArray[np.float32]) -> float:
    """Measures the tone curve's roll-off: how much less a change of exposure shows for each unit that a
    colour is brighter.
    """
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
    """Returns the log exposures without the fit's noise, and without sheen (glossy reflections), which the
    splats should show.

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


def _observations(
    photos: PhotoSet, index: int, points: NDArray[np.float32], most: int
) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.float32]]:
    """The points that a photo shows well: their indices, squared radii in the frame, and colours."""
    backend, camera, photo = photos.backend, photos.cameras[index], photos[index]
    seen, mask = in_sight(camera, points).take(slice(most)), None
    for layer in photo.cutouts:
        if layer is not None:
            mask = intersection(backend, layer, layer if mask is None else mask, WHOLE)
    size, samples = (camera.width, camera.height), backend.zeros((4, len(seen.points)))
    places = backend.array(((seen.places + 1) / 2 * size).T, np.float32)
    radius = max(1.0, (camera.width * camera.height / PATCHES) ** 0.5)
    arrays = photo.colors, photo.colors if mask is None else mask, places, samples
    backend.launch(SampleColors(*arrays, *size, radius, has_mask=mask is not None), len(seen.points))
    colors, usable_shares = np.hsplit(samples.read().T, [3])
    is_usable = (usable_shares[:, 0] > 0.99) & (colors.min(axis=1) > DARKEST)
    across, down = seen.places[is_usable].T
    return (
        seen.points[is_usable],
        squared_radius(across, down, camera.width / camera.height),
        colors[is_usable],
    )
