"""Score splats by PSNR, SSIM and LPIPS on a capture's test photos."""

import argparse

from ..core.progress import Observer
from ..training.runs.results import TestScores
from ..training.scoring.wording import described, summary
from ..training.settings.recipe import MASK_MEANINGS
from ..training.settings.run_settings import RUN_FIELDS
from .options import add_background, add_capture, add_check_poses, add_device, add_splats, add_width, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_splats(parser)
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
    parser.add_argument(
        "--from-run", type=path, metavar="RUN", help=RUN_FIELDS["from_run"].metadata["description"]
    )
    add_width(parser)
    add_background(parser)
    add_check_poses(parser, default=None)
    add_device(parser)


def run(options: argparse.Namespace, observer: Observer) -> TestScores:
    from ..training.runs.scores import score_file

    names = ("images", "width", "background", "mask_meaning", "check_poses", "lpips", "output", "device")
    given = {name: getattr(options, name) for name in names}
    return score_file(options.splats, options.capture, from_run=options.from_run, observer=observer, **given)


def describe(result: TestScores) -> str:
    longest = max(map(len, result["per_view"]))
    rows = [f"{name:{longest}}  {described(scores)}" for name, scores in result["per_view"].items()]
    return "\n".join([*rows, summary(result)])
