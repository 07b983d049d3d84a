"""What Blender adds: the time to import a splat PLY, and a frame's time beyond the rasterizer's.

Runs in the bpy module. Times are medians, the file is in the system's cache, and writing frames is left out.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from blender_gs.formats.cameras_json import read_cameras
from blender_gs.raster.backends import DEVICES
from blender_gs.raster.renderer import Renderer

from .paths import ROOT

FRAMES = 24


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def time_imports(ply: Path, rounds: int) -> float:
    import bpy

    times = []
    for _ in range(rounds):
        bpy.ops.wm.read_homefile(use_empty=True)
        times.append(seconds(lambda: bpy.ops.gs.import_splats(filepath=str(ply))))
    return statistics.median(times)


def animate_camera(cameras: Path | None) -> None:
    """Every eighth camera of a run, one a frame, or else an orbit."""
    import bpy

    from blender_gs.scene.cameras import new_camera_object

    scene, splats = bpy.context.scene, bpy.context.object
    scene.frame_end = FRAMES
    if not cameras:
        bpy.ops.gs.camera_path(mode="ORBIT")
        return
    for frame, (name, view) in enumerate(list(read_cameras(cameras).items())[::8][:FRAMES], start=1):
        camera = new_camera_object(name, view)
        scene.collection.objects.link(camera)
        camera.parent, scene.frame_end = splats, frame
        scene.timeline_markers.new(name, frame=frame).camera = camera


def time_frames(folder: Path) -> dict[str, Any]:
    import bpy

    from blender_gs.engine import final, render_engine

    scene = bpy.context.scene
    scene.render.filepath, scene.render.image_settings.file_format = f"{folder}/", "BMP"
    first = seconds(bpy.ops.render.render)
    with watched(Renderer, "upload") as upload:
        stills = []
        with watched(Renderer, "render") as draw:
            for frame in range(1, scene.frame_end + 1):
                scene.frame_set(frame)
                stills.append(seconds(bpy.ops.render.render))
        # The same calls again, with Blender idle.
        alone = np.array(
            [seconds(partial(Renderer.render, *call.args, **call.kwargs)) for call in draw.mock_calls]
        )

        # An animation's frame runs from the last one's file being written to its own pixels being Blender's.
        written: list[float] = []
        delivered: list[float] = []
        bpy.app.handlers.render_write.append(lambda *_: written.append(time.perf_counter()))
        render_frame = final.render_frame

        def timed_frame(*arguments: Any) -> None:
            render_frame(*arguments)
            delivered.append(time.perf_counter())

        with patch.object(render_engine, "render_frame", timed_frame):
            bpy.ops.render.render(animation=True)
    return {
        "first_frame_seconds": round(first, 3),
        "f12": summary(np.array(stills), alone),
        "animation": summary(np.subtract(delivered[1:], written[:-1]), alone[1:]),
        "uploads_after_first": upload.call_count,
    }


def watched(owner: type, name: str) -> Any:
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def summary(totals: np.ndarray, rasterizer: np.ndarray) -> dict[str, float]:
    parts = {"total_ms": totals, "rasterizer_ms": rasterizer, "added_ms": totals - rasterizer}
    return {name: round(1000 * float(np.median(values)), 1) for name, values in parts.items()}


def measure(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    import bpy

    from blender_gs.raster.backends import shared_backend

    bpy.ops.preferences.addon_enable(module="blender_gs")
    bpy.context.preferences.addons["blender_gs"].preferences.device = options.device
    import_seconds = time_imports(options.ply, options.rounds)
    animate_camera(options.cameras)
    render = bpy.context.scene.render
    render.resolution_x, render.resolution_y = options.frame
    return {
        "blender": bpy.app.version_string,
        "device": shared_backend(options.device).description,
        "splats": len(bpy.data.pointclouds[0].points),
        "frame": options.frame,
        "import_seconds": round(import_seconds, 3),
        **time_frames(scratch),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("ply", type=Path)
    add("--cameras", type=Path, help="a run's cameras.json (default: an orbit)")
    add("--device", choices=DEVICES, default="auto")
    add("--frame", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    add("--rounds", type=int, default=5, help="imports to time")
    add("-o", "--output", type=Path, default=ROOT / "build/benchmarks/blender.json")
    options = parser.parse_args()
    with TemporaryDirectory() as profile:
        os.environ["BLENDER_USER_RESOURCES"] = profile  # read when bpy is first imported
        text = json.dumps(measure(options, Path(profile)), indent=2)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(f"{text}\n")
    print(text)


if __name__ == "__main__":
    main()
