"""What a user waits for around the kernels: start-up, files, the command line and the Python API."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from blender_gs.capture.reader import read_capture
from blender_gs.formats.ply import read_ply, write_ply
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.runs.run import train_capture
from blender_gs.training.settings.presets import PRESETS

from .bench import Bench
from .models import label, load
from .workloads import time_rounds

REPORTED = ("steps", "splats", "width", "psnr", "loop_seconds", "total_seconds")


def start_up(bench: Bench) -> None:
    """From a capture's path to its first finished step, at the default width."""
    started = time.perf_counter()
    capture = read_capture(bench.scenes[0])
    read = time.perf_counter()
    trainer = Trainer(capture, PRESETS[bench.options.preset].recipe, device=bench.options.backend)
    trainer.step()
    trainer.flush()
    seconds = time.perf_counter() - started
    bench.emit(capture.path.name, seconds=seconds, reading_seconds=read - started, photos=len(capture.views))


def files(bench: Bench) -> None:
    """The file is in the system's cache when it is read."""
    splats, rounds = load(bench, bench.options.counts[0]).splats(), bench.options.rounds
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "splats.ply")
        bench.emit(
            f"save PLY {label(len(splats))}", **time_rounds(lambda: write_ply(path, splats), rounds, 1)
        )
        bench.emit(f"load PLY {label(len(splats))}", **time_rounds(lambda: read_ply(path), rounds, 1))


def _command_seconds(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "blender_gs.cli", *map(str, arguments)], check=True)
    return time.perf_counter() - started


def commands(bench: Bench) -> None:
    """Each command's whole process, from outside."""
    options = bench.options
    device, width = f"--device={options.backend}", f"--width={options.width}"
    for scene in bench.scenes:
        with tempfile.TemporaryDirectory() as folder:
            run, schedule = (
                Path(folder, "run"),
                (f"--preset={options.preset}", f"--steps={options.run_steps}"),
            )
            seconds = _command_seconds("train", scene, "-o", run, "--eval", *schedule, width, device)
            metrics = json.loads((run / "metrics.json").read_text())
            bench.emit(f"train {scene.name}", seconds=seconds, **{key: metrics[key] for key in REPORTED})
            (ply,), frames = run.glob("point_cloud/*/point_cloud.ply"), Path(folder, "frames")
            seconds = _command_seconds("render", ply, "--cameras", run / "cameras.json", "-o", frames, device)
            bench.emit(f"render {scene.name}", seconds=seconds, images=len(list(frames.rglob("*.png"))))
            bench.emit(f"eval {scene.name}", seconds=_command_seconds("eval", ply, scene, width, device))


def library(bench: Bench) -> None:
    options = bench.options
    recipe = PRESETS[options.preset].recipe.lasting(options.run_steps)
    for scene in bench.scenes:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"width": options.width, "hold_out": True, "device": options.backend}
            metrics = train_capture(scene, Path(folder), recipe, **settings)
        bench.emit(f"train {scene.name}", **{key: metrics[key] for key in REPORTED})
