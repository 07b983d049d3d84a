"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from typing import Any

from ..core.errors import UserError
from ..raster.backends import checked_device
from ..training.settings import setting_values
from ..training.settings.run_settings import LEAST_WIDTH, RUN_FIELDS


def argument[Value](parse: Callable[[Any], Value]) -> Callable[[str], Value]:
    """Wraps a parser of values for argparse, so that its error message names the option."""

    def convert(text: str) -> Value:
        try:
            return parse(text)
        except UserError as error:
            raise argparse.ArgumentTypeError(error) from error

    return convert


path, color = argument(setting_values.path), argument(setting_values.color)


def at_least(least: int) -> Callable[[str], int]:
    return argument(setting_values.at_least(least))


def add_background(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--background",
        type=color,
        metavar="COLOR",
        help="behind splats and transparent photos: a name, #rrggbb, or R,G,B from 0 to 1 "
        "(default: as the run was trained, or else black)",
    )


def add_check_poses(parser: argparse.ArgumentParser, *, default: bool | None) -> None:
    parser.add_argument(
        "--check-poses",
        action=argparse.BooleanOptionalAction,
        default=default,
        help="correct the poses' convention where the photos show it to be wrong, as train does",
    )


def add_capture(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "capture", type=path, help="a COLMAP project, any file of its model, or a transforms.json"
    )
    parser.add_argument(
        "--images", type=path, metavar="DIR", help=RUN_FIELDS["images"].metadata["description"]
    )


def add_splats(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("splats", type=path, help="a splat file of any format, or a run's folder")


def add_width(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--width",
        type=at_least(LEAST_WIDTH),
        metavar="PIXELS",
        help="shrink the photos to this width (default: their own, up to 1600 on the long side)",
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        type=argument(checked_device),
        default="auto",
        help="auto, cpu, cuda (NVIDIA), gpu (any card), or one card as `doctor` lists it, such as gpu:1 "
        "(default: auto, the fastest that passes its self-test)",
    )
