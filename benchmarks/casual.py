"""Copies of a COLMAP capture with a fault of casual photos planted in their training photos."""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from blender_gs.capture.reader import read_capture

type Fault = Callable[[Image.Image, np.random.Generator], tuple[Image.Image, Image.Image | None]]


def with_stops(photo: Image.Image, stops: NDArray[np.float64]) -> Image.Image:
    """Each channel brighter by so many stops in linear light, and clipped."""
    values = np.arange(256) / 255
    linear = (
        np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4) * 2 ** stops[:, None]
    )
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return photo.point(np.rint(255 * encoded.clip(0, 1)).astype(int).ravel().tolist())


def with_intruders(photo: Image.Image, random: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """Two coloured ovals, and their mask."""
    photo, mask = photo.copy(), Image.new("L", photo.size, 255)
    for _ in range(2):
        corner, size = random.uniform(-0.1, 0.8, 2) * photo.size, random.uniform(0.15, 0.4, 2) * photo.size
        ImageDraw.Draw(photo).ellipse(
            [*corner, *(corner + size)], tuple(random.integers(256, size=3).tolist())
        )
        ImageDraw.Draw(mask).ellipse([*corner, *(corner + size)], 0)
    return photo, mask


def with_border(photo: Image.Image) -> Image.Image:
    """The black that undistorting a barrel leaves."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in photo.size))
    is_filled = (abs(x) < 0.94 + 0.06 * y * y) & (abs(y) < 0.9 + 0.1 * x * x)
    return Image.fromarray(np.asarray(photo) * is_filled[..., None])


FAULTS: dict[str, Fault] = {
    "clean": lambda photo, random: (photo, None),
    "gains": lambda photo, random: (with_stops(photo, random.uniform(-1, 1, 1).repeat(3)), None),
    "casts": lambda photo, random: (with_stops(photo, random.uniform(-1, 1, 3)), None),
    "intruders": with_intruders,
    "borders": lambda photo, random: (with_border(photo), None),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path, help="a project folder with `sparse` in it")
    parser.add_argument("faults", nargs="+", choices=FAULTS)
    parser.add_argument("-o", "--output", type=Path, required=True, help="gets a capture for each fault")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    capture = read_capture(options.capture)
    randoms = {name: np.random.default_rng(options.seed) for name in options.faults}
    for name in randoms:
        shutil.copytree(options.capture / "sparse", options.output / name / "sparse", dirs_exist_ok=True)
    for view in capture.photographed():
        assert view.photo
        photo = Image.open(view.photo).convert("RGB")
        size = options.width, round(options.width * photo.height / photo.width)
        for name, random in randoms.items():
            layers = FAULTS["clean" if view.name in capture.test_names else name](photo, random)
            for folder, image in zip(("images", "masks"), layers, strict=True):
                if image:
                    file = (options.output / name / folder / view.name).with_suffix(".png")
                    file.parent.mkdir(parents=True, exist_ok=True)
                    image.resize(size, Image.Resampling.BICUBIC).save(file, compress_level=1)


if __name__ == "__main__":
    main()
