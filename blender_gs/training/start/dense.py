"""Flat splats on the surfaces that stereo found, closest together where the photos have detail."""

from dataclasses import replace

import numpy as np

from ...core.splats import Splats
from ...kernels.array import Array
from ...kernels.elements.fusion import WeighPoints
from ..photos.exposure import Exposures
from ..settings.box import Box, to_cube
from ..settings.recipe import Recipe
from ..sorting import highest, take, total
from ..stereo.surfaces import Surfaces
from .sparse import flat_splats

# Splats for each confirmed point. Beyond this, a capture of few photos would have to use doubtful points.
MOST_PER_CONFIRMED = 0.5


def surface_splats(
    surfaces: Surfaces, exposures: Exposures, count: int, recipe: Recipe, box: Box | None = None
) -> Splats:
    """Returns at most `count` splats, each sized by the expected distance to its neighbours."""
    backend, weights = surfaces.backend, _Weights(surfaces, exposures, box)
    # Under these settings each confirmed point weighs one, and all others nothing.
    counting = replace(recipe, detail_power=0, coverage_power=0)
    confirmed, outside_weight = total(backend, weights.of(counting, 0, 1)).positives, 1.0
    if box is not None and (inside := total(backend, weights.of(recipe, recipe.doubt_weight, 0)).sum):
        share, whole = recipe.outside_share, total(backend, weights.of(recipe, recipe.doubt_weight, 1)).sum
        outside_weight = float(np.clip(inside * share / (1 - share) / max(whole - inside, 1e-30), 1e-9, 1))
        confirmed = min(confirmed, int(total(backend, weights.of(counting, 0, 0)).positives / (1 - share)))
    count = max(1, min(count, int(MOST_PER_CONFIRMED * confirmed)))

    # Priority sampling (Duffield et al. 2007): a point's chance is its weight over the last priority taken.
    final = weights.of(recipe, recipe.doubt_weight, outside_weight)
    chosen = highest(backend, weights.priorities, count)
    pixels = np.sort(chosen.read())
    chances = (
        take(backend, final, backend.array(pixels)).read()
        / take(backend, weights.priorities, chosen[-1:]).read()
    )
    points = surfaces.points(pixels.astype(np.intp))
    widths = recipe.start_size * np.sqrt(points.areas / np.minimum(chances, 1))
    colors = exposures.undone(points.photos, points.colors)
    return flat_splats(
        points.positions, points.normals, colors, widths, recipe.start_thickness, recipe.start_opacity
    )


class _Weights:
    """How much each pixel of the depth maps deserves a splat. Each call overwrites the last one's values."""

    def __init__(self, surfaces: Surfaces, exposures: Exposures, box: Box | None) -> None:
        self._surfaces, self._exposures, self._box = surfaces, exposures, box
        self._weights, self.priorities = (surfaces.backend.zeros(int(surfaces.starts[-1])) for _ in range(2))

    def of(self, recipe: Recipe, doubt_weight: float, outside_weight: float) -> Array:
        surfaces = self._surfaces
        for number, each in enumerate(surfaces.maps):
            weighing = WeighPoints(
                each.inverse,
                each.energies,
                surfaces.coverage[number],
                surfaces.support[number],
                weights=surfaces.part(self._weights, number),
                priorities=surfaces.part(self.priorities, number),
                to_world=each.to_world,
                to_cube=to_cube(self._box),
                detail_gain=1 / (255 * self._exposures.factors[each.photo].mean()),
                detail_power=recipe.detail_power,
                coverage_power=recipe.coverage_power,
                doubt_weight=doubt_weight,
                outside_weight=outside_weight,
                map_number=number,
            )
            surfaces.backend.launch(weighing, each.inverse.shape)
        return self._weights
