"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ..raster.backends import DEVICES


def path(text: str) -> Path:
    return Path(text).expanduser()


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return whole_number


def color(text: str) -> tuple[float, float, float]:
    from PIL import ImageColor

    try:
        red, green, blue = (level / 255 for level in ImageColor.getrgb(text.strip()))
    except ValueError:
        red, green, blue = map(float, text.replace(",", " ").split())
    if not all(0 <= value <= 1 for value in (red, green, blue)):
        raise argparse.ArgumentTypeError(f"the values of {text!r} must be from 0 to 1")
    return red, green, blue


def add_background(parser: argparse.ArgumentParser, default: str | None = "black") -> None:
    parser.add_argument(
        "--background",
        type=color,
        default=default,
        metavar="COLOR",
        help="behind splats and transparent photos: a name, #rrggbb, or R,G,B from 0 to 1 "
        f"(default: {default or 'as the preset has it, and black for the scores'})",
    )


def add_capture(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "capture", type=path, help="a COLMAP project, any file of its model, or a transforms.json"
    )
    parser.add_argument("--images", type=path, metavar="DIR", help="the photos, if they lie elsewhere")


def add_splats(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("splats", type=path, help="a splat PLY")


def add_width(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--width",
        type=at_least(16),
        metavar="PIXELS",
        help="shrink the photos to this width (default: their own, up to 1600 on the long side)",
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        type=str.lower,
        choices=DEVICES,
        default="auto",
        help="the back end (default: CUDA where it works)",
    )
