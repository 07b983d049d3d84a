"""When a run saves, and what it does if the disk has no room."""

import time
from collections.abc import Callable
from pathlib import Path

from ...core.errors import UserError
from ...core.progress import Observer
from .checkpoint import Checkpoint, write_checkpoint
from .run_folder import CHECKPOINT, NotSaved

CHECKPOINT_SECONDS = 50.0  # from the end of one to the start of the next, which leaves time for a slow step
BEARABLE_LOSS_SECONDS = 60.0
SECONDS_BETWEEN_TRIES = 2.0


class Saver:
    """It lasts through a run's faults, and so knows what each would lose."""

    def __init__(self, folder: Path, observer: Observer, started: float) -> None:
        self.folder, self._observer = folder, observer
        self.step = self.splats = 0  # of the checkpoint
        self._tried_at = self._saved_at = started
        self._has_warned = False

    def is_due(self) -> bool:
        return time.perf_counter() >= self._tried_at + CHECKPOINT_SECONDS

    def has_saved(self, step: int, splats: int) -> None:
        self.step, self.splats = step, splats
        self._tried_at = self._saved_at = time.perf_counter()

    def checkpoint(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.folder / CHECKPOINT, checkpoint)
        self.has_saved(checkpoint.trainer.totals.steps_done, checkpoint.trainer.splats.model.count)

    def regularly(self, write: Callable[[], None]) -> None:
        """For what `is_due`."""
        self.if_possible(write)
        self._tried_at = time.perf_counter()

    def if_possible(self, write: Callable[[], None]) -> None:
        """The disk may have room again by the end."""
        if (error := failure_of(write)) and not self._has_warned:
            self._has_warned = True
            self._observer.note(f"{error} Free some space there. Training goes on, and will try again.")

    def insist(self, write: Callable[[], None]) -> None:
        """Waits for room, unless giving up loses little or the user wants to stop."""
        is_waiting = False
        while error := failure_of(write):
            if time.perf_counter() - self._saved_at <= BEARABLE_LOSS_SECONDS or self._observer.should_stop():
                raise NotSaved(f"{error} Free some space there, and resume the run.") from error
            if not is_waiting:
                self._observer.status(f"{error} Waiting for room, since a stop would lose this training")
            is_waiting = True
            time.sleep(SECONDS_BETWEEN_TRIES)


def failure_of(write: Callable[[], None]) -> UserError | None:
    try:
        write()
    except UserError as error:
        return error
    return None
