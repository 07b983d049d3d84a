"""Points on the scene's surfaces: the pixels of depth maps, each checked against the other maps."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from .depth_maps import DepthMap
from .partners import to_frame
from .sweep import CACHED_VALUES, box_mean, frame_grid

DEPTH_TOLERANCE = 0.01  # as a share of the depth, beside the sweep's own precision
PLANE_TOLERANCE = 0.3
CLEARLY_IN_FRONT = 4  # tolerances
MOST_WITNESSES = 96
LANDMARKS = 200_000
# The R2 sequence (Roberts 2018): whatever share of a grid falls under a threshold is evenly spread.
DITHER_STEPS = (0.7548776662, 0.5698402910)


class Surfaces(NamedTuple):
    positions: Tensor
    normals: Tensor
    colors: Tensor
    areas: Tensor  # of the surface under the point's pixel
    coverage: Tensor  # points that all maps together put in that area
    detail: Tensor  # the photo's local contrast
    is_confirmed: Tensor  # by another map; the rest are merely not contradicted
    dither: Tensor  # from 0 to 1


class Sightings(NamedTuple):
    """Pairs of photos that show the same point. Each array is (2, pairs)."""

    maps: Tensor
    places: Tensor  # with x and y, in the coordinates of `to_frame`, along a further axis
    brightness: Tensor


class Witnesses:
    """All the maps in flat arrays, so that a point is looked up in all of them at once."""

    def __init__(self, maps: Sequence[DepthMap]) -> None:
        self._trusted = torch.cat([each.trusted.flatten() for each in maps])
        self._brightness = torch.cat([each.brightness.flatten() for each in maps])
        cameras, tensor = [each.camera for each in maps], self._trusted.new_tensor
        self._projections = tensor(np.array([to_frame(camera)[:3] for camera in cameras]))
        self._sizes = tensor([(camera.width, camera.height) for camera in cameras])[..., None]
        self._widths, areas = self._sizes[:, 0].long(), self._sizes.long().prod(dim=1)
        self._starts = areas.cumsum(dim=0) - areas
        self._focal_areas = tensor([camera.fx * camera.fy for camera in cameras])[:, None]
        self._slack = tensor([PLANE_TOLERANCE * each.plane_spacing for each in maps])[:, None]

    def near(self, positions: Tensor) -> Self:
        """Of very many maps, those that frame the most of these points."""
        if len(self._sizes) <= MOST_WITNESSES:
            return self
        inverse = self._look(positions[:: len(positions) // 200 + 1])[2]
        framed, maps = (inverse > 0).sum(dim=1).topk(MOST_WITNESSES)
        maps, some = maps[: max(1, int(framed.count_nonzero()))], copy(self)
        for name in ("_projections", "_sizes", "_widths", "_starts", "_focal_areas", "_slack"):
            setattr(some, name, getattr(self, name)[maps])
        return some

    def hear(self, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """How many maps confirm each point, how many see through it, and the former's pixels per area."""
        chunk = max(1, CACHED_VALUES // len(self._sizes)) if positions.is_cpu else len(positions) + 1
        parts = []
        for part in torch.split(positions, chunk):
            _, _, inverse, excess = self._look(part)
            agrees = excess.abs() < 1
            density = (inverse.square_().mul_(self._focal_areas) * agrees).sum(dim=0)
            parts.append((agrees.sum(dim=0), (excess > CLEARLY_IN_FRONT).sum(dim=0), density))
        agreeing, objecting, density = map(torch.cat, zip(*parts, strict=True))
        return agreeing, objecting, density

    def sightings(self, positions: Tensor, random: torch.Generator) -> Sightings:
        """Each point in two of the maps that confirm it, chosen at random."""
        places, pixels, _, excess = self._look(positions)
        lots = torch.rand(excess.shape, generator=random, device=excess.device) * (excess.abs() < 1)
        drawn, maps = lots.topk(2, dim=0)
        points = (drawn[1] > 0).nonzero()[:, 0]
        maps = maps[:, points]
        return Sightings(maps, places[maps, :, points], self._brightness[pixels[maps, points]])

    def _look(self, positions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """By map and point: its place, pixel, inverse depth, and tolerances in front of the map's surface."""
        seen = (self._projections[..., :3] @ positions.T).add_(self._projections[..., 3:])
        inverse = seen[:, 2].clamp(min=1e-12).reciprocal_()
        places = seen[:, :2] * inverse[:, None]
        is_outside = places.abs().amax(dim=1) > 0.9999
        cells = (places.clamp(-0.9999, 0.9999) + 1).mul_(self._sizes / 2).long()
        pixels = torch.addcmul(cells[:, 0], cells[:, 1], self._widths).add_(self._starts)
        excess = (inverse - self._trusted.take(pixels)).div_(DEPTH_TOLERANCE * inverse + self._slack)
        return places, pixels, inverse.masked_fill_(is_outside, 0), excess.masked_fill_(is_outside, torch.nan)


def fuse(maps: Iterable[DepthMap], witnesses: Witnesses) -> Surfaces:
    parts = [_checked_points(each, witnesses, index) for index, each in enumerate(maps)]
    return Surfaces(*map(torch.cat, zip(*parts, strict=True)))


def landmarks(maps: Sequence[DepthMap]) -> tuple[Tensor, Tensor]:
    """A sample of the points that are surest, and their brightness."""
    witnesses, parts = Witnesses(maps), []
    for own in maps:
        pixels = (own.trusted.flatten() > 0).nonzero()[:, 0]
        pixels = pixels[:: len(pixels) * len(maps) // LANDMARKS + 1]
        positions = _rays(own)[1].flatten(0, 1)[pixels]
        agreeing, objecting, _ = witnesses.near(positions).hear(positions)
        is_sure = agreeing > 1 + 2 * objecting
        parts.append((positions[is_sure], own.brightness.flatten()[pixels[is_sure]]))
    positions, brightness = map(torch.cat, zip(*parts, strict=True))
    return positions, brightness


def _checked_points(own: DepthMap, witnesses: Witnesses, number: int) -> Surfaces:
    positions, normals, slant = _geometry(own)
    agreeing, objecting, density = witnesses.near(positions).hear(positions)
    trusted = own.trusted.flatten()
    others = agreeing - (trusted > 0).long()
    own_density = own.inverse.flatten().square() * (own.camera.fx * own.camera.fy)
    down, across = (torch.arange(side, device=positions.device) for side in own.inverse.shape)
    dither = DITHER_STEPS[0] * across + DITHER_STEPS[1] * (down[:, None] + number)
    points = Surfaces(
        positions,
        normals,
        own.colors.flatten(1).T,
        areas=1 / (own_density * slant),
        coverage=density / own_density + trusted.isnan(),
        detail=own.detail.flatten(),
        is_confirmed=others > objecting,
        dither=dither.frac_().flatten(),
    )
    kept = ((objecting <= others) & (trusted != 0) & own.is_shown.flatten()).nonzero()[:, 0]
    return Surfaces(*(values[kept] for values in points))


def _rays(own: DepthMap) -> tuple[Tensor, Tensor]:
    """Each pixel's line of sight, and the surface's point on it."""
    from_frame = own.inverse.new_tensor(np.linalg.inv(to_frame(own.camera))[:3])
    rays = frame_grid(own.inverse).permute(1, 2, 0) @ from_frame[:, :3].T
    return rays, rays / own.inverse[..., None] + from_frame[:, 3]


def _geometry(own: DepthMap) -> tuple[Tensor, Tensor, Tensor]:
    """Each pixel's position and normal, and the cosine between that and its line of sight."""
    rays, positions = _rays(own)
    down, across = torch.gradient(rays / box_mean(own.inverse)[..., None], dim=(0, 1))
    normals = normalize(torch.cross(normalize(down, dim=2), normalize(across, dim=2), dim=2), dim=2)
    sights = normalize(rays, dim=2)
    slant = (normals * sights).sum(dim=2, keepdim=True).abs_()
    # A surface that seems edge-on is a step between two others.
    is_step = slant < 0.2
    normals = sights.where(is_step, normals)
    return positions.flatten(0, 1), normals.flatten(0, 1), slant.masked_fill_(is_step, 1).flatten()
