"""Renders a drone's survey of a made-up town as a COLMAP capture. More photos cover more ground."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from blender_gs.core.camera import Camera
from tests.synthetic import write_colmap_text

ALTITUDE, TALLEST, STOREYS = 100.0, 24.0, 16
FRAME = (100.0, 66.0)  # the ground in a photo
OVERLAP = (0.65, 0.75)  # between rows, and along one
POINTS_PER_PHOTO = 60


class Town:
    def __init__(self, side: float, texel: float, random: np.random.Generator) -> None:
        """Rough ground, with houses, and small things on both."""
        self.texel, count = texel, round(side / texel)
        paint = np.full((count, count, 3), (0.38, 0.43, 0.3), np.float32)
        for cell in (2, 4, 8, 16, 32, 64, 128):
            for channels, strength in ((slice(None), 0.04), (slice(1, 2), 0.012), (slice(1), 0.015)):
                noise = Image.fromarray(random.standard_normal((count // cell + 2,) * 2, np.float32))
                paint[..., channels] += strength * np.asarray(noise.resize((count, count)))[..., None]
        self.heights = np.zeros((count, count), np.float32)
        for area, sides, is_house in ((900, (8, 20), True), (40, (1, 4), False)):
            for _ in range(round(side**2 / area)):
                corner, size = random.integers(count, size=2), np.int64(random.uniform(*sides, 2) / texel + 1)
                lot = tuple(map(slice, corner, corner + size))
                paint[lot] = 0.5 * paint[lot] + random.uniform(0, 0.4) + random.uniform(0, 0.12, 3)
                if is_house:
                    self.heights[lot] = random.uniform(0.2, 1) * TALLEST
        self.paint = np.rint(255 * paint.clip(0, 1)).astype(np.uint8).reshape(-1, 3)

    def look(self, camera: Camera) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """Each pixel's colour and point. Houses are stacks of thin slabs."""
        x, y = np.meshgrid(
            np.arange(camera.width) + 0.5 - camera.cx, np.arange(camera.height) + 0.5 - camera.cy
        )
        rays = np.tensordot(
            camera.camera_to_world[:3, :3], [x / camera.fx, y / camera.fy, np.ones_like(x)], 1
        )
        slopes, eye = (rays / rays[2]).astype(np.float32), camera.position.astype(np.float32)
        texels, levels, count = np.zeros(x.shape, np.int32), np.zeros(x.shape, np.float32), len(self.heights)
        for level in np.linspace(0, TALLEST, STOREYS, dtype=np.float32):
            cells = ((eye[:2, None, None] + slopes[:2] * (level - eye[2])) / self.texel).astype(np.int32)
            index = cells[0] * count + cells[1]
            is_solid = self.heights.take(index, mode="wrap") >= level
            np.copyto(texels, index, where=is_solid)
            levels[is_solid] = level
        points = eye + (slopes * (levels - eye[2])).transpose(1, 2, 0)
        return self.paint.take(texels, axis=0, mode="wrap"), points


def write_survey(folder: Path, photos: int, width: int) -> None:
    random = np.random.default_rng(0)
    spacing, margin = np.multiply(FRAME, np.subtract(1, OVERLAP)), 0.8 * FRAME[0]
    rows = round((photos * spacing[1] / spacing[0]) ** 0.5)
    side = max(rows * spacing[0], (photos // rows + 1) * spacing[1]) + 2 * margin
    town = Town(side, FRAME[0] / width / 2, random)
    height, focal = round(width * FRAME[1] / FRAME[0]), width * ALTITUDE / FRAME[0]
    cameras, points, colors = {}, [], []
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number in range(photos):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("xyz", random.normal((180, 0, 0), 3), degrees=True).as_matrix()
        pose[:3, 3] = random.normal((*(margin + spacing * (number % rows, number // rows)), ALTITUDE), 2)
        camera = Camera(width, height, focal, focal, width / 2, height / 2, np.linalg.inv(pose))
        pixels, places = town.look(camera.resized(2 * width, 2 * height))
        # Every eighth name is a test photo, and those must not line up.
        name = f"{random.integers(10**6):06}_{number}.png"
        Image.fromarray(pixels).resize((width, height)).save(folder / "images" / name, compress_level=1)
        chosen = random.integers(4 * width * height, size=POINTS_PER_PHOTO)
        cameras[name] = camera
        points.append(places.reshape(-1, 3)[chosen])
        colors.append(pixels.reshape(-1, 3)[chosen])
    write_colmap_text(folder / "sparse" / "0", cameras, np.vstack(points), np.vstack(colors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--photos", type=int, default=740)
    parser.add_argument("--width", type=int, default=160)
    options = parser.parse_args()
    write_survey(options.output, options.photos, options.width)
