"""Regularisation: what training assumes beyond the photos.

It assumes that surfaces are opaque, that the empty space and the planes which stereo found are real, and that
no splat is a thin needle. All but the first act on the splats directly, between steps, as weight decay does
in AdamW. So they need no second rendering, and a splat that the photos call for, such as a wire that stereo
missed, can outweigh them.
"""

import math

import numpy as np

from ...kernels.elements.priors import FollowGuides, LimitShapes, RewardCoverage, RewardSolidity
from ...raster.backends import Backend
from ..photos.photo import resample_depth
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan
from ..start.sky import INNER_FROM, SKY_FROM, Dome
from ..stereo.completion import Guides
from .photo_sampler import Target
from .splat_state import SplatState

INTERVAL = 8  # steps between the times that the priors act on the splats
MAPS_ASKED = 4  # guide maps that are consulted each time, in turn
PLANE_INTERVAL = 6  # steps between those that also draw depth, which take twice as long
LEAST_PLANES = 0.05  # The share of a photo that planes must cover for it to get a depth loss.
BARE_INTERVAL = 5  # steps between the "bare" ones, which are drawn without the sky's dome
# The factor on the reward for opacity in bare steps, which are few and must outweigh the dome.
BARE_REWARD = 10
SKY_WEIGHT = 0.3  # In bare steps, the weight of the penalty for splats that cover the sky.
NO_LIMIT = 1e30


class Priors:
    def __init__(
        self, backend: Backend, recipe: Recipe, guides: Guides | None, dome: Dome | None, *, is_opaque: bool
    ) -> None:
        """`is_opaque` is false for photos of a backdrop that has no dome, since empty space must then stay
        transparent.
        """
        self._backend, self._solid_weight = backend, recipe.solid_weight if is_opaque else 0.0
        self.guides, self.dome, self._recipe = guides, dome, recipe
        self._map_numbers = {photo: number for number, photo in enumerate(guides.photos if guides else ())}
        self._with_planes: dict[int, float] = {}  # loss weight by map number
        if guides:
            self._plane_depths = backend.array(guides.plane_depths)
            for number, depths in enumerate(guides.plane_depths):
                if recipe.plane_weight and (depths > 0).mean() > LEAST_PLANES:
                    self._with_planes[number] = recipe.plane_weight / float(np.median(depths[depths > 0]))
            self._contents = backend.array(guides.contents, np.float32)
            self._projections, self._planes = backend.array(guides.projections), backend.array(guides.planes)
            self._maps = backend.array(guides.clearances), backend.array(guides.plane_numbers)

    def with_losses(self, target: Target, step: int) -> Target:
        return self._with_plane_loss(self._with_coverage_loss(target, step), step)

    def _with_plane_loss(self, target: Target, step: int) -> Target:
        """Adds a depth loss against stereo's planes to some steps.

        A wide splat can cover a wall while its centre is outside every guide map. Only its rendered depth
        reveals it.
        """
        number = self._map_numbers.get(target.photo_index)
        if (
            number is None
            or number not in self._with_planes
            or step % PLANE_INTERVAL
            or target.inverse_depth is not None
        ):
            return target
        inverse = resample_depth(self._backend, self._plane_depths[number], target.photo.shape[1:])
        return target._replace(inverse_depth=inverse, depth_weight=self._with_planes[number])

    def _with_coverage_loss(self, target: Target, step: int) -> Target:
        """Adds a reward for opaque pixels.

        Training draws over black, so dark things would otherwise become holes.

        A dome hides both holes and fog in the sky from this loss, so some steps are drawn without it.
        """
        if not self._solid_weight or target.has_alpha:
            return target
        backend, size, has_mask = self._backend, target.photo.shape[1:], target.mask is not None
        gradient, mask = backend.zeros(size), target.photo if target.mask is None else target.mask
        reward = self._solid_weight / gradient.size
        number = self._map_numbers.get(target.photo_index)
        if self.dome is None or number is None or step % BARE_INTERVAL:
            backend.launch(RewardCoverage(mask, gradient, reward, has_mask), size)
            return target._replace(coverage_gradient=gradient)
        contents, narrowed = self._contents[number], backend.zeros(size, np.uint8)
        weights = BARE_REWARD * reward, SKY_WEIGHT / gradient.size
        height, width = contents.shape
        backend.launch(
            RewardSolidity(
                contents, target.photo, mask, gradient, narrowed, width, height, *weights, has_mask
            ),
            size,
        )
        return target._replace(
            camera=self.dome.hidden_from(target.camera), mask=narrowed, coverage_gradient=gradient
        )

    def are_due(self, step: int) -> bool:
        return step % INTERVAL == 0 and bool(self.guides or self.dome or self._recipe.most_stretch)

    def apply(self, state: SplatState, plan: StepPlan, step: int) -> None:
        recipe, dome = self._recipe, self.dome
        if self.guides:
            count, height, width = self.guides.clearances.shape
            following = FollowGuides(
                state.parameters,
                self._projections,
                *self._maps,
                self._planes,
                map_count=count,
                first_map=step // INTERVAL % count,
                maps_asked=MAPS_ASKED,
                width=width,
                height=height,
                fade=recipe.guide_fade * plan.opacity_rate * INTERVAL / MAPS_ASKED,
                pull=recipe.guide_pull,
            )
            state.backend.launch(following, state.grid)
        stretch = math.log(max(recipe.most_stretch, 1)) if recipe.most_stretch else NO_LIMIT
        centre, radius = (dome.centre, dome.radius) if dome else ((0, 0, 0), NO_LIMIT)
        distances = SKY_FROM * radius, INNER_FROM * radius, radius
        state.backend.launch(LimitShapes(state.parameters, stretch, centre, *distances), state.grid)
