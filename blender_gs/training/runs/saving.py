"""When a run saves, and what it does if the disk has no room."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.errors import UserError
from ...core.progress import Observer
from ..stereo.sweep import Depth
from .checkpoint import distrusted, read_checkpoint, write_checkpoint
from .run_folder import CHECKPOINT, STEREO, NotSaved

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

    def checkpoint(self, state: Mapping[str, Any]) -> None:
        write_checkpoint(self.folder / CHECKPOINT, state)
        self.has_saved(state["trainer"]["totals"]["steps_done"], state["trainer"]["state"]["count"])
        (self.folder / STEREO).unlink(missing_ok=True)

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


class SavedDepths:
    """Stereo's results, which take the place of checkpoints until the first step."""

    def __init__(self, saver: Saver, device: str) -> None:
        self._saver, self._file = saver, saver.folder / STEREO
        self._depths: dict[str, Depth] = {}
        with suppress(UserError), distrusted(self._file):  # they can be found again
            self._depths = {key: Depth(*each) for key, each in read_checkpoint(self._file, device).items()}

    def get(self, key: str) -> Depth | None:
        return self._depths.get(key)

    def put(self, key: str, depth: Depth) -> None:
        self._depths[key] = depth
        if self._saver.is_due():
            self._saver.regularly(lambda: write_checkpoint(self._file, self._depths))
