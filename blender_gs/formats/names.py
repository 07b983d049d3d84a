"""File names as other systems write them: in any letter case or Unicode form."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ..core.errors import UserError


def plain(name: str) -> str:
    """In Unicode's composed form, and with an underscore for whatever is not text."""
    return "".join(
        "_" if unicodedata.category(each) == "Cs" else each for each in unicodedata.normalize("NFC", name)
    )


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def spelling(name: str, present: Iterable[str]) -> str:
    """Returns the name in `present` that matches but for case and Unicode form, or else `name`."""
    matches = sorted(each for each in present if folded(each) == folded(name))
    if len(matches) > 1 and name not in matches:
        raise UserError(f"{name} could be any of {', '.join(matches)}. Keep one of them.")
    return matches[0] if len(matches) == 1 else name


def child(folder: Path, name: str) -> Path:
    present = folder.iterdir() if folder.is_dir() else ()
    return folder / spelling(name, (each.name for each in present))


def companion(path: Path, name: str) -> Path:
    """Finds a file that the file at `path` refers to.

    It must lie in or below the same folder, so that a stranger's file cannot pull the user's other files into
    an export.
    """
    relative = PurePosixPath(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or ":" in name:
        raise UserError(f"{path} refers to {name}, which is outside its folder. Put that file beside it.")
    found = path.parent
    for part in relative.parts:
        found = child(found, part)
    if found.exists() and not found.is_file():  # a device or a pipe would never end
        raise UserError(f"{path} refers to {name}, which is not a plain file.")
    return found
