"""The sky, or a studio's backdrop, as a far dome of ordinary splats.

Nothing in the photos says how far a sky is. Left alone, training paints it as fog before the other cameras.

The dome has two layers. The inner one is trained, and covers only the directions in which a photo shows
sky, so that everything else must become opaque by itself. The outer one is added to the result, and closes
the dome wherever a later camera may look.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ...capture.capture import View, poses_of, sample, strays
from ...capture.upright import up_direction
from ...core.camera import Camera
from ...core.constants import ARRAYS
from ...core.splats import SH_DC, Splats, joined
from .sparse import flat_splats

type Triple = tuple[float, float, float]

DISTANCES = (100, 800)  # the least and the greatest radius, in the scene's distances
# Between those limits, the radius is SKYLINES times this quantile of the sparse points' distances.
SKYLINE, SKYLINES = 0.998, 4
CAMERA_REACHES = 4  # times the cameras' own reach, which is added to the radius
# In radii: beyond the first a splat is sky, and is kept between the second and one. The outer layer lies
# farther. Splats at one distance would change their order, and so their blend, whenever the camera turns.
SKY_FROM, INNER_FROM, OUTER_FROM, OUTER_RADIUS = 0.35, 0.6, 1.1, 1.2
FAR_PLANE = 0.45  # in radii, toward a frame's corners; splats just outside the frame reach into it
INNER_SPLATS, OUTER_SPLATS = 6000, 400  # on a whole sphere
BUDGET_SHARE = 0.1  # the most that either layer may take
# A splat's width is in spacings, and its thickness in widths.
WIDTH, THICKNESS, OPACITY = 0.75, 0.1, 0.99
MARGIN = 2  # in spacings: how far the inner layer reaches past the sky that was seen
GROUND_FROM = -0.15  # the sine of the elevation under which the outer layer has the scene's mean colour
COLOR_SAMPLES = 5000
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


class SkySamples(NamedTuple):
    directions: NDArray[np.float32]
    colors: NDArray[np.float32]

    @classmethod
    def of_backdrop(cls, color: NDArray[np.float32]) -> Self:
        return cls(_lattice(INNER_SPLATS), np.tile(color, (INNER_SPLATS, 1)))


@dataclass(frozen=True)
class Dome:
    centre: Triple
    radius: float
    up: Triple  # zero for a backdrop, which has no ground

    @classmethod
    def over(cls, views: Sequence[View], points: NDArray[np.float32], distance: float) -> Self:
        poses = poses_of(views)
        usual = np.flatnonzero(~strays(poses[:, :3, 3]))
        centre = poses[usual, :3, 3].mean(axis=0)
        reach = float(np.linalg.norm(poses[usual, :3, 3] - centre, axis=1).max())
        up = up_direction(
            poses[usual] * (1, -1, -1, 1), [views[index].orientation for index in usual.tolist()], distance
        )
        skyline = np.quantile(np.linalg.norm(points - centre, axis=1), SKYLINE) if len(points) else 0
        radius = (
            float(np.clip(SKYLINES * skyline, *np.multiply(DISTANCES, distance))) + CAMERA_REACHES * reach
        )
        return cls(tuple(centre.tolist()), radius, tuple(up.tolist()))

    def fitted_to(self, given: Splats) -> Self | None:
        """Returns the dome that fits splats that were trained before, or None unless they have a sky beyond
        all the rest.
        """
        distances, is_sky = self._distances(given.positions), given.is_sky
        if not is_sky.any():
            return None
        # Averaging can leave a splat nearer than the inner layer, and reducing can remove the outer one.
        radius = float(max(distances[is_sky].min() / INNER_FROM, distances[is_sky].max() / OUTER_RADIUS))
        return (
            replace(self, radius=radius) if distances[~is_sky].max(initial=0) < INNER_FROM * radius else None
        )

    def holds(self, positions: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Which of these positions are so far away that a splat there counts as sky."""
        return self._distances(positions) > SKY_FROM * self.radius

    def hidden_from(self, camera: Camera) -> Camera:
        """Returns the camera with its far plane moved in, so that it sees none of the dome."""
        slopes = (
            max(camera.cx, camera.width - camera.cx) / camera.fx,
            max(camera.cy, camera.height - camera.cy) / camera.fy,
        )
        return replace(camera, far=FAR_PLANE * self.radius / math.hypot(1, *slopes))

    def inner_layer(self, sky: SkySamples, budget: int) -> Splats:
        count = _affordable(INNER_SPLATS, budget)
        lattice = _lattice(count)
        owners = KDTree(lattice).query(sky.directions)[1]
        hits = np.bincount(owners, minlength=count)
        sums = np.stack([np.bincount(owners, channel, count) for channel in sky.colors.T], axis=1)
        gaps, nearest = KDTree(lattice[hits > 0]).query(lattice)
        colors, is_kept = (sums[hits > 0] / hits[hits > 0, None])[nearest], gaps < MARGIN * _spacing(count)
        radii = self.radius * np.random.default_rng(0).uniform(INNER_FROM, 1, is_kept.sum())
        return self._layer(lattice[is_kept], colors[is_kept], radii, count)

    def outer_count(self, budget: int) -> int:
        return _affordable(OUTER_SPLATS, budget)

    def closed(self, trained: Splats, budget: int) -> Splats:
        """Returns the splats with their sky marked, and with the outer layer added in the colours of the
        nearest trained sky.
        """
        if not (is_sky := self.holds(trained.positions)).any():
            return trained
        colors, lattice = 0.5 + SH_DC * trained.sh[:, 0], _lattice(count := self.outer_count(budget))
        solid = np.flatnonzero(is_sky)
        solid = sample(
            solid[trained.opacity_logits[solid] >= np.median(trained.opacity_logits[solid])], COLOR_SAMPLES
        )
        directions = (trained.positions[solid] - self.centre) / self._distances(trained.positions[solid])[
            :, None
        ]
        weights = (1 + 0.1 * _spacing(count) ** 2 - lattice @ directions.T).clip(1e-3) ** -4.0
        weights *= (directions @ self.up).clip(0.01) ** 2  # low splats may have taken the skyline's colours
        outer = weights @ colors[solid] / weights.sum(axis=1, keepdims=True)
        if not is_sky.all():
            outer[lattice @ self.up < GROUND_FROM] = np.median(colors[~is_sky], axis=0)
        layer = self._layer(lattice, outer.clip(0, 1), np.full(count, OUTER_RADIUS * self.radius), count)
        return with_more_sky(replace(trained, sky=is_sky), [layer])

    def opened(self, splats: Splats) -> Splats:
        """Returns the splats without the dome's outer layer."""
        return splats.take(~splats.is_sky | (self._distances(splats.positions) < OUTER_FROM * self.radius))

    def _distances(self, positions: NDArray[np.float32]) -> NDArray[np.float32]:
        distances: NDArray[np.float32] = np.linalg.norm(positions - np.array(self.centre, np.float32), axis=1)
        return distances

    def _layer(
        self,
        directions: NDArray[np.float32],
        colors: NDArray[np.floating],
        radii: NDArray[np.float64],
        count: int,
    ) -> Splats:
        widths = WIDTH * _spacing(count) * radii
        return flat_splats(
            self.centre + radii[:, None] * directions, directions, colors, widths, THICKNESS, OPACITY
        )


def with_more_sky(splats: Splats, parts: Sequence[Splats]) -> Splats:
    """Appends the parts, marked as sky. The splats keep their own metadata, however few they are."""
    whole = joined([splats, *(replace(part, sky=np.ones(len(part), bool)) for part in parts)])
    return replace(splats, **{name: getattr(whole, name) for name in (*ARRAYS, "sky")})


def _affordable(count: int, budget: int) -> int:
    return max(1, min(count, int(BUDGET_SHARE * budget)))


def _spacing(count: int) -> float:
    return float(np.sqrt(4 * np.pi / count))


def _lattice(count: int) -> NDArray[np.float32]:
    """Evenly spread directions."""
    turns, heights = GOLDEN_ANGLE * np.arange(count), (2 * np.arange(count) + 1) / count - 1
    across = np.sqrt(1 - heights**2)
    return np.column_stack([across * np.cos(turns), across * np.sin(turns), heights]).astype(np.float32)
