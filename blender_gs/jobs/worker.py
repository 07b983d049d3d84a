"""Runs commands in the worker process, so that their crashes and memory use stay out of Blender."""

import json
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from ..capture.capture import Capture
from ..capture.snapshot import read_snapshot
from ..cli.protocol import worker_command
from ..core.errors import Stopped, UserError
from ..core.launch import import_path_variable
from ..core.progress import Device, Measurement, Progress
from ..training.runs.results import TrainResult
from .job import Job
from .live import Live
from .process import running


def read_capture(job: Job, path: Path, photos: Path | None = None, *, check_poses: bool = True) -> Capture:
    job.status("Reading the capture")
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder, "capture.npz")
        run(
            job,
            None,
            ["snapshot", path, *flags({"output": snapshot, "images": photos, "check_poses": check_poses})],
        )
        capture = read_snapshot(snapshot)
    job.notes[:] = capture.notes
    return capture


def train(
    job: Job,
    python: Path | None,
    capture: Path,
    folder: Path,
    options: Mapping[str, object],
    live: Live | None = None,
) -> TrainResult:
    """Trains to the end or until a stop, and gives the worker's result."""
    job.status("Starting the trainer")
    arguments = ["train", capture, *flags({"output": folder, **options})]
    return cast("TrainResult", run(job, python, arguments, gentle=True, live=live))


def flags(options: Mapping[str, object]) -> list[str]:
    """Options as the command line spells them. One that is None is left out."""

    def flag(name: str, value: object) -> str:
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no-{name}"
        return f"--{name}={','.join(map(str, value)) if isinstance(value, tuple | list) else value}"

    return [flag(name.replace("_", "-"), value) for name, value in options.items() if value is not None]


def run(
    job: Job,
    python: Path | None,
    arguments: Iterable[object],
    *,
    gentle: bool = False,
    live: Live | None = None,
) -> dict[str, Any]:
    """A command's result. Without `python` it runs on Blender's own, with the bundled wheels.

    A stop ends the process or, if `gentle`, asks it to finish.
    """
    wheels = None if python else import_path_variable()
    command, result = worker_command(python or sys.executable, arguments), None
    with running(job, command, wheels, gentle=gentle) as (requests, output):
        if live:
            live.connect(requests)
        for line in output:
            # A Python's start-up scripts can print before the worker does, and a kill can cut a line short.
            message = json.loads(line) if line.startswith(b'{"') and line.endswith(b"\n") else {}
            match message.pop("type", None):
                case "status":
                    job.status(message["message"])
                case "note":
                    job.note(message["message"])
                case "progress":
                    job.progress(Progress(**message))
                case "count":
                    job.count(**message)
                case "device" if live:
                    live.begin(Device(**message))
                case "measurement" if live:
                    live.curve.append(Measurement(**message))
                case "splats" if live:
                    live.receive(message, output)
                case "result":
                    result = message
                case "error":
                    raise Stopped if message.get("stopped") else UserError(message["message"])
    if result is None:
        job.raise_if_stopping()
        raise UserError(f"{command[0]} ended without a result. Is it a Python?")
    return dict(result)
