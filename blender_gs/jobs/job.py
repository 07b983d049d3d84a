"""What a piece of slow work and the interface that watches it tell each other."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from ..core.progress import Observer, Progress

PATIENCE_SECONDS = 30  # before a job that was asked to stop counts as stuck


class Job(Observer):
    def __init__(self, title: str) -> None:
        self.title = title
        self.stage = ""
        self.detail = ""
        self.fraction: float | None = None  # None while the work cannot tell how far it is
        self.notes: list[str] = []  # warnings to show at the end
        self.shows_notes = False  # whether the panel shows the notes while the job still runs
        self.stopping = False
        self.is_forced = False  # whether to stop at once, without saving
        self.is_abandoned = False  # its file was closed, so nobody wants the result
        self.started_at, self._stopped_at = time.monotonic(), 0.0
        self._interrupt: Callable[[], None] | None = None
        self._lock = threading.Lock()

    def report(self, status: str, detail: str = "", fraction: float | None = None) -> None:
        self.stage, self.detail, self.fraction = status, detail, fraction

    def status(self, message: str) -> None:
        self.report(message)

    def note(self, message: str) -> None:
        self.notes.append(message)

    def count(self, what: str, done: int, total: int) -> None:
        self.report(what, f"{done:,} of {total:,}", done / max(total, 1))

    def progress(self, progress: Progress) -> None:
        detail = f"{timedelta(seconds=round(progress.seconds_left))} left, {progress.splats:,} splats"
        self.report(f"Step {progress.step:,} of {progress.steps:,}", detail, progress.step / progress.steps)

    def should_stop(self) -> bool:
        return self.stopping

    @property
    def is_stuck(self) -> bool:
        return self.stopping and time.monotonic() > self._stopped_at + PATIENCE_SECONDS

    def stop(self) -> None:
        """Asks the work to end. Returns at once, and may be called from any thread."""
        with self._lock:
            if not self.stopping:
                self.stopping, self._stopped_at = True, time.monotonic()
            if self._interrupt:
                self._interrupt()

    @contextmanager
    def interrupted_by(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Calls `interrupt` on a stop before or during the block."""
        with self._lock:
            self._interrupt = interrupt
            if self.stopping:
                interrupt()
        try:
            yield
        finally:
            with self._lock:
                self._interrupt = None


class PrintedJob(Job):
    """For scripts, which have no panel: a long job prints its progress now and then."""

    INTERVAL_SECONDS = 10

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._printed_at = time.monotonic()

    def report(self, status: str, detail: str = "", fraction: float | None = None) -> None:
        super().report(status, detail, fraction)
        if time.monotonic() > self._printed_at + self.INTERVAL_SECONDS:
            self._printed_at = time.monotonic()
            print(f"{status}: {detail}" if detail else status, flush=True)
