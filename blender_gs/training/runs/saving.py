"""When a run saves, and what it does if the disk has no room."""

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...core.errors import UserError
from ...core.progress import Observer
from ...formats.pieces import SplatSource
from ...formats.ply import write_ply
from .checkpoint import Checkpoint, write_checkpoint
from .run_folder import CHECKPOINT, NotSaved, save_model

# From the end of one checkpoint to the start of the next, which leaves time for a slow step.
CHECKPOINT_SECONDS = 50.0
BEARABLE_LOSS_SECONDS = 60.0
SECONDS_BETWEEN_TRIES = 2.0


class Saver:
    """Writes a run's checkpoints and result. It outlasts faults, and so knows how much work is unsaved."""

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
        """Writes the checkpoint that `is_due` asked for, and restarts the timer."""
        self.if_possible(write)
        self._tried_at = time.perf_counter()

    def if_possible(self, write: Callable[[], None]) -> None:
        """Tries to write, and only warns if that fails, since the disk may have room again by the end."""
        if (error := failure_of(write)) and not self._has_warned:
            self._has_warned = True
            self._observer.note(f"{error} Free some space there. Training goes on, and will try again.")

    def save_result(self, splats: SplatSource, step: int) -> None:
        """Saves the splats.

        If the run's disk stays full and much work would be lost, they are saved on another before the run
        gives up.
        """
        try:
            self.insist(partial(save_model, self.folder, splats, step))
        except NotSaved as error:
            if self._has_much_to_lose() and (file := _saved_elsewhere(splats)):
                raise NotSaved(f"{error} Its latest splats were saved as {file} instead.") from error
            raise

    def _has_much_to_lose(self) -> bool:
        return time.perf_counter() - self._saved_at > BEARABLE_LOSS_SECONDS

    def insist(self, write: Callable[[], None]) -> None:
        """Writes, waiting for room on the disk unless giving up loses little or the user wants to stop."""
        is_waiting = False
        while error := failure_of(write):
            if not self._has_much_to_lose() or self._observer.should_stop():
                raise NotSaved(f"{error} Free some space there, and resume the run.") from error
            if not is_waiting:
                self._observer.status(f"{error} Waiting for room. A stop tries to save on another disk")
            is_waiting = True
            time.sleep(SECONDS_BETWEEN_TRIES)


def _saved_elsewhere(splats: SplatSource) -> Path | None:
    for parent in (Path.home(), None):  # None is the temporary folder.
        with suppress(OSError):
            file = Path(tempfile.mkdtemp(prefix="blender-gs-rescued-", dir=parent), "point_cloud.ply")
            if not failure_of(partial(write_ply, file, splats)):
                return file
            file.parent.rmdir()
    return None


def failure_of(write: Callable[[], None]) -> UserError | None:
    try:
        write()
    except UserError as error:
        return error
    return None
