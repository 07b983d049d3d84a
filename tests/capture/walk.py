"""A rendered walk round a room with plain walls, and clips written as phones write them."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

ROOM = np.array([[-2.6, -2.1, 0], [2.6, 2.1, 2.6]])  # metres, with z up
THINGS = [
    [[-2.6, -1.0, 0], [-2.2, 0.2, 1.9]],  # a shelf
    [[-0.9, 1.4, 0], [1.1, 2.1, 0.8]],  # a sofa
    [[2.1, -1.5, 0], [2.6, -0.3, 0.9]],  # a sideboard
    [[-0.35, -0.3, 0], [0.35, 0.3, 0.45]],  # a low table
    [[-1.5, -2.1, 0], [-1.0, -1.7, 0.7]],  # a chest
    [[-0.5, 2.07, 1.2], [0.5, 2.1, 1.9]],  # pictures
    [[2.57, 0.4, 1.1], [2.6, 1.2, 1.7]],
    [[0.2, -2.1, 1.0], [0.9, -2.07, 1.8]],
]
FOCAL = 0.75  # of the long side: a phone's main camera
TEXELS = 170  # to the metre


def _texture(size, random, clutter):
    """Paint in uneven light, with `clutter` patches to the square metre."""
    light = random.uniform(0.85, 1, (3, 3, 1)) * (random.uniform(70, 170, 3) if clutter else (228, 224, 212))
    image = Image.fromarray(light.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image, "RGBA")
    for _ in range(round(clutter * size[0] * size[1] / TEXELS**2)):
        corners = random.random(2) * size + random.normal(0, random.uniform(3, 14), (4, 2))
        draw.polygon(corners.ravel().tolist(), (*random.integers(0, 255, 3).tolist(), 150))
    return image.filter(ImageFilter.GaussianBlur(0.8))


def _faces(box, random, is_room):
    """Each face's corner, its two sides, the normal of its visible side, and its texture."""
    low, high = np.array(box, float)
    sides = np.diag(high - low)
    for axis in range(3):
        across, down = np.delete(sides, axis, axis=0)
        size = tuple(max(2, round(np.linalg.norm(side) * TEXELS)) for side in (across, down))
        for end in (0, 1):
            clutter = (25 if (axis, end) == (2, 0) else 0) if is_room else 150
            normal = sides[axis] * (2 * end - 1) * (-1 if is_room else 1)
            yield low + end * sides[axis], across, down, normal, _texture(size, random, clutter)


class Room:
    def __init__(self):
        random = np.random.default_rng(0)
        self.walls = list(_faces(ROOM, random, True))
        self.things = [(np.mean(box, axis=0), list(_faces(box, random, False))) for box in THINGS]

    def photograph(self, eye, rotation, size):
        """`rotation` has the camera's right, down and forward as its rows."""
        focal = FOCAL * max(size)
        project = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]]) @ rotation
        things = sorted(self.things, key=lambda thing: -np.linalg.norm(thing[0] - eye))
        photo = Image.new("RGB", size, (210, 206, 196))
        for corner, across, down, normal, texture in self.walls + [f for _, faces in things for f in faces]:
            if normal @ (eye - corner) > 0:
                _paint(photo, project @ np.column_stack([across, down, corner - eye]), texture)
        return photo


def _paint(photo, square_to_photo, texture):
    ticks = np.linspace(0, 1, 30)
    rim = [(t, 0) for t in ticks] + [(1, t) for t in ticks]
    rim = np.insert(np.vstack([rim, np.subtract(1, rim)]), 2, 1, axis=1) @ square_to_photo.T
    rim = rim[rim[:, 2] > 0.05]
    if len(rim) < 3:
        return
    rim = rim[:, :2] / rim[:, 2:]
    low, high = (edge.clip(0, photo.size).astype(int) for edge in (rim.min(axis=0), rim.max(axis=0) + 2))
    if (high > low).all():
        shift = np.array([[1, 0, low[0]], [0, 1, low[1]], [0, 0, 1]])
        back = np.diag([*texture.size, 1]) @ np.linalg.inv(square_to_photo) @ shift
        size, numbers = tuple(high - low), (back / back[2, 2]).ravel()[:8].tolist()
        rim_color = texture.getpixel((0, 0))
        patch = texture.transform(
            size, Image.Transform.PERSPECTIVE, numbers, Image.Resampling.BILINEAR, fillcolor=rim_color
        )
        mask = Image.new("L", size)
        ImageDraw.Draw(mask).polygon((rim - low - 0.5).ravel().tolist(), 255)
        photo.paste(patch, tuple(low), mask)


def pose_at(lap):
    """Walking round the table and looking across the room, with the sway of a hand."""
    angle = 2 * np.pi * lap
    eye = np.array([1.6 * np.cos(angle), 1.1 * np.sin(angle), 1.5 + 0.03 * np.sin(23 * angle)])
    heading = angle + np.pi + 0.35 * np.sin(3 * angle) + 0.01 * np.sin(41 * angle)
    forward = np.array([np.cos(heading), np.sin(heading), -0.25 + 0.08 * np.sin(5 * angle)])
    forward /= np.linalg.norm(forward)
    right = np.array([np.sin(heading), -np.cos(heading), 0])
    return eye, np.array([right, np.cross(forward, right), forward])


def walk(laps, size):
    """A frame for each of `laps`, with a sensor's noise. Two in every five are blurred."""
    room = Room()
    noise = np.random.default_rng(1).normal(0, 2, (size[1] + 64, size[0], 1)).astype(np.int16)
    for index, lap in enumerate(laps):
        photo = room.photograph(*pose_at(lap), size)
        if index % 5 < 2:
            photo = photo.filter(ImageFilter.BoxBlur((size[0] / 300, 0)))
        yield (np.asarray(photo) + noise[index * 7 % 64 :][: size[1]]).clip(0, 255).astype(np.uint8)


def write_clip(path, frames, *, rate=30, rotation=0, transfer=None):
    """8-bit frames as H.264, or 16-bit ones in BT.2020 with that `transfer` as 10-bit HEVC.

    A player turns the stored frames anticlockwise by `rotation` degrees.
    """
    with av.open(path, "w") as container:
        options = {"preset": "ultrafast", "crf": "18"} | (
            {"x265-params": "log-level=none"} if transfer else {}
        )
        stream = container.add_stream("libx265" if transfer else "libx264", rate, options)
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p10le" if transfer else "yuv420p"
        tags = (9, 9, transfer) if transfer else (1, 1, 1)  # the numbers of ITU-T H.273
        codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range = *tags, 1
        stream.set_display_rotation(rotation)
        for index, pixels in enumerate(frames):
            if not index:
                codec.height, codec.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb48le" if transfer else "rgb24")
            frame = frame.reformat(format=codec.pix_fmt, dst_colorspace=tags[0], dst_color_range=1)
            frame.pts, frame.time_base = index, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
