"""Trains each capture of the suite, prints its measures beside a release's, and draws contact sheets.

Rendered captures and finished runs are kept in the output folder, and used again. Delete a run to repeat it.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw

from blender_gs.capture.reader import read_capture
from blender_gs.formats.splat_files import read_splats
from blender_gs.raster.backends import open_backend
from blender_gs.training.runs.run_folder import splat_file

from ..paths import ROOT, SHARED_DATA
from .faults import FAULTS, plant
from .measures import Examination

# The real captures, with the widths at which --small trains them.
REAL = {"garden": 324, "bonsai": 390, "college": 320, "terrace": 320, "room": 320}
REAL |= {"bear": 192, "castle": 300, "lego": 160}
RENDERED = ("cycles-room", "cycles-terrace", *(f"cycles-room-{fault}" for fault in FAULTS))
COLUMNS = (
    "psnr",
    "psnr_matched",
    "ssim",
    "see_through",
    "open",
    "false_sky",
    "depths",
    "off_path",
    "needles",
)
TILE_WIDTH = 320
# The chart is of no use here, and 0.1.0's fails with newer versions of Pillow.
WITHOUT_CHART = "import blender_gs.training.runs.curves as c; c.Curves.save = lambda self: None"
TRAIN = "import runpy; runpy.run_module('blender_gs.cli', run_name='__main__')"


def find_capture(name: str, data: Path, output: Path) -> Path:
    if name not in RENDERED:
        return data / name
    folder, (_, scene, *fault) = output / "captures" / name, name.split("-")
    if not (folder / "sparse").exists():
        if fault:
            plant(fault[0], find_capture(f"cycles-{scene}", data, output), folder)
        else:  # in a process of its own, since Blender never gives its memory back
            command = [sys.executable, "-m", "benchmarks.suite.shoot", scene, str(folder)]
            subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return folder


def train(checkout: Path, capture: Path, run: Path, options: list[str]) -> float:
    """The CPU seconds that the whole command took."""
    record = run / "cpu_seconds.json"
    if not record.exists():
        program = TRAIN if checkout == ROOT else f"{WITHOUT_CHART}; {TRAIN}"
        command = [
            sys.executable,
            "-c",
            program,
            "train",
            str(capture),
            "-o",
            str(run),
            "--eval",
            "--overwrite",
        ]
        before = os.times()
        subprocess.run([*command, *options], cwd=checkout, check=True, stdout=sys.stderr)
        after = os.times()
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        record.write_text(json.dumps(seconds))
    return float(json.loads(record.read_text()))


def contact_sheet(rows: dict[str, list[Image.Image]]) -> Image.Image:
    first = next(iter(rows.values()))
    height = round(TILE_WIDTH * first[0].height / first[0].width)
    sheet = Image.new("RGB", (TILE_WIDTH * len(first), height * len(rows)))
    for row, (label, pictures) in enumerate(rows.items()):
        for column, picture in enumerate(pictures):
            sheet.paste(picture.resize((TILE_WIDTH, height)), (column * TILE_WIDTH, row * height))
        ImageDraw.Draw(sheet).text(
            (4, row * height + 2), label, "yellow", stroke_width=1, stroke_fill="black"
        )
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "captures", nargs="*", help=f"of {', '.join([*REAL, *RENDERED])}; by default all found"
    )
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=SHARED_DATA / "captures", help="holds the real captures")
    parser.add_argument(
        "--release", type=Path, help="a checkout of an earlier release, with its kernels built"
    )
    parser.add_argument("--only-release", action="store_true", help="leave this checkout out")
    parser.add_argument("--small", action="store_true", help="shrink the real photos, for a quick look")
    parser.add_argument("--preset", default="standard")
    options = parser.parse_args()
    data, output, backend = options.data.absolute(), options.output.absolute(), open_backend("auto")
    checkouts = {"release": options.release.absolute()} if options.release else {}
    checkouts |= {} if options.only_release else {"now": ROOT}
    print("| capture | version |", " | ".join(COLUMNS), "| splats | CPU s |")
    for name in options.captures or [*(name for name in REAL if (data / name).is_dir()), *RENDERED]:
        folder, width = find_capture(name, data, output), REAL.get(name) if options.small else None
        flags, rows = ["--preset", options.preset, *(["--width", str(width)] if width else [])], {}
        label = "-".join([name, options.preset, *([str(width)] if width else [])])
        for version, checkout in checkouts.items():
            run = output / version / label
            seconds, file = train(checkout, folder, run, flags), splat_file(run, print)
            examination = Examination(read_splats(file), read_capture(folder), width, backend)
            found, rows[f"{name}, {version}"] = examination.measures(), examination.pictures()
            cells = [
                f"{found[each]:.{3 if each == 'ssim' else 2}f}" if each in found else "" for each in COLUMNS
            ]
            print(
                f"| {name} | {version} |",
                " | ".join(cells),
                f"| {found['splats']:,} | {seconds:.0f} |",
                flush=True,
            )
        contact_sheet(rows).save(output / f"{label}.png")


if __name__ == "__main__":
    main()
