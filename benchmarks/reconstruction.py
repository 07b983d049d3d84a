"""Camera poses from footage, with their errors and times: python -m benchmarks.reconstruction [SET...]

By default, the real sets that lie in ../shared/data, and then rendered footage of each kind.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from blender_gs.capture.finder import PHOTO_SUFFIXES
from tests.capture import footage

from .paths import ROOT, SHARED_DATA
from .pose_errors import Cameras, errors, jumps, read_cameras

# Each one's footage, and the capture that holds its given poses, if there is one.
REAL = {
    "bonsai": ("captures/bonsai/images", "captures/bonsai"),
    "terrace": ("captures/terrace/images", "captures/terrace"),
    "courthouse": ("footage/courthouse", None),
    "can": ("footage/can.mp4", None),
    "flat_360": ("footage/flat_360", None),
    "street": ("footage/street", None),
    "fields": ("footage/fields", None),
    "garden": ("captures/garden/images_4", "captures/garden"),
    "bear": ("captures/bear/images", "captures/bear"),
    "castle": ("captures/castle/images_2", "captures/castle"),
    "lego": ("captures/lego/train", "captures/lego"),
}
RENDERED = {f"rendered-{name}": kind for name, kind in footage.KINDS.items()}
LONG = {f"walk-{count}": partial(footage.long_walk, count) for count in (300, 3000)}
COLUMNS = "Set", "Solver", "Placed", "Median %", "Worst %", "Degrees", "Focal %", "Jumps", "CPU s", "Clock s"


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    truth: Cameras | None
    given: Path | None = None  # the capture that it came with


def prepare(name: str, folder: Path) -> Case:
    if name in REAL:
        source, given = (SHARED_DATA / part if part else None for part in REAL[name])
        assert source
        return Case(name, source, read_cameras(given, source) if given else None, given)
    made = (RENDERED | LONG)[name]()
    return Case(name, made.write(folder / "footage"), made.cameras())


def run(checkout: Path, *arguments: object) -> tuple[subprocess.CompletedProcess[str], list[str]]:
    """A module of that checkout in a process of its own, with its CPU time and its time by the clock."""
    command, before = [sys.executable, "-m", *map(str, arguments)], (os.times(), time.perf_counter())
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)
    seconds = sum(os.times()[2:4]) - sum(before[0][2:4]), time.perf_counter() - before[1]
    return done, [f"{each:.1f}" for each in seconds]


def measure(case: Case, capture: Path, checkout: Path, *command: object) -> list[str]:
    done, seconds = run(checkout, *command)
    if done.returncode:
        return [(done.stderr.strip().splitlines() or ["failed"])[-1][:90], *[""] * 5, *seconds]
    found, photos = read_cameras(capture), (capture / "images").rglob("*")
    placed = f"{len(found.poses)} of {sum(file.suffix.lower() in PHOTO_SUFFIXES for file in photos)}"
    missed = [""] * 4
    if case.truth:
        each = errors(found, case.truth)
        missed = [f"{each.median:.2f}", f"{each.worst:.2f}", f"{each.degrees:.2f}", f"{each.focal:+.1f}"]
    return [placed, *missed, str(jumps(found)), *seconds]


def psnr(capture: Path, photos: Path, folder: Path, options: str) -> float:
    arguments = "train", capture, "--images", photos, "-o", folder, "--eval", *options.split()
    run(ROOT, "blender_gs.cli", *arguments)[0].check_returncode()
    return float(json.loads((folder / "metrics.json").read_text())["psnr"])


def compare(case: Case, folder: Path, options: argparse.Namespace, show: Callable[..., None]) -> None:
    checkouts = {"this": ROOT} | ({options.release.name: options.release} if options.release else {})
    for solver, checkout in checkouts.items():
        command = "blender_gs.cli", "reconstruct", case.source, "-o", folder / solver
        show(case.name, solver, *measure(case, folder / solver, checkout, *command))
    photos = folder / "this" / "images"  # of a video, the chosen frames
    if options.peer and photos.is_dir():
        command = "benchmarks.pycolmap_peer", photos, folder / "peer"
        show(case.name, "pycolmap", *measure(case, folder / "peer", ROOT, *command))
    if options.train is not None and case.given and photos.is_dir():
        captures = {"this": folder / "this", "given": case.given}
        scores = [
            psnr(each, case.source, folder / f"run_{name}", options.train) for name, each in captures.items()
        ]
        show(case.name, "trained", "{:.2f} dB, and from the given model {:.2f}".format(*scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sets", nargs="*", choices=[*REAL, *RENDERED, *LONG], metavar="SET", help="of %(choices)s")
    add("--release", type=lambda text: Path(text).resolve(), help="a checkout of another release, to run too")
    add("--peer", action="store_true", help="also run pycolmap's quickest pipeline")
    add(
        "--train", metavar="OPTIONS", help='also train on ours and on the given poses: --train="--steps 7000"'
    )
    options = parser.parse_args()
    present = [name for name, (source, _) in REAL.items() if (SHARED_DATA / source).exists()]
    if absent := [name for name in options.sets if name in REAL and name not in present]:
        parser.error(f"{SHARED_DATA} lacks {', '.join(REAL[name][0] for name in absent)}")

    def show(*cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    show(*COLUMNS)
    show(*["---"] * len(COLUMNS))
    for name in options.sets or [*present, *RENDERED]:
        with TemporaryDirectory() as folder:
            compare(prepare(name, Path(folder)), Path(folder), options, show)


if __name__ == "__main__":
    main()
