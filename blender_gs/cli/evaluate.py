"""Score splats by PSNR, SSIM and LPIPS on a capture's test photos."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..core.errors import Stopped
from ..core.progress import Observer
from ..raster.pipeline import BLACK
from ..training.scoring.wording import SEEN, described, summary
from ..training.settings.recipe import MASK_MEANINGS
from ..training.settings.run_settings import RunSettings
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
    from ..capture.photos import fitted_camera
    from ..capture.reader import read_capture
    from ..formats.splat_files import read_splats
    from ..raster.backends import open_backend
    from ..training.runs.run_folder import last_model, metrics_beside
    from ..training.scoring.evaluation import USUAL_EMPTY, Comparison, evaluate, mean
    from ..training.scoring.lpips import open_lpips
    from ..training.scoring.side_by_side import side_by_side
    from ..training.start.given_splats import aligned
    from .frames import frame_paths, write_frame

    file: Path = last_model(options.splats) or options.splats
    trained = metrics_beside(file)
    capture = read_capture(options.capture, options.images)
    splats, views = aligned(read_splats(file, observer.note), capture.origin), capture.split()[1]
    for note in capture.notes:
        observer.note(note)
    if trained.get("held_out") is False:
        observer.note(SEEN)
    if views and not options.width and trained.get("width", 0) not in {0, fitted_camera(views[0]).width}:
        observer.note(f"This run was trained, and scored, at --width {trained['width']}.")
    empty = trained.get("cutouts_are_empty", USUAL_EMPTY)
    if options.mask_meaning != "auto":
        empty = 2 * [options.mask_meaning == "empty"]
    background = options.background or RunSettings().changed({"background": trained.get("background")}).color
    backend, done = open_backend(options.device), 0
    pictures = frame_paths(options.output, [view.name for view in views]) if options.output else {}
    lpips = open_lpips(backend.torch_device) if options.lpips else None

    def finish(comparison: Comparison) -> None:
        nonlocal done
        if lpips:
            comparison.scores["lpips"] = lpips(comparison.render, comparison.photo)
        if pictures:
            write_frame(pictures[comparison.name], side_by_side(comparison).astype("f4", copy=False))
        observer.count("Scoring", done := done + 1, len(views))
        if observer.should_stop():
            raise Stopped

    scores = evaluate(splats, views, backend, options.width, background or BLACK, empty, finish)
    return asdict(scores) | ({"lpips": mean(scores.per_view, "lpips")} if lpips else {})


def describe(result: dict[str, Any]) -> str:
    longest = max(map(len, result["per_view"]))
    rows = [f"{name:{longest}}  {described(scores)}" for name, scores in result["per_view"].items()]
    return "\n".join([*rows, summary(result)])
