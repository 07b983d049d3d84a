"""The PLY container: a header of text, which plyfile reads and writes, and tables of numbers.

The tables are moved by numpy, in pieces. plyfile would hold a whole table in memory, parse text a value at a
time, and parse all of a mesh's faces before the mesh could be refused.
"""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from plyfile import PlyData, PlyElement, PlyListProperty, PlyParseError, PlyProperty

from ..core.errors import UserError
from .refusals import Note, kept_coefficients

MOST_HEADER_BYTES = 2**20
POSITION, COLOR = ("x", "y", "z"), ("red", "green", "blue")
NORMAL = ("nx", "ny", "nz")  # They are written as zeros, because viewers that read by offset expect them.
# plyfile gets other lines in place of these: it knows no 16-bit floats, and it is to read no rows.
_HALF = re.compile(r"^property (?:half|float16) (\S+)$", re.MULTILINE)
_ELEMENT = re.compile(r"^element (\S+) (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class Table:
    """The rows of an element. Those of a binary file stay there until they are asked for."""

    count: int
    dtype: np.dtype[Any]
    rows: Callable[[slice], NDArray[Any]]

    def whole(self) -> NDArray[Any]:
        return self.rows(slice(0, self.count))


class PlyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as stream:
            start = stream.read(MOST_HEADER_BYTES)
        if not start.removeprefix(codecs.BOM_UTF8).startswith(b"ply"):
            raise UserError(f"{path} is not a PLY file.")
        if not (end := re.search(rb"[\r\n]end_header[ \t]*(\r\n|\r|\n)", start)):
            raise ValueError("its header does not end")
        self._start = end.end()
        # Comments often hold a path in any script, and editors leave blank lines and spaces.
        lines = (
            b" ".join(line.split()).decode("ascii", "replace").replace("\ufffd", "?")
            for line in start[: end.end()].removeprefix(codecs.BOM_UTF8).splitlines()
        )
        text = "".join(f"{line}\n" for line in lines if line)
        self.counts = {name: int(count) for name, count in _ELEMENT.findall(text)}
        self._halves = set(_HALF.findall(text))
        text = _ELEMENT.sub(r"element \1 0", _HALF.sub(r"property ushort \1", text))
        try:
            self._header = PlyData.read(io.BytesIO(text.encode()), mmap=False)
        except PlyParseError as error:
            raise ValueError(f"its header is wrong at {error}") from error
        self.comments: list[str] = [*self._header.comments, *self._header.obj_info]
        self.comments += [comment for element in self._header for comment in element.comments]

    def columns(self, element: str) -> list[str]:
        return [each.name for each in self._header[element].properties] if element in self.counts else []

    def table(self, name: str, required: Sequence[str] = ()) -> Table:
        if name not in self.counts:
            raise UserError(f'{self.path} has no table "{name}".')
        if missing := [column for column in required if column not in self.columns(name)]:
            raise UserError(f"{self.path} lacks the properties {', '.join(missing)}.")
        before = [each for each in list(self.counts)[: list(self.counts).index(name)] if self.counts[each]]
        count, layout = self.counts[name], self._layout(name)
        if not count:
            return Table(0, layout, np.empty(0, layout).__getitem__)
        if self._header.text:
            rows = self._text_rows(sum(self.counts[each] for each in before), count, layout)
            return Table(count, layout, rows.__getitem__)
        start = self._start + sum(self.counts[each] * self._layout(each).itemsize for each in before)
        _check_rows(count, (self.path.stat().st_size - start) // layout.itemsize)

        def read(part: slice) -> NDArray[Any]:
            offset = start + part.start * layout.itemsize
            return np.fromfile(self.path, layout, part.stop - part.start, offset=offset)

        return Table(count, layout, read)

    def _layout(self, element: str) -> np.dtype[Any]:
        def kind(column: PlyProperty) -> str:
            if isinstance(column, PlyListProperty):
                raise UserError(f"{self.path} has lists among or before its vertices, which cannot be read.")
            if self._header.text and column.name in POSITION:
                return "f8"  # Text may hold more digits than its stated type, as geo-referenced files do.
            return str(self._header.byte_order + ("f2" if column.name in self._halves else column.val_dtype))

        return np.dtype([(column.name, kind(column)) for column in self._header[element].properties])

    def _text_rows(self, skipped: int, count: int, layout: np.dtype[Any]) -> NDArray[Any]:
        with self.path.open(encoding="latin-1") as stream:
            stream.seek(self._start)
            _check_rows(count, sum(not line.isspace() for line in stream) - skipped)
            stream.seek(self._start)
            lines = islice((line for line in stream if not line.isspace()), skipped, skipped + count)
            return np.loadtxt(lines, layout, comments=None, ndmin=1)


def header(comments: Sequence[str], elements: Mapping[str, tuple[int, str, Iterable[str]]]) -> bytes:
    """Each element has a number of rows, one type for all of its columns, and their names."""
    tables = [
        PlyElement(name, [PlyProperty(column, kind) for column in columns], count)
        for name, (count, kind, columns) in elements.items()
    ]
    return f"{PlyData(tables, byte_order='<', comments=comments).header}\n".encode()


def rest_names(coefficient_count: int) -> list[str]:
    """The higher SH's columns in a file's order: by channel, then by coefficient."""
    return [f"f_rest_{index}" for index in range(3 * (coefficient_count - 1))]


def rest_by_coefficient(columns: Iterable[str], note: Note) -> list[str]:
    """The higher SH's columns to read, in the order of `Splats.sh`."""
    stored = sum(name.startswith("f_rest_") for name in columns)
    if stored not in (0, 9, 24, 45, 72):
        raise ValueError(f"it has {stored} f_rest properties; SH degrees 0 to 4 have 0, 9, 24, 45 or 72")
    kept = range(kept_coefficients(stored // 3 + 1, note) - 1)
    return [f"f_rest_{channel * stored // 3 + index}" for index in kept for channel in range(3)]


def _check_rows(promised: int, held: int) -> None:
    if held < promised:
        raise ValueError(f"its header promises {promised:,} rows, and it holds {max(held, 0):,}")
