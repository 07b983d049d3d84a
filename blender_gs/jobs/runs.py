"""The numbered run folders that Blender's trainings write."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import UserError
from ..training.run_folder import CHECKPOINT, read_metrics, read_record


@contextmanager
def new_folder(runs: Path, name: str) -> Iterator[Path]:
    """Numbered after all others, also while another Blender trains beside this one. It goes if left empty."""
    for number in itertools.count(max(_numbered(runs, name), default=0) + 1):
        folder = runs / f"{_safe(name)}_{number:03}"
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


def interrupted(runs: Path, name: str, capture: Path) -> Path | None:
    """The capture's last run, if it has a checkpoint to go on from."""
    for _, folder in sorted(_numbered(runs, name).items(), reverse=True):
        with suppress(UserError):
            if read_record(folder).capture == capture:
                return folder if (folder / CHECKPOINT).exists() else None
    return None


def was_stopped_at(folder: Path, step: int) -> bool:
    """Whether the run can go on, and has given no later result."""
    return (folder / CHECKPOINT).exists() and read_metrics(folder).get("steps") == step


def _numbered(runs: Path, name: str) -> dict[int, Path]:
    pattern = re.compile(rf"{re.escape(_safe(name))}_([0-9]+)")
    return {int(match[1]): folder for folder in runs.glob("*") if (match := pattern.fullmatch(folder.name))}


def _safe(name: str) -> str:
    """An object's name may hold anything."""
    return re.sub(r'[\x00-\x1f<>:"|?*/\\]', "_", name)
