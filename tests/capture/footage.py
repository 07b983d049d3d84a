"""Footage of the kinds that people shoot, with its true cameras, from a small ray caster.

The lenses are written out here, so that they check pycolmap's. The world is in metres, with z up.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageDraw

from benchmarks.pose_errors import Cameras
from tests.capture.walk import write_clip
from tests.capture.wear import bonnet_and_watermark, pole, worn

SIDE, LEVELS = 2048, 7  # of the one texture that all surfaces are cut from
SKY = (200, 215, 235)


@cache
def _texture():
    """Overlapping scraps of all sizes, as in a natural picture, and its ever more blurred copies."""
    random = np.random.default_rng(0)
    image = Image.new("RGB", (SIDE, SIDE), (128, 128, 128))
    draw = ImageDraw.Draw(image, "RGBA")
    for size in np.sort(4 / np.sqrt(random.uniform(0.001, 1, 30_000)))[::-1]:
        corners = random.random(2) * SIDE + random.normal(0, size, (4, 2))
        color = (random.uniform(20, 235) + random.normal(0, 30, 3)).clip(0, 255).astype(int)
        draw.polygon(corners.ravel().tolist(), (*color.tolist(), 190))
    levels = [np.asarray(image.reduce(2**level)).reshape(-1, 3) for level in range(LEVELS)]
    return np.concatenate(levels), np.cumsum([0, *map(len, levels)])


def _colors(u, v, footprint):
    """Bilinear samples from the copy whose texels are about a pixel wide. All three are in texels."""
    texels, starts = _texture()
    level = np.log2(footprint.clip(1)).round().clip(0, LEVELS - 1).astype(np.int32)
    side, start = SIDE >> level, starts[level]
    u, v = np.ldexp(u, -level) - 0.5, np.ldexp(v, -level) - 0.5
    x, y = np.floor(u).astype(np.int32), np.floor(v).astype(np.int32)
    colors = 0
    for row, row_weight in ((y, 1 - v + y), (y + 1, v - y)):
        for column, weight in ((x, 1 - u + x), (x + 1, u - x)):
            near = texels.take(start + (row & side - 1) * side + (column & side - 1), axis=0)
            colors = colors + near * (row_weight * weight).astype(np.float32)[:, None]
    return colors


@dataclass
class Box:
    """Seen from outside or from within. If `alike`, its four walls have one picture."""

    low: tuple
    high: tuple
    texels: float = 100  # to the metre
    alike: bool = False
    period: float = np.inf  # the walls' picture repeats after this many metres
    contrast: float = 1

    def distances(self, eye, rays):
        first, second = (np.float32(np.subtract(end, eye))[:, None] / rays for end in (self.low, self.high))
        enter, leave = np.minimum(first, second).max(axis=0), np.maximum(first, second).min(axis=0)
        return np.where((enter < leave) & (leave > 0), np.where(enter > 0, enter, leave), np.inf)

    def surface(self, points):
        half = np.subtract(self.high, self.low)[:, None] / 2
        x, y, z = local = points - np.add(self.high, self.low)[:, None] / 2
        axis = np.abs(local / half).argmax(axis=0)
        sign = np.sign(np.choose(axis, local))
        along = np.choose(axis, [y * sign, -x * sign, x])
        along = np.where(axis < 2, along % self.period, along) if self.period < np.inf else along
        face = np.where(self.alike & (axis < 2), 0, 2 * axis + (sign > 0) + 1)
        return along * self.texels + 611 * face, np.where(axis < 2, z, y) * self.texels + 887 * face


@dataclass
class Can:
    """An upright cylinder at the origin, whose label is printed `repeats` times round it."""

    radius: float
    height: float
    texels: float
    repeats: int = 1
    contrast: float = 1

    def distances(self, eye, rays):
        square, half = rays[0] ** 2 + rays[1] ** 2, eye[0] * rays[0] + eye[1] * rays[1]
        root = np.sqrt(half**2 - square * (eye[0] ** 2 + eye[1] ** 2 - self.radius**2))
        bottom, top = -eye[2] / rays[2], (self.height - eye[2]) / rays[2]
        enter = np.maximum((-half - root) / square, np.minimum(bottom, top))
        leave = np.minimum((root - half) / square, np.maximum(bottom, top))
        return np.where((enter < leave) & (enter > 0), enter, np.inf)

    def surface(self, points):
        x, y, z = points * self.texels
        is_lid = points[2] > 0.999 * self.height
        along = np.arctan2(y, x) % (2 * np.pi / self.repeats) * self.radius * self.texels
        return np.where(is_lid, x / 50, along), np.where(is_lid, y / 50, z)


@cache
def _rays(lens, size, focal):
    """Each pixel's direction in the camera, as (3, pixels)."""
    x, y = (np.indices(size[::-1])[::-1].reshape(2, -1) + 0.5 - np.array(size)[:, None] / 2) / focal
    if lens == "panorama":
        rays = np.array([np.sin(x) * np.cos(y), np.sin(y), np.cos(x) * np.cos(y)])
    else:
        radius = np.hypot(x, y) + 1e-9
        angle = 2 * np.arcsin((radius / 2).clip(max=1)) if lens == "fisheye" else np.arctan(radius)
        angle = np.arctan(radius + 0.06 * radius**3) if lens == "barrel" else angle
        rays = np.array([x / radius * np.sin(angle), y / radius * np.sin(angle), np.cos(angle)])
    return rays.astype(np.float32)


def cast(things, eye, rotation, lens, size, focal):
    """The colours, as (pixels, 3), and which pixels show a thing."""
    rays = np.float32(rotation.T) @ _rays(lens, size, focal)
    with np.errstate(all="ignore"):
        distances = np.array([thing.distances(np.float32(eye), rays) for thing in things])
    nearest = distances.min(axis=0)
    colors = np.full((len(nearest), 3), SKY, np.float32)
    for index, thing in enumerate(things):
        hits = np.flatnonzero((distances[index] == nearest) & (nearest < np.inf))
        u, v = thing.surface(eye[:, None] + rays[:, hits] * nearest[hits])
        colors[hits] = _colors(u + 397 * index, v + 1201 * index, 1.5 * nearest[hits] * thing.texels / focal)
        colors[hits] = 128 + thing.contrast * (colors[hits] - 128)
    return colors, nearest < np.inf


def looking(heading, pitch=0.0):
    """A camera's right, down and forward, as rows."""
    forward = np.array([np.cos(heading) * np.cos(pitch), np.sin(heading) * np.cos(pitch), np.sin(pitch)])
    right = np.array([np.sin(heading), -np.cos(heading), 0])
    return np.array([right, np.cross(forward, right), forward])


@dataclass
class Footage:
    things: list
    poses: list  # each frame's eye and rotation
    size: tuple = (640, 480)
    focal: float = 474  # in pixels
    lens: str = "pinhole"
    is_video: bool = False
    backdrop: list = field(default_factory=list)  # things that stay as the first frame sees them
    overlay: Callable | None = None  # draws on each frame
    gps_error: float | None = None  # in metres
    is_worn: bool = False

    def frames(self):
        return worn(self._clean_frames()) if self.is_worn else self._clean_frames()

    def _clean_frames(self):
        random, optics = np.random.default_rng(1), (self.lens, self.size, self.focal)
        still = cast(self.backdrop, *self.poses[0], *optics)[0] if self.backdrop else None
        noise = random.normal(0, 1.5, (self.size[0] * self.size[1] + 999, 1)).astype(np.float32)
        for pose in self.poses:
            colors, is_thing = cast(self.things, *pose, *optics)
            colors = colors if still is None else np.where(is_thing[:, None], colors, still)
            colors = colors + noise[random.integers(999) :][: len(colors)]
            frame = Image.fromarray(colors.clip(0, 255).astype(np.uint8).reshape(*self.size[::-1], 3))
            if self.overlay:
                self.overlay(frame)
            yield frame

    def cameras(self):
        poses = np.tile(np.eye(4), (len(self.poses), 1, 1))
        for pose, (eye, rotation) in zip(poses, self.poses, strict=True):
            pose[:3, :3], pose[:3, 3] = rotation.T, eye
        focal = 0.5 if self.lens == "panorama" else self.focal / self.size[0]  # a cube's face
        return Cameras({f"{index:06}": pose for index, pose in enumerate(poses)}, focal)

    def write(self, folder):
        """The path to give to `reconstruct`. Photos and a video's frames are both named by their index."""
        folder.mkdir(parents=True)
        if self.is_video:
            write_clip(folder / "clip.mp4", map(np.asarray, self.frames()))
            return folder
        random = np.random.default_rng(2)
        for index, frame in enumerate(self.frames()):
            exif = Image.Exif()
            if self.gps_error is not None:
                exif[ExifTags.IFD.GPSInfo] = _gps(self.poses[index][0] + random.normal(0, self.gps_error, 3))
            frame.save(folder / f"{index:06}.jpg", quality=92, exif=exif)
        return folder


def _gps(place):
    """x is east and y is north, of 33 degrees south and 70 west, where a degree has these lengths."""
    south, west = 33 - place[1] / 110_904, 70 - place[0] / 93_453
    latitude, longitude = ((angle // 1, angle * 60 % 60 // 1, angle * 3600 % 60) for angle in (south, west))
    return {1: "S", 2: latitude, 3: "W", 4: longitude, 5: b"\0", 6: 500 + place[2]}


def _circling(angles, radius, heights, aim):
    """Round the origin, looking at the height `aim` above it, with the sway of a hand."""
    poses = []
    for angle, height in np.broadcast(angles, heights):
        reach = radius * (1 + 0.08 * np.sin(2.3 * angle))
        eye = np.array([reach * np.cos(angle), reach * np.sin(angle), height])
        pitch = np.arctan2(aim - height, reach) + 0.02 * np.sin(7 * angle)
        poses.append((eye, looking(angle + np.pi + 0.04 * np.sin(5 * angle), pitch)))
    return poses


def _ground(texels):
    return Box((-300, -300, -1), (300, 300, 0), texels)


def building(count=72, **options):
    """One walk round a building whose four facades match."""
    things = [_ground(12), Box((-10, -10, 0), (10, 10, 14), 35, alike=True)]
    return Footage(things, _circling(np.linspace(0, 2 * np.pi, count), 26, 1.7, 6), **options)


def can(count=100, **options):
    """Two circles round a can whose label is printed twice, on a nearly plain table."""
    things = [replace(_ground(150), contrast=0.15), Can(0.04, 0.13, 3500, repeats=2)]
    poses = _circling(np.linspace(0, 4 * np.pi, count), 0.19, np.linspace(0.08, 0.17, count), 0.06)
    return Footage(things, poses, is_video=True, **options)


def turntable(count=30, **options):
    things = [Can(0.2, 0.02, 1500), Box((-0.09, -0.06, 0), (0.09, 0.06, 0.2), 1500)]
    angles = np.arange(count) * np.radians(12)
    eyes = [np.array([0.55 * np.cos(angle), 0.55 * np.sin(angle), 0.3]) for angle in angles]
    poses = [(eye, looking(angle + np.pi, -0.38)) for eye, angle in zip(eyes, angles, strict=True)]
    return Footage(things, poses, backdrop=[Box((-2, -2, 0), (2, 2, 3), 200)], **options)


def _street():
    random = np.random.default_rng(3)
    houses = [
        Box((x, side * 12 - 5 + step, 0), (x + 21, side * 12 + 5 + step, random.uniform(7, 14)), 30)
        for x in range(-10, 190, 24)
        for side, step in zip((-1, 1), random.uniform(-1.5, 1.5, 2), strict=True)
    ]
    return [_ground(20), *houses]


def street(count=29, step=3.0, **options):
    """A photo every `step` metres, from a car."""
    places = step * np.arange(count)
    poses = [(np.array([x, 2 * np.sin(x / 15), 1.6]), looking(0.13 * np.cos(x / 15), 0.03)) for x in places]
    return Footage(_street(), poses, **options)


def forward(count=30, **options):
    """Straight ahead, without the least turn, which leaves the focal length open."""
    return Footage(_street(), [(np.array([0.5 * x, 0, 1.6]), looking(0)) for x in range(count)], **options)


def facade(count=50, **options):
    """Along a wall whose picture repeats every twelve metres."""
    things = [_ground(15), Box((-30, 8, 0), (80, 12, 9), 50, period=12)]
    poses = [
        (np.array([x, 0.5 * np.sin(x / 3), 1.6]), looking(np.pi / 2 + 0.15 * np.sin(x / 2), 0.1))
        for x in 0.9 * np.arange(count)
    ]
    return Footage(things, poses, **options)


def _flat():
    furniture = [((-4, -1, 0), (-3.3, 1, 2)), ((-0.6, -0.4, 0), (0.6, 0.4, 0.7)), ((1, 2.2, 0), (3, 3, 0.9))]
    return [Box((-4, -3, 0), (4, 3, 2.7), 70), *(Box(*corners, 150) for corners in furniture)]


def _round_the_flat(angles):
    return [np.array([2.3 * np.cos(angle), 1.5 * np.sin(angle), 1.5]) for angle in angles]


def spot(count=16, **options):
    poses = [(np.array([1, -1, 1.5]), looking(0.2 * step, 0.1 * np.sin(step))) for step in range(count)]
    return Footage(_flat(), poses, **options)


def fisheye(count=30, size=(640, 480), **options):
    """170 degrees from corner to corner, through an equisolid lens."""
    angles = 0.2 * np.arange(count)
    turns = [looking(angle + 2.4, 0.15 * np.sin(3 * angle) - 0.2) for angle in angles]
    poses = list(zip(_round_the_flat(angles), turns, strict=True))
    return Footage(_flat(), poses, size, 0.46 * size[0], "fisheye", **options)


def flat_360(count=12, size=(1600, 800), step=0.5, **options):
    """Panoramas that face any way, with the pole below."""
    angles = step * np.arange(count)
    poses = list(zip(_round_the_flat(angles), map(looking, 5 * angles), strict=True))
    return Footage(_flat(), poses, size, size[0] / (2 * np.pi), "panorama", overlay=pole, **options)


def room(count=90, **options):
    """Along nearly plain walls and close to the furniture, turning almost on the spot in the corners."""
    angles = np.linspace(0, 2.1 * np.pi, count)
    things = _flat()
    things[0].contrast = 0.12
    turns = [
        looking(angle + 2.2 + 0.7 * np.sin(3 * angle), 0.2 * np.sin(2 * angle) - 0.3) for angle in angles
    ]
    return Footage(things, list(zip(_round_the_flat(angles), turns, strict=True)), **options)


def survey(count=48, **options):
    """A drone's strips over flat fields, looking straight down."""
    poses = []
    for strip, step in np.ndindex(4, count // 4):
        along = step if strip % 2 == 0 else count // 4 - 1 - step
        eye = np.array([11.0 * along, 24.0 * strip, 50 + np.sin(step)])
        poses.append((eye, looking(np.pi * strip + 0.03 * np.sin(step), 0.02 * np.cos(2 * step) - np.pi / 2)))
    return Footage([_ground(8), Box((50, 30, 0), (62, 38, 4), 12)], poses, **options)


def long_walk(count):
    """Along a winding way, looking down at the ground and to the side, in small frames."""
    places = 0.25 * np.arange(count)
    # The ground's picture repeats every 34 m, so the way slants across it.
    eyes = [np.array([0.74 * x - 280, 0.61 * x - 280 + 2 * np.sin(x / 5), 2.0]) for x in places]
    turns = [looking(2 + 0.5 * np.sin(x / 3), 0.1 * np.sin(x) - 0.75) for x in places]
    return Footage([_ground(60)], list(zip(eyes, turns, strict=True)), (320, 240), 240)


# As the benchmark has them: through a lens that distorts, and worn.
REAL = {"lens": "barrel", "is_worn": True}
KINDS = {
    "building": lambda: building(**REAL),
    "facade": lambda: facade(**REAL),
    "can": lambda: can(**REAL),
    "room": lambda: room(**REAL),
    "survey": lambda: survey(lens="barrel", gps_error=1.0),
    "street": lambda: street(step=4.5, **REAL),
    "dashcam": lambda: street(overlay=bonnet_and_watermark, gps_error=1.0, **REAL),
    "forward": lambda: forward(**REAL),
    "spot": lambda: spot(**REAL),
    "fisheye": lambda: fisheye(is_worn=True),
    "flat_360": lambda: flat_360(is_worn=True),
    "video_360": lambda: flat_360(40, (1280, 640), step=0.06, is_video=True, is_worn=True),
    "turntable": lambda: turntable(is_worn=True),
}
