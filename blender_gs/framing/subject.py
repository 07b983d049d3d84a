"""Finding the subject: the body, standing clear of the floor, that gets the most attention.

With photos, attention is how often a place is near the middle of one. Without, it is nearness to where the
splats are finest, since training makes them finest where the camera was close.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.errors import UserError
from ..core.splats import Splats, sigmoid
from ..editing.connected import bodies, face_areas
from ..editing.viewpoints import Spread
from .floor import Floor, find_floor

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]

MOST_SPLATS = 120_000
MOST_CAMERAS = 48
LEAST_OPACITY = 0.1
CELLS_ACROSS = 40  # the radius of the region that is searched
ATTENTION_SPREAD = 0.4  # of half a frame
CUTS = (0, 0.01, 0.025, 0.05, 0.08, 0.12, 0.17, 0.23, 0.3)  # heights over the floor, in radii of the region
LEVEL = np.cos(np.radians(3))  # a floor that is tilted less than this leaves Z as up
REGION_GROWTHS = (1, 1.6, 2.4)
LEAST_BASELINE = 0.04  # the spread of the photos' places, as a share of their distance to a subject
LEAST_BODY = 0.004  # of the region's splats; a smaller body is a speck on the floor
TRIMMED = 0.002  # of the subject's splats, on each side of its box


@dataclass(frozen=True, eq=False)
class Subject:
    """The main object of a scene, in world coordinates."""

    axes: Array  # (3, 3): a column for each of its box's axes. The last is up
    centre: Array
    half_sizes: Array
    points: Array  # some of its splats' centres
    floor: Floor | None
    cut: float  # the height over the floor from which it stands clear
    is_distinct: bool  # False if no one object stands out, and this is only the middle of the scene
    surroundings: Splats  # some of the other splats, enlarged to stand in for all of them

    @property
    def up(self) -> Array:
        return self.axes[:, 2]

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.half_sizes))


def find_subject(splats: Splats, cameras: Sequence[Camera] = ()) -> Subject:
    """Finds the subject. Splats and cameras are in world coordinates, and with cameras Z must be up."""
    sample = _sample(splats)
    points, spread = sample.positions.astype(np.float64), Spread.of(sample.positions)
    attention, centre, radius = _by_photos(points, cameras) or _by_detail(sample, spread)
    # Without photos the region's size is a guess, and a subject may turn out to fill it.
    for growth in REGION_GROWTHS if spread.is_place and not cameras else (1,):
        floor = find_floor(points, centre, growth * radius, is_upright=bool(cameras))
        if floor and not spread.is_place and _has_legs(floor, points, radius):
            floor = None
        up = floor.normal if floor and not cameras and floor.normal[2] < LEVEL else np.array([0.0, 0, 1])
        chosen, cut = np.zeros(len(points), bool), 0.0
        if spread.is_place or floor:
            chosen, cut = _main_body(sample, attention, centre, growth * radius, floor, up, spread.is_place)
        if not spread.is_place and not chosen.any():
            # A plane with nothing on it, such as a painting or a rug, is itself the subject.
            chosen, floor = _without_strays(sample, radius), None
        if chosen.any():
            break
    is_room = floor and chosen.any() and _is_room(points, chosen, floor)
    if is_room or (cameras and _is_view(cameras, radius)):
        chosen[:] = False
    is_distinct = bool(chosen.any())
    if not is_distinct:
        chosen = attention >= min(np.quantile(attention, 0.9), attention.max() / 2)
    axes, middle, half_sizes = _box(points[chosen], up, TRIMMED if is_distinct else 0.1)
    half_sizes = np.maximum(half_sizes, 0.02 * (half_sizes.max() or radius))
    others = sample.take(~chosen) if is_distinct else sample
    return Subject(axes, middle, half_sizes, points[chosen], floor, cut, is_distinct, others)


def _sample(splats: Splats) -> Splats:
    """Samples the visible splats. If only some are taken, they are enlarged to cover the area of them all."""
    usable = splats.is_finite & ~splats.is_sky
    solid = usable & (sigmoid(splats.opacity_logits) > LEAST_OPACITY)
    indices = np.flatnonzero(solid if 10 * solid.sum() > usable.sum() else usable)
    if not len(indices):
        raise UserError("There are no splats to find a subject in.")
    if len(indices) <= MOST_SPLATS:
        return splats.take(indices)
    sample = splats.take(np.random.default_rng(0).choice(indices, MOST_SPLATS, replace=False))
    sample.log_scales[:] += np.log(len(indices) / MOST_SPLATS) / 2
    return sample


def _by_photos(points: Array, cameras: Sequence[Camera]) -> tuple[Array, Array, float] | None:
    """Each point's attention, and the centre and the radius of the region to search."""
    cameras = cameras[:: len(cameras) // MOST_CAMERAS + 1]
    attention = np.zeros(len(points))
    for camera in cameras:
        x, y, z = camera.world_to_camera[:3, :3] @ points.T + camera.world_to_camera[:3, 3:]
        z = np.maximum(z, 1e-20)
        offsets = np.hypot(x / z * camera.fx / camera.width, y / z * camera.fy / camera.height) * 2
        attention += np.exp(-np.square(offsets.clip(max=10) / ATTENTION_SPREAD) / 2) / len(cameras)
    if attention.max(initial=0) < 1e-3:
        return None
    centre = _weighted_quantile(points, attention**3, 0.5)
    distance = np.median([np.linalg.norm(camera.position - centre) for camera in cameras])
    return attention, centre, float(distance) or 1.0


def _by_detail(splats: Splats, spread: Spread) -> tuple[Array, Array, float]:
    points = splats.positions.astype(np.float64)
    if spread.is_place:
        areas = face_areas(splats).astype(np.float64)
        fineness = 1 / np.maximum(areas, max(float(np.quantile(areas, 0.1)), 1e-30))
        centre = _weighted_quantile(points, fineness, 0.5)
        radius = float(
            _weighted_quantile(np.linalg.norm(points - centre, axis=1)[:, None], fineness, 0.65)[0]
        )
    else:
        centre, radius = spread.centre, spread.distance / 4
    radius = radius or 1.0
    return np.exp(-np.square(np.linalg.norm(points - centre, axis=1) / (0.3 * radius)) / 2), centre, radius


def _weighted_quantile(rows: Array, weights: Array, share: float) -> Array:
    return np.asarray(np.quantile(rows, share, axis=0, weights=weights, method="inverted_cdf"))


def _without_strays(splats: Splats, radius: float) -> Mask:
    labels = bodies(splats, 2 * radius / CELLS_ACROSS) + 1
    counts = np.bincount(labels)
    kept = (labels > 0) & (counts[labels] >= 0.01 * len(labels))
    return np.asarray(kept if kept.mean() > 0.8 else np.ones(len(labels), bool))


def _main_body(
    splats: Splats,
    attention: Array,
    centre: Array,
    radius: float,
    floor: Floor | None,
    up: Array,
    is_place: bool,
) -> tuple[Mask, float]:
    """Finds the connected body with the most attention.

    It cuts ever higher over the floor, until that body no longer runs on into grass, bushes or walls.
    """
    offsets = splats.positions - centre
    across = np.linalg.norm(offsets - np.outer(offsets @ up, up), axis=1)
    heights = floor.heights(splats.positions) if floor else np.full(len(splats), np.inf)
    region = (across < radius) & (np.abs(offsets @ up) < 2 * radius) if is_place else across < np.inf
    for cut in [floor.thickness + each * radius for each in CUTS] if floor else [0.0]:
        indices = np.flatnonzero(region & (heights > cut))
        labels = bodies(splats.take(indices), radius / CELLS_ACROSS) + 1
        scores = np.bincount(labels, attention[indices] * (labels > 0), minlength=1)
        if not scores.any():
            break
        is_main = labels == scores.argmax()
        if is_main.sum() < LEAST_BODY * region.sum():
            break
        if not is_place or np.mean(across[indices[is_main]] > 0.9 * radius) < 0.005:
            chosen = np.zeros(len(splats), bool)
            chosen[indices] = _with_loose_parts(splats.positions[indices], labels, is_main, up)
            return chosen, cut
    return np.zeros(len(splats), bool), 0.0


def _has_legs(plane: Floor, points: Array, radius: float) -> bool:
    """Tells whether much lies far below the plane, which is then a lone table's top and not a floor."""
    is_far_below = plane.heights(points) < -0.4 * radius
    return bool(is_far_below.mean() > 0.01)


def _is_view(cameras: Sequence[Camera], distance: float) -> bool:
    """Whether the photos look out from one spot, as from a balcony, and do not go round anything."""
    places = np.array([camera.position for camera in cameras])
    return bool(np.linalg.norm(places.std(axis=0)) < LEAST_BASELINE * distance)


def _is_room(points: Array, chosen: Mask, floor: Floor) -> bool:
    """Whether the body is a room's walls: hollow, wider than high, and with the floor inside it."""
    axes, centre, half_sizes = _box(points[chosen], floor.normal, TRIMMED)
    places = (points - centre) @ axes / half_sizes.clip(1e-30)
    across, is_floor = np.abs(places[:, :2]).max(axis=1), np.abs(floor.heights(points)) < floor.thickness
    is_hollow = np.mean((across[chosen] < 0.5) & (places[chosen, 2] < 0.5)) < 0.02
    holds_floor = np.sum(across[is_floor] < 1.1) > 0.9 * is_floor.sum()
    return bool(is_hollow and holds_floor and half_sizes[:2].min() > 1.1 * half_sizes[2])


def _with_loose_parts(
    points: NDArray[np.floating], labels: NDArray[np.intp], is_main: Mask, up: Array
) -> Mask:
    """The main body, and those that lie wholly beside it: a plain surface leaves gaps between its splats."""
    axes, centre, half_sizes = _box(points[is_main], up, TRIMMED)
    outside = (np.abs((points - centre) @ axes) - half_sizes).max(axis=1) / (half_sizes.max() or 1)
    counts, strays = np.bincount(labels), np.bincount(labels, outside > 0.6)
    is_part = (strays < 0.05 * counts) & (counts > 0.02 * is_main.sum())
    return np.asarray(is_main | (is_part[labels] & (labels > 0)))


def _box(points: NDArray[np.floating], up: Array, trimmed: float) -> tuple[Array, Array, Array]:
    """The upright box with the smallest footprint: its axes, its centre and half its sizes."""
    level = np.eye(3)[int(abs(up[0]) > 0.9)]
    level = (level - (level @ up) * up) / np.linalg.norm(level - (level @ up) * up)
    points, boxes = points[:: len(points) // 10_000 + 1], []
    for angle in np.radians(np.arange(0, 90, 5)):
        x = np.cos(angle) * level + np.sin(angle) * np.cross(up, level)
        axes = np.column_stack([x, np.cross(up, x), up])
        low, high = np.quantile(points @ axes, (trimmed, 1 - trimmed), axis=0)
        boxes.append((axes, axes @ (low + high) / 2, (high - low) / 2))
    # A round subject keeps the world's axes.
    best = min(boxes, key=lambda box: box[2][:2].prod())
    return best if best[2][:2].prod() < 0.9 * boxes[0][2][:2].prod() else boxes[0]
