"""Trains a capture in one piece and in blocks, each in a new process, and compares score, time and memory."""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from blender_gs.capture.reader import read_capture
from blender_gs.raster.backends import open_backend
from blender_gs.training.runs.run import train_capture

STATUS = Path("/proc/self/status")


class Row(NamedTuple):
    splats: int
    psnr: float
    ssim: float
    seconds: float  # of the processor, for the whole run
    megabytes: float  # by which the process's resident memory rose at its peak; Linux only


def measure(capture: Path, run: Path, settings: dict[str, Any]) -> Row:
    open_backend("cpu"), read_capture(capture)  # Their libraries load now, and do not count.
    idle, started = psutil.Process().memory_info().rss, time.process_time()
    result = train_capture(capture, run, device="cpu", hold_out=True, check_poses=False, **settings)
    peak = next(int(line.split()[1]) for line in STATUS.read_text().splitlines() if line.startswith("VmHWM"))
    seconds = time.process_time() - started
    return Row(result["splats"], result["psnr"], result["ssim"], seconds, (1024 * peak - idle) / 1e6)


def compare(capture: Path, folder: Path, blocks: int, settings: dict[str, Any]) -> None:
    def row(name: str, **changes: Any) -> Row:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            found = process.submit(measure, capture, folder / name, settings | changes).result()
        print(f"| {name} | {found.splats:,} | {found.psnr:.2f} | {found.ssim:.4f} |", end=" ")
        print(f"{found.seconds:.1f} | {found.megabytes:.0f} |", flush=True)
        return found

    print("| Training | Splats | PSNR | SSIM | Processor seconds | Memory, MB |\n" + "|---" * 6 + "|")
    whole, split = row("one piece", blocks=1), row(f"{blocks} blocks", blocks=blocks)
    share = split.megabytes / whole.megabytes
    small = row("one piece, that share of the splats", blocks=1, budget=round(share * whole.splats))
    print(
        f"Blocks take {share:.0%} of the memory and {split.seconds / whole.seconds:.2f} times as long. They "
        f"score {split.psnr - whole.psnr:+.2f} dB against one piece, and {split.psnr - small.psnr:+.2f} dB "
        "against the smaller one."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--blocks", type=int, default=4)
    parser.add_argument("--width", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options.capture, Path(scratch), options.blocks, {"width": options.width})
