"""The numbered run folders that Blender's trainings write, and what they hold."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..core.errors import UserError
from ..training.runs.run_folder import can_resume, read_metrics, read_record
from ..training.settings.run_settings import RunSettings


@dataclass(frozen=True)
class Run:
    folder: Path
    capture: Path
    cameras: str  # the capture's fingerprint
    settings: RunSettings
    step: int | None  # of its last result. A run that was killed may have none
    can_go_on: bool
    corrects_poses: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self:
        record, can_go_on = read_record(folder), can_resume(folder)
        return cls(
            folder,
            record.capture,
            record.cameras,
            record.settings,
            read_metrics(folder).get("steps"),
            can_go_on,
            record.corrects_poses,
        )

    @classmethod
    def find(cls, folder: Path | None) -> Self | None:
        """Reads the run in a folder, or returns None unless the folder holds splats or a checkpoint."""
        with suppress(OSError, UserError):
            if folder and (run := cls.read(folder)) and (run.step or run.can_go_on):
                return run
        return None


@contextmanager
def new_folder(runs: Path, name: str) -> Iterator[Path]:
    """Makes a run folder with the next free number, even if another Blender trains too.

    It is removed if left empty.
    """
    name = re.sub(r'[\x00-\x1f<>:"|?*/\\]', "_", name)  # an object's name may hold anything
    pattern = re.compile(rf"{re.escape(name)}_([0-9]+)")
    numbers = [int(match[1]) for folder in runs.glob("*") if (match := pattern.fullmatch(folder.name))]
    for number in itertools.count(max(numbers, default=0) + 1):
        folder = runs / f"{name}_{number:03}"
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not folder.exists():
                raise UserError(f"Cannot make {folder}: {error.strerror}.") from error
        else:
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()
