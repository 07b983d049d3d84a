"""Choosing and locking the folder that a run works in, so that nothing in it or outside it is lost.

A run that is to replace another works in the subfolder `unfinished`, and moves up once it has finished.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ...core.errors import DeviceFailure, UserError
from .curves import EVENT_FILES, PICTURE, TABLE
from .run_folder import (
    BLOCK_PLAN,
    BLOCKS,
    CAMERAS,
    CHECKPOINT,
    METRICS,
    MODELS,
    PHOTOS,
    SETTINGS,
    STEREO,
    UNFINISHED,
    NotSaved,
    newest_run,
    read_record,
)

MOVING, LOCK = ".moving_up", ".training.lock"
# The files that hold a run's work. The settings are not among them, since a run that left nothing else has
# nothing to lose.
WORK = (
    METRICS,
    MODELS,
    CHECKPOINT,
    PHOTOS,
    BLOCK_PLAN,
    f"{BLOCKS}/*/*",
    STEREO,
    "cfg_args",
    CAMERAS,
    "input.ply",
    TABLE,
    PICTURE,
    EVENT_FILES,
)
DRAFT = f".{'[0-9a-f]' * 12}.part"  # as `core.files.replacing` names a file that a kill leaves half written


def check_and_repair(folder: Path) -> None:
    """Refuses a folder that leads elsewhere, and ends a move that was broken off. Call it before the rest."""
    _refuse_links(folder)
    if (folder / MOVING).exists():
        with _locked(folder):
            _finish_move(folder)


@contextmanager
def working_folder(folder: Path, *, resume: bool, overwrite: bool) -> Iterator[Path]:
    """Yields the folder to work in, once it is known to be writable and is locked against other trainings."""
    with _locked(folder):
        place = newest_run(folder) if resume else folder
        while not resume and (held := _held(place)):
            if not overwrite:
                is_ours = _has_record(place) or (place / UNFINISHED / SETTINGS).exists()
                raise UserError(
                    f"{folder} already holds {'a run' if is_ours else 'files that a run would replace'} "
                    f"({held[0].relative_to(folder)}). "
                    f"Choose another folder, or {'--resume, or ' * is_ours}--overwrite."
                )
            place /= UNFINISHED
        place.mkdir(exist_ok=True)
        for level in _levels(place, folder):
            _remove(_files(level, DRAFT, f"{Path(MODELS).parent}/{DRAFT}"), level)
        try:
            yield place
        except (DeviceFailure, NotSaved):  # a resume will go on with these settings
            raise
        except Exception:
            if not resume and not _files(place, *WORK):
                _remove([place / SETTINGS], folder)
            raise


def replace_old_run(place: Path, folder: Path) -> None:
    """Puts the finished run in `place` into `folder`, in place of the runs there."""
    place.rename(folder / MOVING)
    _finish_move(folder)


def _finish_move(folder: Path) -> None:
    """Finishes moving a run up into `folder`. It is safe to interrupt anywhere and call again."""
    moving = folder / MOVING
    if (moving / METRICS).exists():  # it moves first, so whatever else is there is still the old runs'
        for level in _levels(newest_run(folder), folder):
            _remove(_files(level, *WORK, SETTINGS), folder)
    for file in _files(moving, *WORK, SETTINGS):
        target = folder / file.relative_to(moving)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
    for each in [*sorted(moving.rglob("*"), reverse=True), moving]:
        with suppress(OSError):  # it is or holds a file of the user's
            each.rmdir()
    if moving.exists():
        names = (f"{UNFINISHED}{number or ''}" for number in count())
        moving.rename(next(folder / name for name in names if not (folder / name).exists()))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder. The system releases the lock however the process ends."""
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise UserError(f"Another training is running in {folder}. Choose another folder.") from error
    except OSError as error:
        raise UserError(f"Cannot write a run into {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / LOCK).unlink()


def _held(place: Path) -> list[Path]:
    held = _files(place, *WORK, f"{UNFINISHED}/{SETTINGS}")
    return held or ([] if _has_record(place) else _files(place, SETTINGS))


def _has_record(place: Path) -> bool:
    with suppress(UserError):
        return bool(read_record(place))
    return False


def _refuse_links(folder: Path) -> None:
    """Raises an error for links in the folder.

    A run from elsewhere could have one under one of our names, pointing to any of the user's files.
    """
    for pattern in (*WORK, SETTINGS, LOCK, UNFINISHED, MOVING):
        found = [folder]
        for name in pattern.split("/"):
            # A glob for a plain name would pass over a link to nothing.
            found = [
                each for level in found for each in (level.glob(name) if "*" in name else [level / name])
            ]
            if link := next((each for each in found if each.is_symlink() or each.is_junction()), None):
                raise UserError(
                    f"{link} is a link, and a run writes only into its own folder. Remove the link."
                )
    for name in (UNFINISHED, MOVING):
        if (folder / name).is_dir():
            _refuse_links(folder / name)


def _levels(place: Path, top: Path) -> list[Path]:
    return [level for level in (place, *place.parents) if level.is_relative_to(top)]


def _files(folder: Path, *patterns: str) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern)]


def _remove(files: list[Path], top: Path) -> None:
    """Removes the files, and the folders under `top` that this leaves empty."""
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):  # it holds more, perhaps the user's own files
            for parent in file.relative_to(top).parents[:-1]:
                (top / parent).rmdir()
