"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import UserError

CACHE_VARIABLE = "BLENDER_GS_CACHE"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` once the block ends without an error."""
    target = path.resolve()  # through a link, not over it
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        # Renaming would take the place of these too, where writing into them would not.
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise OSError("it is write-protected" if target.is_file() else "it is not a plain file")
        stream = draft.open("xb")
        try:
            with stream:
                with suppress(OSError):  # there is no old file, or its drive has no permissions
                    shutil.copymode(target, draft)
                yield stream
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def cache_folder() -> Path:
    """For files that can be made again. It may not exist yet."""
    from platformdirs import user_cache_path  # Enabling the add-on need not wait for it.

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("blender-gs", appauthor=False))


def size_text(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
