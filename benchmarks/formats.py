"""Times `convert` against splat-transform for each format, and compares their files' sizes and PSNR.

A writer is timed from the PLY, and a reader to a PLY: whole commands, in turn, and the best round counts.
The PSNR is that of the file's renders against the PLY's. Both readers read splat-transform's file,
or ours where it writes none.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

from blender_gs.core.camera import Camera
from blender_gs.core.splats import Splats
from blender_gs.formats.cameras_json import read_cameras
from blender_gs.formats.palette import palette_size
from blender_gs.formats.splat_files import flipped, read_splats, write_splats
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Renderer

from . import node_tools

VIEWS = 4
SUFFIXES = (".ply", ".compressed.ply", ".splat", ".spz", ".sog", ".glb")
# Without a GPU, splat-transform's palette takes a time that grows with splats times entries.
PEER_PALETTE_MOST_SPLATS = 50_000


def convert(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "blender_gs.cli", "convert", *map(str, arguments)]


def race(ours: list[str], theirs: list[str] | None, rounds: int, leftovers: list[Path]) -> list[float]:
    def seconds(command: list[str] | None) -> float:
        if not command:
            return np.nan
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    times = []
    for _ in range(rounds):
        for path in leftovers:  # replacing a file makes some file systems write the new one out at once
            path.unlink(missing_ok=True)
        times.append([seconds(ours), seconds(theirs)])
    return np.min(times, axis=0).tolist()


class Judge:
    def __init__(self, cameras: list[Camera]) -> None:
        self._cameras, self._renderer = cameras, Renderer(open_backend("auto"))

    def renders(self, splats: Splats) -> np.ndarray:
        scene = [Instance(self._renderer.upload(splats))]
        return np.array(
            [self._renderer.render(scene, camera)[..., :3].clip(0, 1) for camera in self._cameras]
        )

    def scores(self, source: Splats, *others: Splats) -> list[float]:
        """The anti-aliasing is the source's: the score is of the values, not of whether a flag survived."""
        truth = self.renders(source)
        errors = (self.renders(replace(each, antialiased=source.antialiased)) - truth for each in others)
        with np.errstate(divide="ignore"):
            return [float(-10 * np.log10(np.square(error).mean())) for error in errors]


def compare(suffix: str, ply: Path, folder: Path, rounds: int, judge: Judge | None) -> list[float]:
    """Prints the format's row, and gives the speed-ups of its writer and its reader."""
    source = read_splats(ply)
    ours, theirs, back, their_back = (
        folder / name for name in (f"a{suffix}", f"b{suffix}", "c.ply", "d.ply")
    )
    options = ["--sog-version", 2, "--sh-palette-size", palette_size(len(source))] if suffix == ".sog" else []
    they_write = suffix != ".splat" and not _is_too_slow_for_them(suffix, source)
    their_writer = node_tools.splat_transform(ply, theirs, *options) if they_write else None
    writing = race(convert(ply, ours), their_writer, rounds, [ours, theirs])
    theirs = theirs if their_writer else ours
    reading = race(
        convert(theirs, back), node_tools.splat_transform(theirs, their_back), rounds, [back, their_back]
    )
    row = f"{suffix:16}{source.sh_degree:3}"
    row += "".join(f"{a:7.2f}{b:7.2f}{b / a:6.1f}x" for a, b in (writing, reading))
    sizes = [path.stat().st_size / 1e6 for path in (ours, theirs)]
    scores = [np.nan, np.nan]
    if judge:
        upright = flipped(read_splats(theirs)) if suffix == ".spz" else read_splats(theirs)
        scores = judge.scores(source, read_splats(ours), upright)
    for pair, digits in ((sizes, 3), (scores, 2)):
        row += f"{pair[0]:9.{digits}f}{pair[1] if they_write else np.nan:9.{digits}f}"
    print(row, flush=True)
    speed_ups = [b / a for a, b in (writing, reading) if not np.isnan(b)]
    if _is_too_slow_for_them(suffix, source):
        write_splats(folder / "flat.ply", source.with_sh_degree(0))
        speed_ups += compare(suffix, folder / "flat.ply", folder, rounds, judge)
    return speed_ups


def _is_too_slow_for_them(suffix: str, splats: Splats) -> bool:
    return suffix == ".sog" and splats.sh_degree > 0 and len(splats) > PEER_PALETTE_MOST_SPLATS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ply", type=Path)
    parser.add_argument("--cameras", type=Path, help="a cameras.json, for the PSNR")
    parser.add_argument("--formats", nargs="+", choices=SUFFIXES, default=SUFFIXES)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not node_tools.are_installed():
        sys.exit(f"Install Node.js, and run: {node_tools.INSTALL}")
    cameras = list(read_cameras(options.cameras).values()) if options.cameras else []
    judge = Judge(cameras[:: len(cameras) // VIEWS + 1]) if cameras else None
    print(f"{'ours, theirs':16} SH{'write, s':>21}{'read, s':>21}{'MB':>18}{'PSNR':>18}")
    speed_ups = []
    for suffix in options.formats:
        with TemporaryDirectory() as folder:
            speed_ups += compare(suffix, options.ply, Path(folder), options.rounds, judge)
    print(
        f"Speed-up: {geometric_mean(speed_ups):.1f}x as a geometric mean, and at least {min(speed_ups):.1f}x"
    )


if __name__ == "__main__":
    main()
