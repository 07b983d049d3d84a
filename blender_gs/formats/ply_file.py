"""The PLY container: a header of text, and tables."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from .refusals import Note, kept_coefficients

MOST_HEADER_BYTES = 2**20
BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"half": "f2", "float": "f4", "double": "f8"}
TYPES |= {np.dtype(code).name: code for code in TYPES.values()}


@dataclass
class Element:
    count: int
    properties: dict[str, str] = field(default_factory=dict)  # each one's type, or "list"


class PlyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.comments: list[str] = []
        self.elements: dict[str, Element] = {}
        self._encoding = ""
        with path.open("rb") as stream:
            start = stream.read(MOST_HEADER_BYTES)
        if not start.removeprefix(codecs.BOM_UTF8).startswith(b"ply"):
            raise UserError(f"{path} is not a PLY file.")
        end = re.search(rb"[\r\n]end_header[ \t]*(\r\n|\r|\n)", start)
        if not end:
            raise ValueError("its header does not end")
        self._start = end.end()
        for line in start[: end.start()].splitlines():
            self._parse(line.decode(errors="replace").split())  # comments often hold a path, in any script
        if self._encoding not in BYTE_ORDERS:
            raise ValueError("its header names no known format")

    def columns(self, element: str) -> list[str]:
        return list(self.elements[element].properties) if element in self.elements else []

    def table(self, name: str, required: Sequence[str]) -> NDArray[Any]:
        """A binary file's table is mapped, not read."""
        if name not in self.elements:
            raise UserError(f'{self.path} has no table "{name}".')
        if missing := [column for column in required if column not in self.columns(name)]:
            raise UserError(f"{self.path} lacks the properties {', '.join(missing)}.")
        names = list(self.elements)
        before = [self.elements[each] for each in names[: names.index(name)] if self.elements[each].count]
        count, layout = self.elements[name].count, self._layout(self.elements[name])
        if not count:
            return np.empty(0, layout)
        if self._encoding == "ascii":
            return self._text_table(sum(element.count for element in before), count, layout)
        start = self._start + sum(element.count * self._layout(element).itemsize for element in before)
        _check_rows(count, (self.path.stat().st_size - start) // layout.itemsize)
        return np.asarray(np.memmap(self.path, layout, "r", start, count))

    def _parse(self, words: list[str]) -> None:
        match words:
            case ["format", encoding, *_]:
                self._encoding = encoding
            case ["comment", *comment]:
                self.comments.append(" ".join(comment))
            case ["element", name, count] if count.isdecimal() and name not in self.elements:
                self.elements[name] = Element(int(count))
            case ["property", kind, *_, name] if self.elements and (kind in TYPES or kind == "list"):
                properties = next(reversed(self.elements.values())).properties
                if name in properties:
                    raise ValueError(f"it has the property {name} twice")
                properties[name] = kind
            case ["element" | "property", *_]:
                raise ValueError(f'its header has the line "{" ".join(words)[:80]}"')

    def _layout(self, element: Element) -> np.dtype[Any]:
        if "list" in element.properties.values():
            raise UserError(f"{self.path} has lists among or before its vertices, which cannot be read.")
        order = BYTE_ORDERS[self._encoding]
        return np.dtype([(name, order + TYPES[kind]) for name, kind in element.properties.items()])

    def _text_table(self, skipped: int, count: int, layout: np.dtype[Any]) -> NDArray[Any]:
        with self.path.open(encoding="latin-1") as stream:
            stream.seek(self._start)
            lines = [line for line in stream if not line.isspace()]
        _check_rows(count, len(lines) - skipped)
        return np.loadtxt(lines[skipped : skipped + count], layout, comments=None, ndmin=1)


def header(comments: Sequence[str], elements: Mapping[str, Element]) -> bytes:
    lines = ["ply", "format binary_little_endian 1.0", *(f"comment {comment}" for comment in comments)]
    for name, element in elements.items():
        lines.append(f"element {name} {element.count}")
        lines += [f"property {kind} {column}" for column, kind in element.properties.items()]
    return "\n".join([*lines, "end_header\n"]).encode()


def _check_rows(promised: int, held: int) -> None:
    if held < promised:
        raise ValueError(f"its header promises {promised:,} rows, and it holds {max(held, 0):,}")


def rest_names(coefficient_count: int) -> list[str]:
    """The higher SH's columns as a file has them: by channel, then coefficient."""
    return [f"f_rest_{index}" for index in range(3 * (coefficient_count - 1))]


def rest_by_coefficient(columns: list[str], note: Note) -> list[str]:
    """The higher SH's columns to read, in the order of `Splats.sh`."""
    stored = sum(name.startswith("f_rest_") for name in columns)
    if stored not in (0, 9, 24, 45, 72):
        raise ValueError(f"it has {stored} f_rest properties; SH degrees 0 to 4 have 0, 9, 24, 45 or 72")
    kept = range(kept_coefficients(stored // 3 + 1, note) - 1)
    return [f"f_rest_{channel * stored // 3 + index}" for index in kept for channel in range(3)]
