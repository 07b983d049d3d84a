"""The runs whose splats are in no saved .blend, so that they are found again after a crash.

Each has a small file of its own, since several Blenders may train at once.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from ..core.errors import UserError
from ..core.files import write_text
from .runs import Run

FOLDER = "unsaved_runs"
FORMAT_VERSION = 1
MOST = 20


def note(home: Path, run: Path) -> None:
    with suppress(OSError, UserError):  # the training matters more
        (home / FOLDER).mkdir(parents=True, exist_ok=True)
        write_text(_file(home, run), json.dumps({"format_version": FORMAT_VERSION, "run": str(run)}))
        for file in _newest_first(home)[MOST:]:
            file.unlink()


def forget(home: Path, run: Path) -> None:
    with suppress(OSError):
        _file(home, run).unlink()


def listed(home: Path) -> list[Run]:
    """Returns the unsaved runs that still exist, newest first."""
    runs = []
    with suppress(OSError):  # another Blender has just removed one
        for file in _newest_first(home):
            with suppress(ValueError, KeyError, TypeError):
                content = json.loads(file.read_bytes())
                if content["format_version"] == FORMAT_VERSION and (run := Run.find(Path(content["run"]))):
                    runs.append(run)
    return runs


def _newest_first(home: Path) -> list[Path]:
    return sorted((home / FOLDER).glob("*.json"), key=os.path.getmtime, reverse=True)


def _file(home: Path, run: Path) -> Path:
    return home / FOLDER / f"{hashlib.sha256(os.fsencode(run)).hexdigest()[:16]}.json"
