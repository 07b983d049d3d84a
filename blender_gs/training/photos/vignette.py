"""Measuring the lens's vignette from points that two photos show at different radii, and taking it out."""

import numpy as np
from numpy.typing import NDArray

from ...kernels.elements.photos import RemoveVignette
from ...raster.backends import Backend
from ..stereo.surfaces import Support, Surfaces
from .exposure import Exposures
from .pair_fit import fit_pairs
from .photo import Photo

MOST_POINTS, MOST_LOOKUPS = 60_000, 6_000_000  # points to fit it to, and points times depth maps
USABLE_BRIGHTNESS = (0.08, 0.9)  # darker is noisy, and brighter may be clipped
TYPICAL_ERROR = 0.14  # of a pair's log odds ratio
LEAST_SIGNIFICANCE = 5  # standard errors
# Where points keep to one part of the frame, as on an object in its middle, sheen passes for a vignette.
LEAST_TRAVEL = 0.14  # the spread of a pair's difference in squared radius
STRENGTHS = (0.1, 1.5)  # The range of strengths: less is not worth undoing, and no lens has more.


def fit_vignette(surfaces: Surfaces, exposures: Exposures) -> float:
    """Returns the strength of `core.vignette.falloff`, or zero if the photos do not show one clearly.

    What is left of each photo's exposure is fitted with it, so that it is not taken for a vignette.
    """
    map_count = len(surfaces.maps)
    sample = surfaces.pixels(Support.CONFIRMED, min(MOST_POINTS, MOST_LOOKUPS // map_count))
    pixels, pairs = np.unique(surfaces.two_views(surfaces.points(sample).positions), return_inverse=True)
    if not len(pixels):
        return 0.0
    points, (low, high) = surfaces.points(pixels), USABLE_BRIGHTNESS
    brightness = exposures.undone(points.photos, points.colors).mean(axis=1)
    may_be_clipped = (points.colors.max(axis=1) >= high) & (exposures.factors[points.photos] != 1).any(axis=1)
    pairs = pairs[:, ((brightness > low) & (brightness < high) & ~may_be_clipped)[pairs].all(axis=0)]
    radii, brightness = surfaces.squared_radii(pixels)[pairs], brightness[pairs]
    if pairs.shape[1] < 10 * map_count or (radii[0] - radii[1]).std() < LEAST_TRAVEL:
        return 0.0
    log_odds = np.log(brightness / (1 - brightness))[..., None]
    fit = fit_pairs(points.photos[pairs], radii, log_odds, len(exposures.factors), TYPICAL_ERROR)
    is_clear = fit.falloff > max(STRENGTHS[0], LEAST_SIGNIFICANCE * fit.falloff_error)
    return min(fit.falloff, STRENGTHS[1]) if is_clear else 0.0


def without_vignette(backend: Backend, photo: Photo, strength: float, factors: NDArray[np.float64]) -> Photo:
    """Removes a vignette that was measured at the mean exposure, from which this photo
    differs by `factors`.
    """
    colors = backend.zeros(photo.colors.shape, np.uint8)
    backend.launch(
        RemoveVignette(photo.colors, colors, factors, bool((factors != 1).any()), strength), colors.shape
    )
    return photo._replace(colors=colors)
