"""The parts' reports as those of one training: one count of steps, one curve, and one scene to watch."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.progress import Device, LiveSplats, Measurement, Observer, Pace, Progress
from ...kernels.constants import BLOCK_SPLATS, SPLAT_WORDS
from ...raster.layout import block_count, pack
from ..runs.by_products import PREVIEW
from ..runs.context import RunContext
from ..runs.curves import Curves
from .assembly import Assembly

NO_DEVICE = Device("", "", "")
CURVE_POINTS = 100
MOST_SHOWN = 8_000_000  # splats; beyond that, the earliest blocks are shown as the coarse model has them


class Tracker:
    def __init__(self, run: RunContext, curves: Curves, steps: int, shares: dict[str, float]) -> None:
        """`steps` are those of a training in one piece, and each part stands for one of the `shares`."""
        self.observer, self.steps, self._curves, self._shares = run.observer, steps, curves, shares
        self.by_product = run.by_product
        self._done = dict.fromkeys(shares, 0.0)
        self._splats = dict.fromkeys(shares, 0)
        self._pace: Pace | None = None
        self._notes: set[str] = set()
        self._scene: Callable[[], Assembly] | None = None
        self._is_shown = False
        self.device = NO_DEVICE
        self.loss: float | None = None

    @property
    def step(self) -> int:
        return round(self.steps * sum(self._shares[name] * done for name, done in self._done.items()))

    def listener(self, name: str, title: str) -> Observer:
        return _Listener(self, name, title)

    def has_finished(self, name: str, scene: Callable[[], Assembly]) -> None:
        self._done[name], self._scene, self._is_shown = 1.0, scene, False

    def hear_note(self, message: str) -> None:
        if message not in self._notes:  # The blocks mostly repeat each other's notes.
            self._notes.add(message)
            self.observer.note(message)

    def hear_device(self, device: Device) -> None:
        if self.device == NO_DEVICE:  # An observer would take a second device for a restart.
            self.device = device
            self.observer.device(device)

    def hear_progress(self, name: str, progress: Progress) -> None:
        before, now = self.step, time.perf_counter()
        # After a fault a part goes back to its checkpoint, and its last report may come late.
        self._done[name] = max(self._done[name], progress.step / progress.steps)
        self._splats[name], self.loss = progress.splats, progress.loss
        self._pace = self._pace or Pace(self.step, now)
        step, splats = self.step, sum(self._splats.values())
        left = self._pace.seconds_left(step, self.steps, now)
        self.observer.progress(Progress(step, self.steps, splats, self.loss, left))
        if step * CURVE_POINTS // self.steps > before * CURVE_POINTS // self.steps:
            self._curves.add(Measurement(step, splats, self.loss))
        if self._scene and not self._is_shown and self.observer.wants_splats():
            self._is_shown = True
            with self.by_product(PREVIEW):
                self.observer.show(_packed(self._scene(), step))

    def shows_parts(self) -> bool:
        """Until the coarse model is finished, it is shown as it trains."""
        return not self._scene


class _Listener(Observer):
    def __init__(self, tracker: Tracker, name: str, title: str) -> None:
        self._tracker, self._observer, self._name, self._title = tracker, tracker.observer, name, title

    def status(self, message: str) -> None:
        self._observer.status(f"{self._title}: {message}")

    def note(self, message: str) -> None:
        self._tracker.hear_note(message)

    def device(self, device: Device) -> None:
        self._tracker.hear_device(device)

    def progress(self, progress: Progress) -> None:
        self._tracker.hear_progress(self._name, progress)

    def count(self, what: str, done: int, total: int) -> None:
        self._observer.count(f"{self._title}: {what}", done, total)

    def wants_splats(self) -> bool:
        return self._tracker.shows_parts() and self._observer.wants_splats()

    def show(self, splats: LiveSplats) -> None:
        with self._tracker.by_product(PREVIEW):
            self._observer.show(replace(splats, step=self._tracker.step))

    def should_stop(self) -> bool:
        return self._observer.should_stop()


def _packed(assembly: Assembly, step: int) -> LiveSplats:
    source = assembly.limited(MOST_SHOWN).splats()
    blocks, size = np.empty((block_count(len(source)), SPLAT_WORDS, BLOCK_SPLATS), np.int32), 2**16
    for start in range(0, len(source), size):
        piece = source.take(slice(start, min(start + size, len(source))))
        blocks[start // BLOCK_SPLATS : (start + size) // BLOCK_SPLATS] = pack(piece)
    return LiveSplats(
        blocks, len(source), piece.sh_degree, piece.antialiased, step, piece.vignette, piece.photo_size
    )
