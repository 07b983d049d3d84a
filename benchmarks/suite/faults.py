"""Copies of a capture with a fault of casual footage planted in its training photos."""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial.transform import Rotation

from blender_gs.capture.photos import load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.core.camera import Camera
from tests.synthetic import write_colmap_text

type Fault = Callable[[Camera, Image.Image, np.random.Generator], tuple[Camera, Image.Image]]

POSE_ERROR = np.radians(0.3)
BLURRED_SHARE, BLUR_LENGTH = 0.25, 0.025  # of the photos, and of their width
CROWDED_SHARE = 0.35
ZOOM_ERROR = 1.02
SHOULDER, FLARE = 0.8, 0.01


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


def zoomed(camera: Camera, photo: Image.Image, random: np.random.Generator) -> tuple[Camera, Image.Image]:
    return replace(camera, fx=ZOOM_ERROR * camera.fx, fy=ZOOM_ERROR * camera.fy), photo


def swinging(camera: Camera, photo: Image.Image, random: np.random.Generator) -> tuple[Camera, Image.Image]:
    """A stop each way with the direction of view, under a tone curve, with a tint and with flare."""
    stops = np.sin(4 * camera.world_to_camera[2, :3].sum()) * np.array([[1.15], [1], [0.85]])
    shown = (np.arange(256) / 255) ** 2.2
    light = shown / (1 - SHOULDER * shown) * 2**stops + FLARE * stops.clip(min=0)
    levels = 255 * (light / (1 + SHOULDER * light)).clip(max=1) ** (1 / 2.2)
    return camera, photo.point(np.rint(levels).astype(int).ravel().tolist())


FAULTS: dict[str, Fault] = {"misposed": misposed, "blurred": blurred, "crowded": crowded}
ALL_FAULTS: dict[str, Fault] = FAULTS | {
    "zoomed": zoomed,
    "swinging": swinging,
    "none": lambda camera, photo, random: (camera, photo),
}


def plant(fault: str, source: Path, folder: Path, width: int | None = None) -> None:
    """The test photos stay as they are, but share a wrong lens. A rendered capture keeps its truth."""
    capture, random, cameras = read_capture(source), np.random.default_rng(0), {}
    if (source / "true_depth").exists():
        shutil.copytree(source, folder)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    tests = {view.name for view in capture.split()[1]}
    for view in capture.photographed():
        camera, pixels = load_photo(view, width)
        planted = ALL_FAULTS["none" if view.name in tests and fault != "zoomed" else fault]
        name = f"{Path(view.name).stem}.png"
        cameras[name], photo = planted(camera, Image.fromarray(pixels), random)
        photo.save(folder / "images" / name, compress_level=1)
    write_colmap_text(folder / "sparse" / "0", cameras, capture.points, capture.colors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    parser.add_argument("faults", nargs="+", choices=ALL_FAULTS)
    parser.add_argument("-o", "--output", type=Path, required=True, help="gets a capture for each fault")
    parser.add_argument("--width", type=int)
    options = parser.parse_args()
    for fault in options.faults:
        plant(fault, options.capture, options.output / fault, options.width)


if __name__ == "__main__":
    main()
