"""Taking a folder for a run, so that no other run is lost to it.

A run that is to replace another works in the subfolder `unfinished`, and moves up once it has finished.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...core.errors import UserError
from ..run_folder import CHECKPOINT, METRICS, MODELS, SETTINGS
from .curves import EVENTS, PICTURE, TABLE

UNFINISHED, LOCK = "unfinished", ".training.lock"
# The settings are not among these: a run that left nothing else has nothing to lose.
WORK = (MODELS, CHECKPOINT, METRICS, "cfg_args", "cameras.json", "input.ply", TABLE, PICTURE)
EVENT_FILES = f"{EVENTS}/events.out.tfevents.*"


def newest_run(folder: Path) -> Path:
    while (folder / UNFINISHED / SETTINGS).exists():
        folder /= UNFINISHED
    return folder


@contextmanager
def claimed(folder: Path, *, resume: bool, overwrite: bool) -> Iterator[Path]:
    """The folder to work in. It is known to be writable, and no other training uses it."""
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise UserError(f"Another training is running in {folder}. Choose another folder.") from error
    except OSError as error:
        raise UserError(f"Cannot write a run into {folder}: {error.strerror}.") from error
    place = newest_run(folder) if resume else folder
    try:
        while not resume and (held := _files(place, *WORK)):
            if not overwrite:
                raise UserError(
                    f"{folder} already holds a run ({held[0].name}). "
                    "Choose another folder, or --resume, or --overwrite."
                )
            place /= UNFINISHED
        place.mkdir(exist_ok=True)
        _remove(_files(place, ".*.part", "point_cloud/*/.*.part"), place)  # a kill's half-written files
        yield place
    finally:
        if not resume and not _files(place, *WORK):
            _remove(_files(place, SETTINGS, EVENT_FILES), folder)
        lock.release()
        with suppress(OSError):
            (folder / LOCK).unlink()


def move_up(place: Path, folder: Path) -> None:
    """Puts the run in `place` into `folder`, and only then removes those that it replaces."""
    replaced = [
        file
        for level in place.parents
        if level.is_relative_to(folder)
        for file in _files(level, *WORK, SETTINGS, EVENT_FILES)
    ]
    moves = {file: folder / file.relative_to(place) for file in _files(place, *WORK, SETTINGS, EVENT_FILES)}
    for file, target in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
    _remove([*moves, *(file for file in replaced if file not in moves.values())], folder)


def _files(folder: Path, *patterns: str) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern)]


def _remove(files: list[Path], top: Path) -> None:
    """With the folders under `top` that this leaves empty."""
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):  # it holds more, perhaps the user's own files
            for parent in file.relative_to(top).parents[:-1]:
                (top / parent).rmdir()
