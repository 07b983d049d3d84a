"""Score splats by PSNR, SSIM and LPIPS on a capture's test photos."""

import argparse
from typing import Any

from ..core.progress import Observer
from ..training.scoring.wording import described, summary
from ..training.settings.recipe import MASK_MEANINGS
from .options import add_background, add_capture, add_device, add_width, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("splats", type=path, help="a splat file of any format, or a run's folder")
    add_capture(parser)
    parser.add_argument(
        "-o", "--output", type=path, metavar="DIR", help="write each photo here, beside its render"
    )
    parser.add_argument(
        "--lpips",
        action=argparse.BooleanOptionalAction,
        help="also give LPIPS, which needs the [lpips] extra",
    )
    parser.add_argument(
        "--mask-meaning",
        type=str.lower,
        choices=MASK_MEANINGS,
        default="auto",
        help="as for train (default: as the run found, or else alpha is empty and masks are ignored)",
    )
    add_width(parser)
    add_background(parser, follows_run=True)
    add_device(parser)


def run(options: argparse.Namespace, observer: Observer) -> dict[str, Any]:
    from ..training.runs.scores import score_file

    names = ("images", "width", "background", "mask_meaning", "lpips", "output", "device")
    given = {name: getattr(options, name) for name in names}
    return score_file(options.splats, options.capture, observer=observer, **given)


def describe(result: dict[str, Any]) -> str:
    longest = max(map(len, result["per_view"]))
    rows = [f"{name:{longest}}  {described(scores)}" for name, scores in result["per_view"].items()]
    return "\n".join([*rows, summary(result)])
