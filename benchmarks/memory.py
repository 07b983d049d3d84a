"""The peak memory of importing, rendering and exporting many splats in Blender, one after another.

The splats are random ones on a rolling ground. They are written in pieces, by another process.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from blender_gs.core.splats import Splats
from blender_gs.formats.pieces import LazySplats
from blender_gs.formats.ply import write_ply


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def write_ground(path: Path, count: int) -> None:
    colors = 0.1 * np.random.default_rng(0).standard_normal((2**14, 16, 3), np.float32)

    def take(part: slice) -> Splats:
        random, size = np.random.default_rng(part.start), part.stop - part.start
        positions = random.uniform(-10, 10, (size, 3)).astype(np.float32)
        positions[:, 1] = np.sin(positions[:, 0]) * np.cos(positions[:, 2])
        shapes = random.standard_normal((size, 8), np.float32)
        log_scales = 0.4 * shapes[:, :3] + np.float32(np.log(15 / count**0.5))
        sh = colors[random.integers(len(colors), size=size)]
        sh[:, 0] += np.sin(positions)
        return Splats(positions, log_scales, shapes[:, 3:7], shapes[:, 7] + 1, sh)

    write_ply(path, LazySplats(count, take))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splats", type=int, default=15_000_000)
    parser.add_argument("--formats", nargs="+", default=[".ply"], help="the endings to export")
    parser.add_argument("--folder", type=Path, help="where the files go; it should not lie in memory")
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.folder) as folder:
        writer = multiprocessing.Process(target=write_ground, args=(Path(folder, "in.ply"), options.splats))
        writer.start()
        writer.join()
        measure(Path(folder), options.splats, options.formats)


def measure(folder: Path, count: int, suffixes: list[str]) -> None:
    import bpy

    def report(stage: str) -> None:
        each, seconds = (peak_bytes() - empty) / count, time.process_time()
        print(
            f"{stage}: peak {peak_bytes() / 1e9:.2f} GB, {each:.0f} bytes a splat, {seconds:.0f} CPU s so far"
        )

    bpy.ops.preferences.addon_enable(module="blender_gs")
    scene, empty = bpy.context.scene, peak_bytes()
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    scene.camera.location *= 3  # to see them all
    bpy.ops.gs.import_splats(filepath=str(folder / "in.ply"))
    report("Import")
    (folder / "in.ply").unlink()
    scene.render.filepath = str(folder / "frame.png")
    bpy.ops.render.render(write_still=True)
    report("Render")
    for suffix in suffixes:
        bpy.ops.gs.export_splats(filepath=str(folder / f"out{suffix}"))
        report(f"Export {suffix}")
        (folder / f"out{suffix}").unlink()


if __name__ == "__main__":
    main()
