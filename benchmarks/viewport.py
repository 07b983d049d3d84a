"""The viewport's pace and quality while it moves, and its time to refine.

The clock runs from a camera to a packed frame and its depth in host memory, through the code that the add-on
uses. Blender's own drawing, and reading and writing its buffers, are left out. Each frame is compared with
all splats drawn at that frame's size.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from blender_gs.core.camera import Camera
from blender_gs.formats.cameras_json import read_cameras
from blender_gs.formats.splat_files import read_splats
from blender_gs.kernels.elements.packing import LEVEL_BITS, NORMAL_OFFSET
from blender_gs.lod.renderer import LodRenderer
from blender_gs.raster.backends import DEVICES, open_backend
from blender_gs.raster.renderer import Instance
from blender_gs.viewing.packed_frame import PackedFrame
from blender_gs.viewing.picture import REST_SECONDS, Picture, Subject

COMPARED_EVERY = 6


def framed(camera: Camera, size: tuple[int, int], step_back: float) -> Camera:
    width, height = size
    pose, scale = camera.world_to_camera.copy(), width / camera.width
    pose[2, 3] += step_back
    return Camera(width, height, camera.fx * scale, camera.fy * scale, width / 2, height / 2, pose)


def colours_of(frame: PackedFrame) -> np.ndarray:
    words = frame.colours[::-1, :, None].view(np.uint32) - NORMAL_OFFSET
    return (words >> LEVEL_BITS * np.arange(3)) % 2**LEVEL_BITS / 255


def measure(renderer: LodRenderer, instances: list[Instance], cameras: list[Camera]) -> dict[str, Any]:
    """A view at rest starts to move. Every frame counts, also those before its tree is built."""
    frames: list[PackedFrame] = []
    picture, no_meshes = Picture(frames.append), np.ones((cameras[0].height, cameras[0].width), np.float32)
    picture.update(renderer, Subject(instances, cameras[-1]), lambda: no_meshes)
    seconds, kept = [], []
    for index, camera in enumerate(cameras):
        started = time.perf_counter()
        picture.update(renderer, Subject(instances, camera), lambda: no_meshes)
        seconds.append(time.perf_counter() - started)
        frame = frames.pop()
        if index % COMPARED_EVERY == COMPARED_EVERY - 1:
            kept.append((camera.resized(*frame.colours.shape[::-1]), colours_of(frame)))
    time.sleep(REST_SECONDS)
    started = time.perf_counter()
    picture.update(renderer, Subject(instances, cameras[-1]), lambda: no_meshes)
    refine_seconds = time.perf_counter() - started

    scores = []
    for camera, drawn in kept:
        error = drawn.clip(0, 1) - renderer.render(instances, camera)[..., :3].clip(0, 1)
        scores.append(-10 * np.log10(max(np.mean(error**2), 1e-10)))
    return {
        "frames_per_second": round(len(seconds) / sum(seconds), 1),
        "median_ms": round(1000 * float(np.median(seconds)), 1),
        "ninetieth_percentile_ms": round(1000 * float(np.percentile(seconds, 90)), 1),
        "smallest_frame": min((camera.width, camera.height) for camera, _ in kept),
        "worst_psnr": round(float(min(scores)), 1),
        "refine_ms": round(1000 * refine_seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("splats", type=Path)
    add("cameras", type=Path, help="a run's cameras.json: the view moves through them in turn")
    add("--device", choices=DEVICES, default="auto")
    add("--frame", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    add("--frames", type=int, default=120)
    add(
        "--back", type=float, nargs="+", default=(0, 2, 8), help="steps back, in radii of the cameras' spread"
    )
    options = parser.parse_args()
    renderer, splats = LodRenderer(open_backend(options.device)), read_splats(options.splats)
    cameras = list(read_cameras(options.cameras).values())
    positions = np.array([camera.position for camera in cameras])
    radius = float(np.linalg.norm(positions - positions.mean(axis=0), axis=1).max())
    print(f"{len(splats):,} splats, {renderer.backend.description}")
    # Other trainers write their splats in no spatial order, which makes culling slower.
    for order in ("as stored", "shuffled"):
        if order == "shuffled":
            splats = splats.take(np.random.default_rng(0).permutation(len(splats)))
        for back in options.back:
            path = [
                framed(cameras[i % len(cameras)], options.frame, back * radius) for i in range(options.frames)
            ]
            instances = [Instance(renderer.upload(splats))]  # A new model has no tree yet.
            for move in ("first", "later"):
                row = measure(renderer, instances, path)
                print(json.dumps({"order": order, "back": back, "move": move, **row}), flush=True)


if __name__ == "__main__":
    main()
