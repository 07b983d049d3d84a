"""The hidden folder in which a capture is made. After a stop, it holds the stages that were finished."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import Stopped, UserError

FOLDER = ".unfinished"
FORMAT = 1  # of the stages' files; those of another are made again


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def capture(self) -> Path:
        """What moves into the user's folder at the end."""
        return self.folder / "capture"

    def file(self, name: str) -> Path:
        """A stage's result. Each is written whole or not at all, so one that exists can be used."""
        return self.folder / "stages" / name


def is_free(output: Path) -> bool:
    """Whether there is nothing there, but for a stopped reconstruction."""
    return not output.exists() or [path.name for path in output.glob("*")] == [FOLDER]


@contextmanager
def workspace(output: Path, inputs: Iterable[Path]) -> Iterator[Workspace]:
    """Earlier stages are kept if `inputs` are unchanged. An error leaves `output` as it was."""
    from filelock import FileLock, Timeout

    is_new, space, is_kept = not output.exists(), Workspace(output / FOLDER), False
    try:
        space.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(space.folder / "lock", timeout=0):
            _clear_unless_made_from(space, inputs)
            yield space
            _deliver(space.capture, output)
    except (Stopped, KeyboardInterrupt):
        is_kept = True
        raise
    except Timeout as error:
        is_kept = True
        raise UserError(f"Another reconstruction is writing {output}. Choose another folder.") from error
    except OSError as error:
        raise UserError(f"Cannot write the capture {output}: {error.strerror or error}.") from error
    finally:
        if not is_kept:
            shutil.rmtree(space.folder, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                output.rmdir()


def _clear_unless_made_from(space: Workspace, inputs: Iterable[Path]) -> None:
    files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in inputs]
    mark = space.file(hashlib.sha256(ascii((FORMAT, files)).encode()).hexdigest()[:16])
    if not mark.exists():
        for folder in (space.capture, mark.parent):
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
            folder.mkdir()
        mark.touch()


def _deliver(made: Path, output: Path) -> None:
    """Moves files into the output, and replaces none.

    The model comes last, since it marks a capture as complete.
    """
    for path in sorted(made.iterdir(), key=lambda path: path.name == "sparse"):
        target = output / path.name
        if not target.exists():
            shutil.move(path, target)
        elif path.is_dir():
            _deliver(path, target)
