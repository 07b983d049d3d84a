"""A run's measurements: as a table, as a picture, and for TensorBoard."""

import csv
import io
from contextlib import suppress
from dataclasses import asdict, fields
from typing import Any

from PIL import Image

from ...core.files import replacing, write_text
from ...core.progress import Measurement
from .chart import Line, chart
from .events import Events
from .job import Job

TABLE, PICTURE = "curves.csv", "curves.png"
CHARTS, EVENTS = "the charts", "the TensorBoard events"
CHART_SIZE, TEXT_SIZE = (900, 260), 14
INK = (70, 70, 70)
BLUE, ORANGE, GREEN = "#3d84d6", "#e0782a", "#2f9e5b"


class Curves:
    def __init__(self, job: Job, step: int) -> None:
        """Takes up what an earlier part of the run measured until `step`."""
        self._folder, self._observer, self._by_products = job.place, job.observer, job.by_products
        self._points: dict[int, Measurement] = {}
        self._events: Events | None = None
        with suppress(OSError, ValueError, TypeError, csv.Error):  # the training matters more than its curves
            for row in csv.DictReader((job.place / TABLE).read_text("utf-8-sig").splitlines()):
                point = Measurement(**{name: _number(text) for name, text in row.items() if text})
                if point.step <= step:
                    self.add(point)
        if job.record.settings.tensorboard:
            with self._by_products.making(EVENTS):
                self._events = Events(job.place, step)

    @property
    def points(self) -> list[Measurement]:
        return list(self._points.values())

    def add(self, point: Measurement) -> None:
        self._points[point.step] = point
        self._observer.measured(point)
        if self._events:
            with self._by_products.making(EVENTS):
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
