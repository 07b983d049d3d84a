"""Errors for damaged or oversized files, and notes about what was left out in reading a file."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import MAX_SH_DEGREE
from ..core.errors import UserError
from ..core.splats import sh_coefficient_count

type Note = Callable[[str], None]  # hears of what was left out or changed

MOST_SPLATS = 100_000_000
# Splats may take this many times their file's size in memory. Real files stay under 50.
MOST_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 2**28
# What parsing raises on a file that is not what it says. RuntimeError is zipfile's, and recursion's.
_DAMAGE = (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RuntimeError, EOFError)
_DAMAGED_CONTAINER = (struct.error, zlib.error, zipfile.BadZipFile)
LFS_POINTER = re.compile(rb"(?:\xef\xbb\xbf)?version https://(?:git-lfs|hawser)\.github\.com/spec/")


def ignore(_message: str) -> None:
    pass


@contextmanager
def reading(path: Path, kind: str, expected: str = "") -> Iterator[None]:
    """A missing key or a wrong value met inside the block becomes a UserError that names the file."""
    start, advice = f"{path} is not {expected or f'a whole {kind} file'}", "Copy or export it again."
    try:
        check_not_lfs_pointer(path)
        with np.errstate(all="ignore"):
            yield
    except OSError as error:
        if path.is_dir():  # Windows reports that as a lack of permission.
            raise UserError(f"{path} is a folder. Choose a {kind} file in it.") from error
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{start}: it is not UTF-8 text. Save it as UTF-8.") from error
    except KeyError as error:
        raise UserError(f"{start}: {error} is missing. {advice}") from error
    except (*_DAMAGE, *_DAMAGED_CONTAINER) as error:
        raise UserError(f"{start}: {str(error).rstrip('.')}. {advice}") from error


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[Any]:
    """A JSON file's content, with errors reported as by `reading`."""
    with reading(path, kind, f"a valid {kind}"):
        if not (data := path.read_bytes()).strip():
            raise ValueError("it is empty")
        yield json.loads(data)


def check_not_lfs_pointer(path: Path, data: bytes | None = None) -> None:
    """A clone without Git LFS, or GitHub's zip, has a few lines of text in place of each large file.

    `data` is the content of a file that lies in an archive.
    """
    if data is None:
        with path.open("rb") as stream:
            data = stream.read(64)
    if LFS_POINTER.match(data):
        raise UserError(
            f"{path} is a Git LFS pointer, which only stands in for the real file. "
            "Run git lfs pull in its repository, or download the file itself."
        )


def check_unpacked(path: Path, unpacked_bytes: int, file_bytes: int) -> None:
    if unpacked_bytes > max(ALWAYS_ALLOWED_BYTES, MOST_EXPANSION * file_bytes):
        raise UserError(
            f"{path} would unpack to {unpacked_bytes // 10**6:,} MB from {file_bytes:,} bytes. The limit is "
            f"{MOST_EXPANSION} times a file's size, or {ALWAYS_ALLOWED_BYTES // 10**6} MB for a small file."
        )


def check_count(path: Path, count: int, coefficient_count: int, file_bytes: int) -> None:
    if not isinstance(count, int) or count < 0:
        raise ValueError(f"it counts {count!r} splats")
    if count > MOST_SPLATS:
        raise UserError(f"{path} declares {count:,} splats. The limit is {MOST_SPLATS:,}.")
    check_unpacked(path, count * 4 * (11 + 3 * coefficient_count), file_bytes)


def kept_coefficients(stored: float, note: Note) -> int:
    """How many of a file's SH coefficients for each channel are read."""
    if stored == sh_coefficient_count(MAX_SH_DEGREE + 1):
        note(f"The file's SH degree {MAX_SH_DEGREE + 1} was cut to {MAX_SH_DEGREE}.")
        return sh_coefficient_count(MAX_SH_DEGREE)
    if stored not in [sh_coefficient_count(degree) for degree in range(MAX_SH_DEGREE + 1)]:
        raise ValueError(f"no SH degree from 0 to {MAX_SH_DEGREE + 1} has {stored:g} coefficients")
    return int(stored)


def note_unread(names: Iterable[str], note: Note) -> None:
    """Notes the columns, flags and extensions of a file that this reader does not understand."""
    if text := ", ".join(names):
        note(f"Not read, so the splats may look different in the program that made them: {text}.")


def note_tree(is_leaf: NDArray[np.bool_], note: Note) -> None:
    """Notes that only the leaves of a level-of-detail tree were read. The coarse levels would blur them."""
    if not is_leaf.all():
        note(
            f"The file holds several levels of detail. The finest was read: {is_leaf.sum():,} of its "
            f"{len(is_leaf):,} splats."
        )
