"""What a still viewport costs a training, as a ratio to the same training unwatched.

    python -m benchmarks.runs CAPTURE [options of blender-gs train]

The watcher does what the viewport does: it uploads the splats that it is sent, and draws them at 1920x1080.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from blender_gs.capture.reader import read_capture
from blender_gs.core.camera import Camera
from blender_gs.jobs import worker
from blender_gs.jobs.job import Job
from blender_gs.jobs.live import Live
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Model, Renderer

POLL_SECONDS = 0.1


def train(arguments: list[str], camera: Camera | None) -> tuple[float, list[int]]:
    """The loop's seconds, and this process's memory after each picture. Without a camera, nobody watches."""
    live, drawn, memory, renderer = Live(0), None, [], Renderer(open_backend())
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        command = ["train", *arguments, "-o", folder]
        result = pool.submit(worker.run, Job(""), Path(sys.executable), command, gentle=True, live=live)
        while wait([result], POLL_SECONDS).not_done:
            if camera and live.splats is not drawn and (drawn := live.splats):
                started = time.perf_counter()
                blocks = renderer.backend.upload(drawn.blocks)
                model = Model(blocks, drawn.count, drawn.sh_degree, drawn.antialiased)
                renderer.render([Instance(model)], camera, for_blender=True)
                live.watch(time.perf_counter() - started)
                memory.append(psutil.Process().memory_info().rss)
            elif camera:
                live.watch()
        return result.result()["loop_seconds"], memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    options, others = parser.parse_known_args()
    camera = read_capture(options.capture).views[0].camera.resized(1920, 1080)
    (alone, _), (watched, memory) = (train([str(options.capture), *others], each) for each in (None, camera))
    print(f"Unwatched {alone:.1f} s, watched {watched:.1f} s ({watched / alone - 1:+.1%})")
    print(f"The watcher's MB after each of {len(memory)} pictures:", *(size // 10**6 for size in memory))


if __name__ == "__main__":
    main()
