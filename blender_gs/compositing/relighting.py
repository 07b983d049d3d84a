"""The light that a capture was taken in, which decides how much a new lamp adds to it.

A matt surface's colour is its albedo times that light. So a lamp that casts the light L on it multiplies the
colour by 1 + L / brightness, where both are irradiances over pi: the colour that a white surface would have.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.pixels import to_linear, to_srgb
from ..core.splats import SH_DC, Splats, sigmoid
from ..film.light import Pixels
from ..meshing.depth_maps import EMPTY_DEPTH
from ..raster.renderer import Instance, Renderer
from .lighting import Probe, directions_of, fill_sky, main_light, panorama

# Photos cannot tell a dark surface in strong light from a bright one in weak light. The brightest surfaces
# are taken to be white paint or paper, unless the light that the capture shows is stronger than that needs.
WHITE_ALBEDO, WHITE_SHARE = 0.75, 0.03
HORIZON = -0.05  # the z of a unit direction, below which it is taken to hit a surface
FARTHEST_PERCENTILE = 90  # Surfaces beyond it count as that far, so that a horizon cannot decide.
LEAST_BRIGHTNESS = 0.005
NEIGHBOURS = 6
PANORAMA_WIDTH = 256
MOST_SPLATS = 100_000  # that are looked at in one go


class CapturedLight(NamedTuple):
    brightness: float
    albedo: NDArray[np.floating]  # the mean, in linear Rec. 709, with which a lamp's light bounces


def light_of_place(renderer: Renderer, instances: Sequence[Instance], probe: Probe) -> CapturedLight:
    """Estimates the captured light from a panorama at the probe.

    A missing sky is guessed, whatever the scene's world is.
    """
    pixels, distances = panorama(renderer, instances, probe, PANORAMA_WIDTH)
    fill_sky(pixels)
    upward = directions_of(*pixels.shape[:2])[..., 2]
    # What lies above the horizon may be the sky or a window, which is no surface.
    weights = pixels[..., 3] * np.sqrt(1 - upward**2) * (upward < HORIZON)
    # Surfaces count by their area, or whatever is next to the probe would decide.
    if len(known := distances[(weights > 0) & (distances < EMPTY_DEPTH)]):
        farthest = np.percentile(known, FARTHEST_PERCENTILE)
        weights *= (np.minimum(distances, farthest) / farthest) ** 2
    colours = pixels[..., :3] / np.maximum(pixels[..., 3:], 1e-3)
    return _estimate(colours.reshape(-1, 3), weights.ravel(), main_light(pixels)[1] / np.pi)


def light_of_object(splats: Splats) -> CapturedLight:
    """A lone object shows nothing of its lamps, so its own colours are all there is to go by."""
    some = splats.take(slice(None, None, len(splats) // MOST_SPLATS + 1))
    colours = to_linear((0.5 + SH_DC * some.sh[:, 0]).clip(0, 1))
    return _estimate(colours, sigmoid(some.opacity_logits), 0.0)


def _estimate(colours: Pixels, weights: NDArray[np.floating], seen_light: float) -> CapturedLight:
    weights = weights + 1e-12
    white = np.quantile(colours.max(axis=1), 1 - WHITE_SHARE, weights=weights, method="inverted_cdf")
    brightness = max(float(white) / WHITE_ALBEDO, seen_light, LEAST_BRIGHTNESS)
    return CapturedLight(brightness, np.average(colours, axis=0, weights=weights) / brightness)


def light_at(places: NDArray[np.floating], lit_points: NDArray[np.floating], light: Pixels) -> Pixels:
    """Interpolates the light at `places` from the nearest `lit_points`, whose `light` is known."""
    from scipy.spatial import KDTree  # Importing it would slow down enabling the add-on.

    tree, found = KDTree(lit_points), np.empty((len(places), 3), np.float32)
    for first in range(0, len(places), MOST_SPLATS):
        part = slice(first, first + MOST_SPLATS)
        distances, nearest = tree.query(np.nan_to_num(places[part]), NEIGHBOURS + 1, workers=-1)
        # The weights reach zero at the next neighbour, so the light does not jump where those change.
        weights = np.square(distances[:, -1:] - distances[:, :-1]) + 1e-30
        found[part] = np.einsum(
            "nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), light[nearest[:, :-1]]
        )
    return found


def relit_colours(base: Pixels, gains: Pixels) -> tuple[Pixels, Pixels]:
    """Multiplies splats' linear colours by `gains`.

    Returns their new constant SH, and a factor for the higher SH.
    """
    before = np.maximum(0.5 + SH_DC * base, 1e-3)
    factors = to_srgb(to_linear(before) * gains) / before
    return ((0.5 + SH_DC * base) * factors - 0.5) / SH_DC, factors
