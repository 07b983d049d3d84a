"""Measuring the lens's vignette before training, from points that two photos show at different radii."""

import torch

from ...core.vignette import squared_radius
from ..stereo.surfaces import Sightings
from .pair_fit import fit_pairs

USABLE_BRIGHTNESS = (0.08, 0.9)  # darker is noisy, and brighter may be clipped
TYPICAL_ERROR = 0.14  # of a pair's log odds ratio
LEAST_SIGNIFICANCE = 5  # standard errors
# Where points keep to one part of the frame, as on an object in its middle, sheen passes for a vignette.
LEAST_TRAVEL = 0.14  # the spread of a pair's difference in squared radius
STRENGTHS = (0.1, 1.5)  # less is not worth undoing, and more is no lens's


def fit_vignette(sightings: Sightings, aspects: torch.Tensor) -> float:
    """The strength of `core.vignette.falloff`, or zero if the photos do not show one clearly.

    Each photo's exposure is fitted with it, so that a change of that is not taken for a vignette.
    `aspects` holds each map's width over its height.
    """
    low, high = USABLE_BRIGHTNESS
    usable = ((sightings.brightness > low) & (sightings.brightness < high)).all(dim=0)
    maps, places, brightness = (values[:, usable] for values in sightings)
    radii = squared_radius(places[..., 0], places[..., 1], aspects[maps])
    if maps.shape[1] < 10 * len(aspects) or (radii[0] - radii[1]).std() < LEAST_TRAVEL:
        return 0.0
    pairs, places_out, levels = (values.numpy(force=True) for values in (maps, radii, brightness.logit()))
    _, strength, standard_error, _ = fit_pairs(
        pairs, places_out, levels[..., None], len(aspects), TYPICAL_ERROR
    )
    is_clear = strength > max(STRENGTHS[0], LEAST_SIGNIFICANCE * standard_error)
    return min(strength, STRENGTHS[1]) if is_clear else 0.0
