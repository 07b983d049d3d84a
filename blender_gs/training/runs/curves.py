"""A run's measurements: as a table, as a picture, and for TensorBoard."""

import csv
import io
import time
from contextlib import suppress
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image

from ...core.errors import UserError
from ...core.files import replacing, write_text
from ...core.progress import Measurement
from .chart import Line, chart
from .context import RunContext

TABLE, PICTURE = "curves.csv", "curves.png"
EVENT_FILES = "tensorboard/events.out.tfevents.*"
CHARTS, EVENTS = "the charts", "the TensorBoard events"
CHART_SIZE, TEXT_SIZE = (900, 260), 14
INK = (70, 70, 70)
BLUE, ORANGE, GREEN = "#3d84d6", "#e0782a", "#2f9e5b"


class Curves:
    def __init__(self, run: RunContext, step: int) -> None:
        """Takes up what an earlier part of the run measured until `step`."""
        self._folder, self._observer, self._by_product = run.folder, run.observer, run.by_product
        self._points: dict[int, Measurement] = {}
        self._events: Events | None = None
        with suppress(OSError, ValueError, TypeError, csv.Error):  # the training matters more than its curves
            for row in csv.DictReader((run.folder / TABLE).read_text("utf-8-sig").splitlines()):
                point = Measurement(**{name: _number(text) for name, text in row.items() if text})
                if point.step <= step:
                    self.add(point)
        if run.record.settings.tensorboard:
            with self._by_product(EVENTS):
                self._events = Events(run.folder, step)

    @property
    def points(self) -> list[Measurement]:
        return list(self._points.values())

    def add(self, point: Measurement) -> None:
        self._points[point.step] = point
        self._observer.measured(point)
        if self._events:
            with self._by_product(EVENTS):
                self._events.add(point)

    def save(self) -> None:
        table = io.StringIO()
        writer = csv.DictWriter(table, [column.name for column in fields(Measurement)])
        writer.writeheader()
        writer.writerows(map(asdict, self.points))
        write_text(self._folder / TABLE, table.getvalue())
        with replacing(self._folder / PICTURE) as stream:
            picture(self.points).save(stream, "PNG", compress_level=1)


def _number(text: str) -> Any:
    return int(text) if text.isdecimal() else float(text)


def picture(points: list[Measurement]) -> Image.Image:
    charts = (
        [Line.of(points, "loss", "Loss", BLUE)],
        [
            Line.of(points, "sample_psnr", "PSNR of a few photos (dB)", ORANGE),
            Line.of(points, "psnr", "PSNR of all test photos (dB)", GREEN, is_marked=True),
        ],
        [Line.of(points, "splats", "Splats", BLUE)],
    )
    width, height = CHART_SIZE
    page = Image.new("RGB", (width, height * len(charts)), "white")
    for index, lines in enumerate(charts):
        drawn = chart(lines, CHART_SIZE, TEXT_SIZE, INK, logarithmic=index == 0)
        page.paste(drawn, (0, index * height), drawn)
    return page


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise UserError('TensorBoard is not installed. Run: pip install ".[tensorboard]"')


class Events:
    """TensorBoard's event file. Its own writer has a thread, which a full disk would end."""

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

        with suppress(OSError):  # The next checkpoint will report a full disk.
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("ab") as stream:
                RecordWriter(stream).write(Event(wall_time=time.time(), **fields).SerializeToString())
