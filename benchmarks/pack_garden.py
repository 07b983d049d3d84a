"""Packs garden, the golden data and some packages for a machine that takes 64 MiB at a time.

Copy packed/part1, packed/part2 and packed/tools there; `python -m benchmarks.gpu` joins them.
"""

import argparse
import shutil
from collections.abc import Iterable
from pathlib import Path

from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import UserError

from .carried import pack_tools
from .paths import PACKED, SHARED_DATA
from .portable import write_transforms

PARTS = ("part1", "part2")
PART_BYTES = 54_000_000


def size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files if file.is_file())


def pack(capture: Path, golden: Path, folder: Path, part_bytes: int = PART_BYTES) -> None:
    """Puts everything in the first part, then moves photos to the second until the first fits."""
    first, second = (folder / name for name in PARTS)
    for stale in (first, second, folder / "garden"):
        shutil.rmtree(stale, ignore_errors=True)
    write_transforms(read_capture(capture), first / "garden")
    (first / "golden").mkdir()
    for file in golden.iterdir():
        shutil.copyfile(file, first / "golden" / file.name)
    (second / "garden/images").mkdir(parents=True)
    photos = sorted((first / "garden/images").iterdir())
    while photos and size(first.rglob("*")) > part_bytes:
        shutil.move(photos.pop(), second / "garden/images")
    if max(size(first.rglob("*")), size(second.rglob("*"))) > part_bytes:
        raise UserError(f"{capture} does not fit in two parts of {part_bytes} bytes.")


def join(folder: Path) -> Path:
    """The capture's folder. A part of it would train without complaint, to other figures."""
    if not (folder / "garden").is_dir():
        if missing := [name for name in PARTS if not (folder / name).is_dir()]:
            raise UserError(f"{folder} lacks {' and '.join(missing)}: see benchmarks/pack_garden.py.")
        for name in PARTS:
            shutil.copytree(folder / name / "garden", folder / "joining", dirs_exist_ok=True)
        (folder / "joining").rename(folder / "garden")
    return folder / "garden"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED_DATA, help="holds captures/garden and golden")
    parser.add_argument("--python-version", default="3.12", help="that machine's (default: %(default)s)")
    options = parser.parse_args()
    pack(options.data / "captures/garden", options.data / "golden", PACKED)
    shutil.rmtree(PACKED / "site", ignore_errors=True)
    pack_tools(PACKED / "tools", options.python_version)
    for name in (*PARTS, "tools"):
        print(f"{PACKED / name}: {size((PACKED / name).rglob('*')) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
