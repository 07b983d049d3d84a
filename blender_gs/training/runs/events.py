"""A run's measurements for TensorBoard, whose own writer has a thread that a full disk would end."""

import time
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core.errors import UserError
from ...core.progress import Measurement

EVENT_FILES = "tensorboard/events.out.tfevents.*"


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise UserError('TensorBoard is not installed. Run: pip install ".[tensorboard]"')


class Events:
    def __init__(self, folder: Path, step: int) -> None:
        """TensorBoard forgets what earlier parts of the run wrote after `step`."""
        self._file = folder / EVENT_FILES.replace("*", str(time.time_ns()))
        self._write(file_version="brain.Event:2")
        self._write(step=step + 1, session_log={"status": "START"})

    def add(self, point: Measurement) -> None:
        known = {name: value for name, value in asdict(point).items() if value is not None}
        step = known.pop("step")
        values = [{"tag": name, "simple_value": value} for name, value in known.items()]
        self._write(step=step, summary={"value": values})

    def _write(self, **fields: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with suppress(OSError):  # the next checkpoint tells of a full disk
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("ab") as stream:
                RecordWriter(stream).write(Event(wall_time=time.time(), **fields).SerializeToString())
