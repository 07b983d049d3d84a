"""Copies of a rendered capture with a fault of casual footage planted in its training photos."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial.transform import Rotation

from blender_gs.capture.reader import read_capture
from blender_gs.core.camera import Camera
from tests.synthetic import write_colmap_text

type Fault = Callable[[Camera, Image.Image, np.random.Generator], tuple[Camera, Image.Image]]

POSE_ERROR = np.radians(0.3)
BLURRED_SHARE, BLUR_LENGTH = 0.25, 0.025  # of the photos, and of their width
CROWDED_SHARE = 0.35


def misposed(camera: Camera, photo: Image.Image, random: np.random.Generator) -> tuple[Camera, Image.Image]:
    axis, turn = random.normal(size=3), np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(POSE_ERROR * axis / np.linalg.norm(axis)).as_matrix()
    return replace(camera, world_to_camera=turn @ camera.world_to_camera), photo


def blurred(camera: Camera, photo: Image.Image, random: np.random.Generator) -> tuple[Camera, Image.Image]:
    if random.random() > BLURRED_SHARE:
        return camera, photo
    angle, pixels = random.uniform(0, np.pi), np.asarray(photo, np.float32)
    shifts = (
        np.linspace(-0.5, 0.5, 9)[:, None] * BLUR_LENGTH * photo.width * (np.sin(angle), np.cos(angle), 0)
    )
    smeared = np.mean([ndimage.shift(pixels, shift, order=1, mode="nearest") for shift in shifts], axis=0)
    return camera, Image.fromarray(np.rint(smeared).astype(np.uint8))


def crowded(camera: Camera, photo: Image.Image, random: np.random.Generator) -> tuple[Camera, Image.Image]:
    """A figure with a head, a coat and two legs, from two fifths to four fifths of the frame tall."""
    if random.random() < CROWDED_SHARE:
        foot, height = (
            random.uniform((0.1, 0.8), (0.9, 1.1)) * photo.size,
            random.uniform(0.4, 0.8) * photo.height,
        )
        coat, trousers = (tuple(random.integers(20, 200, 3).tolist()) for _ in range(2))
        for box, color in (
            ((-0.12, -0.5, -0.01, 0), trousers),
            ((0.01, -0.5, 0.12, 0), trousers),
            ((-0.16, -0.87, 0.16, -0.38), coat),
            ((-0.07, -1, 0.07, -0.84), (200, 155, 125)),
        ):
            ImageDraw.Draw(photo).ellipse((np.tile(foot, 2) + height * np.array(box)).tolist(), color)
    return camera, photo


FAULTS: dict[str, Fault] = {"misposed": misposed, "blurred": blurred, "crowded": crowded}


def plant(fault: str, source: Path, folder: Path) -> None:
    capture, random = read_capture(source), np.random.default_rng(0)
    cameras = {view.name: view.camera for view in capture.views}
    shutil.copytree(source, folder)
    for view in capture.split()[0]:
        file = folder / "images" / view.name
        cameras[view.name], photo = FAULTS[fault](view.camera, Image.open(file).convert("RGB"), random)
        photo.save(file)
    write_colmap_text(folder / "sparse" / "0", cameras, capture.points, capture.colors)
