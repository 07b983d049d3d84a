"""Camera moves that show the subject, from places where the capture looks good.

Those are near the photos' own places. Without photos, they are the places with a free view.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.camera import Camera, axes_towards
from ..core.errors import UserError
from . import routes
from .clearance import Clearance
from .subject import Array, Subject

PLACES = 24  # that are tried along each ring
# With automatic handles, a curve through stops this far apart is round to a tenth of a percent.
STOP_ANGLE = math.radians(45)
WIDEST_GAP = math.radians(80)  # between photos, that a full circle may cross
LEAST_ARC = math.radians(1)
ARC_END = 0.1  # of the photos' arc, left out at each end: few photos see what lies there
CLEAR = 0.2  # the obstruction up to which a place is usable
FILL = 0.88  # of the frame, by the subject
USUAL_FOCAL, LEAST_FOCAL = 1.0, 0.4  # focal lengths, in widths of the frame
MOST_WIDENING = 1.3  # of the photos' view. Beyond that, a frame shows what no photo did.
# What is tried without photos, best first: distances as shares of that for the usual lens, and elevations.
DISTANCES, ELEVATIONS = (1, 0.8, 0.65, 0.5, 0.35), tuple(map(math.radians, (18, 8, 30, 45)))
LOW_ELEVATIONS = tuple(map(math.radians, (0, 8, 18)))  # a facade is photographed from the ground


@dataclass(frozen=True, eq=False)
class Move:
    eyes: Array  # (n, 3) in the world
    targets: Array  # one for each eye, or one for all
    up: Array
    focal: float  # in widths of the frame
    closed: bool = False

    def cameras(self, width: int, height: int) -> list[Camera]:
        """One at each eye."""
        lens = (self.focal * width, self.focal * width, width / 2, height / 2)
        pairs = zip(self.eyes, np.broadcast_to(self.targets, self.eyes.shape), strict=True)
        poses = (looking_at(eye, target, self.up) for eye, target in pairs)
        return [Camera(width, height, *lens, np.asarray(np.linalg.inv(pose), np.float64)) for pose in poses]


@dataclass(frozen=True, eq=False)
class Arc:
    """A part of a level circle about the subject. Its angles count from the first of the subject's axes."""

    subject: Subject
    radius: float
    height: float  # over the subject's centre
    start: float
    span: float

    @property
    def is_circle(self) -> bool:
        return self.span >= math.tau

    def angles(self, count: int) -> Array:
        return np.linspace(self.start, self.start + self.span, count, endpoint=not self.is_circle)

    def eyes(self, count: int) -> Array:
        return _placed(self.subject, self.angles(count), self.radius, self.height)


def orbit(subject: Subject, photos: Sequence[Camera], aspect: float, stops: int = 0) -> Move:
    """A circle or, where one side is unseen or blocked, an arc. `aspect` is width over height."""
    arc = _best_arc(subject, photos, aspect)
    focal = _focal(subject, arc.eyes(PLACES), photos, aspect)
    count = stops or max(math.ceil(arc.span / STOP_ANGLE) + (not arc.is_circle), 4)
    return Move(arc.eyes(count), subject.centre[None], subject.up, focal, arc.is_circle)


def camera_path(subject: Subject, photos: Sequence[Camera], aspect: float) -> Move:
    """Plans a move that rises round the subject if the photos circle it, and otherwise follows the
    photographer's path.
    """
    if not photos:
        eyes = _approach(_best_arc(subject, photos, aspect))
    else:
        poses = np.array([camera.camera_to_world for camera in photos])
        offsets = subject.centre - poses[:, :3, 3]
        distances = np.linalg.norm(offsets, axis=1)
        faces_subject = (
            np.einsum("ij,ij->i", offsets, poses[:, :3, 2]) > math.cos(math.radians(25)) * distances
        )
        places = _polar(subject, poses[faces_subject, :3, 3])
        if faces_subject.mean() < 0.7 or len(places[0]) < 6 or _covered(places[0])[1] < STOP_ANGLE:
            walk = routes.first_lap(routes.steadied(routes.walking_order(poses)))
            return _along(walk, float(np.median(distances)), _usual_focal(photos, aspect))
        eyes = _among(subject, *places)
    return Move(eyes, subject.centre[None], subject.up, _focal(subject, eyes, photos, aspect))


def path_through(cameras: Sequence[Camera], depth: float, aspect: float) -> Move:
    """From one chosen camera to the next, looking where each looks."""
    poses = routes.walking_order(np.array([camera.camera_to_world for camera in cameras]))
    return _along(poses, depth, _usual_focal(cameras, aspect))


def looking_at(eye: Array, target: Array, up: Array) -> Array:
    """A camera's pose, from the camera to the world."""
    forward = (target - eye) / np.linalg.norm(target - eye)
    return np.vstack([np.column_stack([*axes_towards(forward, up), eye]), [0, 0, 0, 1]])


def _along(poses: Array, depth: float, focal: float) -> Move:
    distances = routes.distances_along(poses[:, :3, 3])
    if distances[-1] <= 1e-4 * depth:
        raise UserError("A path through cameras needs two that stand in different places.")
    # Two stops in one place would get one keyframe, and a kink in the curve.
    stops = routes.stops(poses[np.diff(distances, prepend=-math.inf) > 1e-6 * distances[-1]])
    return Move(stops[:, :3, 3], stops[:, :3, 3] + depth * stops[:, :3, 2], np.array([0.0, 0, 1]), focal)


def _best_arc(subject: Subject, photos: Sequence[Camera], aspect: float) -> Arc:
    """Returns the longest unobstructed arc of any candidate ring, preferring rings of lower cost."""
    rings = _rings_of_photos(subject, photos, aspect) if photos else _rings_of_splats(subject, aspect)
    clearance, best, best_score = Clearance(subject), rings[0][0], -math.inf
    for ring, cost in sorted(rings, key=lambda each: each[1]):
        if 1 - cost <= best_score:
            break
        obstructions = np.array([clearance.obstruction(eye) for eye in ring.eyes(PLACES)])
        first, count = _longest_run(obstructions < CLEAR, wraps=ring.is_circle)
        if (score := count / PLACES - cost - 0.5 * obstructions.mean()) > best_score:
            best, best_score, angles = ring, score, ring.angles(PLACES)
            if 1 < count < PLACES:
                best = replace(ring, start=angles[first], span=(count - 1) * (angles[1] - angles[0]))
    return best


def _rings_of_photos(subject: Subject, photos: Sequence[Camera], aspect: float) -> list[tuple[Arc, float]]:
    """Lists candidate rings, each with a cost for leaving the photos' positions and for
    needing a wider lens.
    """
    angles, radii, heights = _polar(subject, np.array([camera.position for camera in photos]))
    start, span = _well_covered(angles)
    if math.tau - span < WIDEST_GAP:
        start, span = angles[0], math.tau
    elif span < LEAST_ARC:
        start, span = start + (span - LEAST_ARC) / 2, LEAST_ARC
    usual, rings = _usual_focal(photos, aspect), []
    # A ring may leave the photos' places by no more than those lie apart.
    zooms = [zoom for zoom in (1, 1.15, 1.3, 0.85, 0.7) if abs(zoom - 1) < span]
    for zoom, level in itertools.product(zooms, (0.5, 0.7, 0.3, 0.9)):
        height = float(np.quantile(heights, level))
        # Photos on a dome stand closer in where they are higher up.
        radius = float(np.median(radii[np.argsort(np.abs(heights - height))[: len(radii) // 2 + 1]]))
        ring = Arc(subject, zoom * max(radius, 0.2 * abs(height), 1e-3 * subject.radius), height, start, span)
        widening = math.log(usual / _fitting_focal(subject, ring.eyes(8), aspect, usual))
        rings.append((ring, 0.25 * abs(math.log(zoom)) + 0.1 * abs(level - 0.5) + 0.3 * widening))
    return rings


def _rings_of_splats(subject: Subject, aspect: float) -> list[tuple[Arc, float]]:
    start, span, rings = *_seen_side(subject), []
    elevations = enumerate(ELEVATIONS if span >= math.tau else LOW_ELEVATIONS)
    for (rank, share), (other_rank, elevation) in itertools.product(enumerate(DISTANCES), elevations):
        unit = Arc(subject, math.cos(elevation), math.sin(elevation), start, span)
        distance = share * _fitting_distance(subject, unit.eyes(8) - subject.centre, aspect)
        if share > 0.4 or not subject.is_distinct:
            ring = replace(unit, radius=distance * unit.radius, height=distance * unit.height)
            rings.append((ring, 0.04 * (rank + other_rank)))
    return rings


def _seen_side(subject: Subject) -> tuple[float, float]:
    """The start and the span of the angles from which splats without photos were probably taken."""
    others = subject.surroundings.positions.astype(np.float64)
    if len(others) > 0.05 * len(subject.points):
        # The floor lies between the photographer and the subject. All else lies behind it.
        floor = subject.floor
        clues = (
            others[np.abs(floor.heights(others)) <= floor.thickness] if floor else 2 * subject.centre - others
        )
        side = np.exp(1j * _polar(subject, clues)[0]).sum() / max(len(clues), 1)
        if abs(side) > 0.45:
            return float(np.angle(side)) - math.radians(20), math.radians(40)
    return float(_polar(subject, subject.centre + np.array([[0.0, -1, 0]]))[0][0]), math.tau


def _among(subject: Subject, angles: Array, radii: Array, heights: Array) -> Array:
    """Places that are each an average of the nearby photos', from the lower of those to the higher."""
    start, span = _well_covered(angles)
    count = max(math.ceil(1.5 * span / STOP_ANGLE) + 1, 5)
    stops, levels = (
        np.linspace(start, start + span, count),
        np.quantile(heights, np.linspace(0.2, 0.8, count)),
    )
    apart = np.angle(np.exp(1j * (stops[:, None] - angles))) / (span / count)
    rise = (levels[:, None] - heights) / max(0.5 * heights.std(), 0.02 * radii.mean())
    squares = apart**2 + rise**2
    weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return _placed(subject, stops, routes.smoothed(weights @ radii, 1), routes.smoothed(weights @ heights, 1))


def _approach(arc: Arc) -> Array:
    """Comes down and in to a clear arc, as far as the space above and outside it is clear too."""
    span, clearance = min(arc.span, math.radians(150)), Clearance(arc.subject)
    start = arc.start - 0.8 * span if arc.is_circle else arc.start + (arc.span - span) / 2
    distance = math.hypot(arc.radius, arc.height)

    def eyes(count: int, out: float, up: float) -> Array:
        far = np.linspace(1, 0, count) ** 1.5 * span / math.pi
        angles = np.linspace(start, start + span, count)
        return _placed(arc.subject, angles, arc.radius * (1 + out * far), arc.height + up * distance * far)

    for shape in ((0.5, 0.5), (0.2, 0.4), (0, 0.3), (0.2, 0)):
        if max(map(clearance.obstruction, eyes(PLACES, *shape))) < CLEAR:
            return eyes(6, *shape)
    return eyes(6, 0, 0)


def _usual_focal(photos: Sequence[Camera], aspect: float) -> float:
    """The lens that sees as far across the frame's longer side as the photos do across theirs."""
    focals = [min(each.fx / each.width, each.fy / each.height) for each in photos]
    return float(np.median(focals or USUAL_FOCAL)) / min(aspect, 1)


def _focal(subject: Subject, eyes: Array, photos: Sequence[Camera], aspect: float) -> float:
    """The lens that fits the subject, unless that would see far more than the photos did."""
    holding_photo = [min(each.fx / each.width, each.fy / each.height / aspect) for each in photos]
    least = float(np.median(holding_photo or 0)) / MOST_WIDENING
    return max(_fitting_focal(subject, eyes, aspect, _usual_focal(photos, aspect)), least)


def _fitting_focal(subject: Subject, eyes: Array, aspect: float, usual: float) -> float:
    """The usual lens, or a wider one if the subject needs it from any of the eyes."""
    if not subject.is_distinct:
        return usual
    slope = 1e-9
    for eye in eyes:
        reach, depths = _in_view(subject, eye - subject.centre, aspect)
        slopes = reach / np.maximum(depths + np.linalg.norm(eye - subject.centre), 1e-9 * subject.radius)
        slope = max(slope, float(np.quantile(slopes, 0.998)))
    return min(usual, max(FILL / (2 * slope), LEAST_FOCAL))


def _fitting_distance(subject: Subject, directions: Array, aspect: float) -> float:
    """Returns the distance from which the usual lens shows the whole subject."""
    slope = FILL / (2 * _usual_focal((), aspect))
    views = (_in_view(subject, direction, aspect) for direction in directions)
    return max(
        subject.radius, *(float(np.quantile(reach / slope - depths, 0.998)) for reach, depths in views)
    )


def _in_view(subject: Subject, direction: Array, aspect: float) -> tuple[Array, Array]:
    """For a view from that direction, returns the points' offsets from the frame's middle, scaled to its
    width, and their depths behind the subject's centre.
    """
    points = subject.points[:: len(subject.points) // 4000 + 1] - subject.centre
    x, y, z = (points @ looking_at(direction, np.zeros(3), subject.up)[:3, :3]).T
    return np.maximum(np.abs(x), aspect * np.abs(y)), z


def _polar(subject: Subject, places: Array) -> tuple[Array, Array, Array]:
    x, y, z = ((places - subject.centre) @ subject.axes).T
    return np.arctan2(y, x), np.hypot(x, y), z


def _placed(subject: Subject, angles: Array, radii: Array | float, heights: Array | float) -> Array:
    local = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights + 0 * angles])
    return np.asarray(subject.centre + local @ subject.axes.T)


def _covered(angles: Array) -> tuple[float, float]:
    """The start and the span of the shortest arc that holds them all."""
    rising = np.sort(angles)
    gaps = np.diff(rising, prepend=rising[-1] - math.tau)
    return float(rising[gaps.argmax()]), float(math.tau - gaps.max())


def _well_covered(angles: Array) -> tuple[float, float]:
    """As `_covered`, but without the ends of an arc that does not go all round."""
    start, span = _covered(angles)
    end = 0 if math.tau - span < WIDEST_GAP else min(ARC_END * span, STOP_ANGLE / 3)
    return start + end, span - 2 * end


def _longest_run(flags: np.typing.NDArray[np.bool_], *, wraps: bool) -> tuple[int, int]:
    """Returns the first index and the length of the longest run of true flags."""
    edges = np.flatnonzero(np.diff(np.tile(flags, 1 + wraps), prepend=False, append=False))
    if not len(edges):
        return 0, 0
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    return int(starts[lengths.argmax()]), min(int(lengths.max()), len(flags))
