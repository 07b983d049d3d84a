"""Render splats from each camera of a cameras.json."""

import argparse
from typing import TYPE_CHECKING

from ..core.constants import MAX_SUPERSAMPLING
from ..core.progress import Observer
from .options import add_background, add_device, add_splats, at_least, path

if TYPE_CHECKING:
    from ..training.runs.frames import Rendered

FRAME_OPTIONS = ("cameras", "width", "background", "supersampling", "per_pixel_order", "vignette", "device")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_splats(parser)
    parser.add_argument("--cameras", type=path, metavar="FILE", help="a cameras.json (default: the run's)")
    parser.add_argument(
        "-o", "--output", type=path, required=True, metavar="DIR", help="the folder for the PNGs"
    )
    add_background(parser)
    parser.add_argument(
        "--vignette",
        action=argparse.BooleanOptionalAction,
        help="darken the corners as the photos' lens did (default: yes)",
    )
    parser.add_argument(
        "--width", type=at_least(1), metavar="PIXELS", help="the frames' width (default: each camera's own)"
    )
    parser.add_argument(
        "--supersampling",
        type=int,
        choices=range(1, MAX_SUPERSAMPLING + 1),
        metavar="N",
        help="draw at N times the size and average down (default: what reaches the training photos' size)",
    )
    parser.add_argument(
        "--per-pixel-order",
        action="store_true",
        help="order splats along each pixel's ray, so that none pops",
    )
    add_device(parser)


def run(options: argparse.Namespace, observer: Observer) -> "Rendered":
    from ..training.runs.frames import render_frames

    given = {name: getattr(options, name) for name in FRAME_OPTIONS}
    return render_frames(options.splats, options.output, observer=observer, **given)


def describe(result: "Rendered") -> str:
    return f"Rendered {result['images']} images into {result['folder']}"
