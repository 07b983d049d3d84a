"""Rendering a splat file, or a run, from each camera of a cameras.json."""

import time
from itertools import takewhile
from pathlib import Path
from typing import TypedDict

from ...capture.frame_files import frame_paths, write_frame
from ...core.errors import UserError
from ...core.progress import SILENT, Observer, Pace, Progress
from ...core.threads import map_ahead
from ...film.stills import SplatRenderer
from ...formats.cameras_json import read_cameras
from ...formats.splat_files import read_splats
from ...raster.pipeline import BLACK, Colour
from .run_folder import CAMERAS, run_of, settings_beside, splat_file


class Rendered(TypedDict):
    folder: str
    images: int
    stopped: bool


def render_frames(
    splat_path: Path,
    output: Path,
    *,
    cameras: Path | None = None,
    width: int | None = None,
    background: Colour | None = None,
    supersampling: int | None = None,
    per_pixel_order: bool = False,
    vignette: bool | None = None,
    device: str = "auto",
    observer: Observer = SILENT,
) -> Rendered:
    """Splats that lie in a run have its cameras and its background, unless others are given."""
    file = splat_file(splat_path, observer.note)
    if not cameras:
        if not (run := run_of(file)):
            raise UserError("Give --cameras, or a run's folder in place of the splat file.")
        cameras = run / CAMERAS
    splats, by_name = read_splats(file, observer.note), read_cameras(cameras)
    paths, renderer = frame_paths(output, list(by_name)), SplatRenderer(splats, device=device)
    count = len(splats)
    del splats  # The renderer has its own copy, and a huge scene needs the room.
    behind = background or settings_beside(file).color or BLACK
    frames = (
        (
            paths[name],
            renderer.render(
                by_name[name],
                width=width,
                background=behind,
                supersampling=supersampling,
                per_pixel_order=per_pixel_order,
                vignette=vignette,
            ),
        )
        for name in takewhile(lambda _: not observer.should_stop(), by_name)
    )
    pace, done = Pace(0, time.perf_counter()), 0
    for done, _ in enumerate(map_ahead(lambda each: write_frame(*each), frames), start=1):
        seconds_left = pace.seconds_left(done, len(by_name), time.perf_counter())
        observer.progress(Progress(done, len(by_name), count, None, seconds_left))
    return Rendered(folder=str(output.absolute()), images=done, stopped=done < len(by_name))
