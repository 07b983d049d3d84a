"""Render splats from each camera of a cameras.json."""

import argparse
import time
from itertools import takewhile
from typing import Any

from ..core.constants import MAX_SUPERSAMPLING
from ..core.errors import UserError
from ..core.progress import Observer, Pace, Progress
from .options import add_background, add_device, add_splats, at_least, path

FRAME_OPTIONS = ("width", "background", "supersampling", "per_pixel_order", "vignette")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_splats(parser)
    parser.add_argument("--cameras", type=path, metavar="FILE", help="a cameras.json (default: the run's)")
    parser.add_argument(
        "-o", "--output", type=path, required=True, metavar="DIR", help="the folder for the PNGs"
    )
    add_background(parser)
    parser.add_argument(
        "--vignette", action="store_true", help="darken the corners as the training photos' lens did"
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


def run(options: argparse.Namespace, observer: Observer) -> dict[str, Any]:

    from ..capture.frame_files import frame_paths, write_frame
    from ..core.threads import map_ahead
    from ..film.stills import SplatRenderer
    from ..formats.cameras_json import read_cameras
    from ..formats.splat_files import read_splats
    from ..training.runs.run_folder import last_model

    trained = last_model(options.splats)
    if not (options.cameras or trained):
        raise UserError("Give --cameras, or a run's folder in place of the splat file.")
    splats = read_splats(trained or options.splats, observer.note)
    cameras = read_cameras(options.cameras or options.splats / "cameras.json")
    paths = frame_paths(options.output, list(cameras))
    settings = {name: getattr(options, name) for name in FRAME_OPTIONS}
    renderer = SplatRenderer(splats, device=options.device)
    names = takewhile(lambda _: not observer.should_stop(), cameras)
    frames = ((paths[name], renderer.render(cameras[name], **settings)) for name in names)
    pace = Pace(0, time.perf_counter())
    done = 0
    for done, _ in enumerate(map_ahead(lambda each: write_frame(*each), frames), start=1):
        seconds_left = pace.seconds_left(done, len(cameras), time.perf_counter())
        observer.progress(Progress(done, len(cameras), len(splats), None, seconds_left))
    return {"folder": str(options.output.absolute()), "images": done, "stopped": done < len(cameras)}


def describe(result: dict[str, Any]) -> str:
    return f"Rendered {result['images']} images into {result['folder']}"
