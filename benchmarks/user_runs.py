"""Whole trainings as a user starts them: each in a new process, from the photos to the scores."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from blender_gs.cli.protocol import STOP, worker_command
from blender_gs.core.files import CACHE_VARIABLE

from .bench import Bench, Row

SAMPLE_SECONDS = 0.02
REPORTED = ("steps", "splats", "width", "psnr", "ssim", "loop_seconds", "total_seconds")
MOST_PSNR_GAP = 0.3  # between two runs: a GPU's sums differ in their last bits, and growth then does too


def _devices(bench: Bench) -> list[str]:
    """No command can reach the shim, so the CPU stands in for it."""
    return {"cuda": ["cuda", "gpu"], "gpu": ["gpu"], "shim": ["cpu"]}[bench.options.backend]


def _training(bench: Bench, device: str, folder: Path) -> list[str]:
    given = shlex.split(bench.options.run_options)
    return ["train", str(bench.scenes[0]), "-o", str(folder / "run"), "--eval", f"--device={device}", *given]


def _scores(bench: Bench, folder: Path) -> Row:
    """They agree if their PSNR is near that of the first cold run, which `results.jsonl` may hold."""
    metrics = json.loads((folder / "run/metrics.json").read_text())
    row = {key: metrics[key] for key in REPORTED} | {
        "detail": f"{bench.scenes[0]} {bench.options.run_options}"
    }
    first = f"train on {_devices(bench)[0]}"
    earlier = [
        each["psnr"] for each in bench.rows() if (each["name"], each.get("detail")) == (first, row["detail"])
    ]
    gap = {"psnr_gap": row["psnr"] - earlier[-1]} if earlier else {}
    return {"ok": not metrics["stopped"] and abs(gap.get("psnr_gap", 0)) < MOST_PSNR_GAP} | row | gap


def _watched(bench: Bench, arguments: list[str], cache: Path) -> Row:
    """A command's time and peak memory. The card's is how far its free memory falls."""
    free_bytes = bench.backend.free_bytes
    idle = least = free_bytes() or 0
    started, most_resident = time.perf_counter(), 0
    command, variables = [sys.executable, "-m", "blender_gs.cli", *arguments], {CACHE_VARIABLE: str(cache)}
    process = psutil.Popen(command, env=os.environ | variables)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            most_resident = max(most_resident, sum(each.memory_info().rss for each in family))
        least = min(least, free_bytes() or 0)
        time.sleep(SAMPLE_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    row = {"seconds": time.perf_counter() - started, "peak_main_gb": most_resident / 1e9}
    return row | ({"peak_card_gb": (idle - least) / 1e9} if idle else {})


def cold(bench: Bench) -> None:
    """Nothing is kept from before, so the time includes the card's self-test."""
    for device in _devices(bench):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            costs = _watched(bench, _training(bench, device, folder), folder / "cache")
            bench.emit(f"train on {device}", **costs, **_scores(bench, folder))
    result = _worker(["doctor"], lambda *_: None)
    for row in result["backends"]:
        bench.emit(f"doctor {row['device']}", works=row["ok"], says=row["detail"])
    bench.emit("auto", device=result["device"], reason=result["device_reason"])


def _worker(arguments: list[str], at_progress: Callable[[subprocess.Popen[bytes], Row], object]) -> Row:
    """Its last message."""
    message: Row = {}
    with subprocess.Popen(
        worker_command(sys.executable, arguments), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        for line in process.stdout or ():
            with suppress(ValueError):  # a kill can cut a line short
                message = json.loads(line)
            if message.get("type") == "progress":
                at_progress(process, message)
    if message.get("type") == "error":
        raise RuntimeError(message["message"])
    return message


def resumed(bench: Bench) -> None:
    """A GPU may end before its first timed checkpoint, so a stop at a third makes one. A kill follows."""

    def stop(process: subprocess.Popen[bytes], progress: Row) -> None:
        if process.stdin and 3 * progress["step"] >= progress["steps"]:
            with suppress(OSError):
                process.stdin.write(STOP)
                process.stdin.flush()

    def kill(process: subprocess.Popen[bytes], progress: Row) -> None:
        if 2 * progress["step"] >= progress["steps"]:
            process.kill()

    with tempfile.TemporaryDirectory() as name:
        arguments, steps = [*_training(bench, _devices(bench)[0], Path(name)), "--resume"], []
        stopped, killed = _worker(arguments, stop), _worker(arguments, kill)
        _worker(arguments, lambda _, progress: steps.append(progress["step"]))
        row = _scores(bench, Path(name))
    row["ok"] &= stopped["stopped"] and killed["type"] != "result" and steps[0] >= stopped["steps"]
    bench.emit("train", **row, stopped_at=stopped["steps"], killed_at=killed.get("step"), resumed_at=steps[0])
