"""How true and how fast Make Mesh is, on a trained run and its capture.

    python -m benchmarks.meshing RUN CAPTURE -o DIR [--faces N] [--watertight] [--no-cameras]

It writes the test views of the mesh beside the photos, and prints their PSNR and the time of each stage.
For a capture with true depth (benchmarks/suite) it also prints the mesh's depth errors.
"""

import argparse
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from blender_gs import api
from blender_gs.core.progress import Observer
from blender_gs.meshing.make_mesh import make_mesh
from blender_gs.meshing.mesh import DEFAULT_FACES, DEFAULT_TEXTURE_SIZE
from blender_gs.raster.backends import open_backend
from blender_gs.training.scoring.metrics import psnr
from tests.meshing.views import render_mesh

from .suite.truth import DEPTH_STRIDE, TRUE_DEPTH


class Stopwatch(Observer):
    def __init__(self) -> None:
        self.marks = [("Starting", time.process_time())]

    def status(self, message: str) -> None:
        if message != self.marks[-1][0]:
            self.marks.append((message, time.process_time()))

    def count(self, what: str, done: int, total: int) -> None:
        self.status(what)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("capture", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--faces", type=int, default=DEFAULT_FACES)
    parser.add_argument("--texture-size", type=int, default=DEFAULT_TEXTURE_SIZE)
    parser.add_argument("--watertight", action="store_true")
    parser.add_argument("--no-cameras", action="store_true", help="as for imported splats")
    options = parser.parse_args()
    capture, cameras = api.read_capture(options.capture), api.read_cameras(options.run / "cameras.json")
    tests = capture.split()[1]
    trained = [camera for name, camera in cameras.items() if name not in {view.name for view in tests}]
    splats, watch = api.read_splats(options.run), Stopwatch()
    given = {name: getattr(options, name) for name in ("faces", "texture_size", "watertight")}
    mesh = make_mesh(splats, [] if options.no_cameras else trained, open_backend(), observer=watch, **given)
    watch.status("Done")
    print(
        ", ".join(f"{name} {end - start:.1f}" for (name, start), (_, end) in pairwise(watch.marks)), "CPU s"
    )

    scores, errors, rows = [], [], []
    for view in tests[:: len(tests) // 8 + 1]:
        camera, photo = api.load_photo(view, width=trained[0].width)
        photo = photo / 255
        color, shape, depth = render_mesh(mesh, camera)
        scores.append(psnr(color, photo))
        rows.append(np.hstack([photo, color, shape]))
        if (file := (capture.path / TRUE_DEPTH / view.name).with_suffix(".npy")).exists():
            truth = np.load(file)
            errors.append(np.abs(depth[::DEPTH_STRIDE, ::DEPTH_STRIDE] / truth - 1)[np.isfinite(truth)])
    print(f"{len(mesh.faces):,} faces, PSNR {np.mean(scores):.2f} dB")
    if errors:
        error = np.concatenate(errors)
        print(f"{(error < 0.03).mean():.1%} of depths are within 3%.")
        print(f"The median error is {np.median(error) * camera.fx:.2f} of a pixel's footprint.")
    options.output.mkdir(parents=True, exist_ok=True)
    Image.fromarray((255 * np.vstack(rows[:3])).astype(np.uint8)).save(options.output / "views.png")
    Image.fromarray(mesh.texture).save(options.output / "texture.png", compress_level=1)


if __name__ == "__main__":
    main()
