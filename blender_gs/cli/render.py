"""Render splats from each camera of a cameras.json."""

import argparse
import time
from itertools import takewhile
from typing import Any

from ..core.camera import Camera
from ..core.constants import MAX_SUPERSAMPLING
from ..film.light import Pixels
from ..film.quality import USUAL_PHOTO_SIZE, Quality, supersampling_for
from ..training.progress import Observer, Pace, Progress
from .options import add_background, add_device, add_splats, at_least, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_splats(parser)
    parser.add_argument("--cameras", type=path, required=True, help="a run's cameras.json")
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

    from ..core.threads import map_ahead
    from ..core.vignette import vignetted
    from ..film.exposure import Sample, draw_srgb
    from ..formats.cameras_json import read_cameras
    from ..formats.splat_files import read_splats
    from ..raster.backends import open_backend
    from ..raster.renderer import Instance, Renderer
    from .frames import frame_paths, write_frame

    splats, cameras = read_splats(options.splats, observer.note), read_cameras(options.cameras)
    paths = frame_paths(options.output, list(cameras))
    renderer = Renderer(open_backend(options.device))
    scene = [Instance(renderer.upload(splats))]
    names = takewhile(lambda _: not observer.should_stop(), cameras)
    strength = splats.vignette if options.vignette else 0

    def frame(camera: Camera) -> Pixels:
        photo_size = splats.photo_size or min(max(camera.width, camera.height), USUAL_PHOTO_SIZE)
        if options.width:
            camera = camera.resized(
                options.width, max(round(camera.height * options.width / camera.width), 1)
            )
        factor = options.supersampling or supersampling_for(camera, photo_size)
        quality = Quality(factor, options.per_pixel_order)
        return vignetted(
            draw_srgb(renderer, Sample(scene, camera), quality, options.background).pixels, strength
        )

    frames = ((paths[name], frame(cameras[name])) for name in names)
    pace = Pace(0, time.perf_counter())
    done = 0
    for done, _ in enumerate(map_ahead(lambda each: write_frame(*each), frames), start=1):
        seconds_left = pace.seconds_left(done, len(cameras), time.perf_counter())
        observer.progress(Progress(done, len(cameras), len(splats), None, seconds_left))
    return {"folder": str(options.output.absolute()), "images": done, "stopped": done < len(cameras)}


def describe(result: dict[str, Any]) -> str:
    return f"Rendered {result['images']} images into {result['folder']}"
