"""C headers written from the Python declarations, so that the two sides cannot disagree."""

import ctypes
import runpy
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

from .paths import GENERATED, PACKAGE

_SOURCES = {
    "constants.h": "kernels/constants.py",
    "grid.h": "kernels/grid.py",
    "job.h": "kernels/job.py",
    "scratch.h": "cuda/scratch.py",
    "shapes.h": "gpu/shapes.py",
}
_SCALARS = {
    ctypes.c_uint32: "uint32_t",
    ctypes.c_int32: "int",
    ctypes.c_float: "float",
    ctypes.c_double: "double",
}
# NVRTC has no standard headers, and Slang has these types built in.
_INTEGERS = """\
#ifdef __CUDACC_RTC__
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;
#elif !defined(__SLANG__)
#include <stdint.h>
#endif
"""


def write_headers() -> None:
    for name, source in _SOURCES.items():
        module = runpy.run_path(str(PACKAGE / source))
        start = _INTEGERS if name == "constants.h" else '#include "constants.h"'
        lines = [f"// Generated from {source}.", "#pragma once", start]
        write_if_changed(GENERATED / name, [*lines, *constant_lines(module), *_structure_lines(module)])


def write_if_changed(path: Path, lines: Iterable[str]) -> Path:
    """An untouched file spares ninja a rebuild."""
    text = "\n".join(lines) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return path


def constant_lines(module: dict[str, Any]) -> Iterator[str]:
    for name, value in module.items():
        if name.isupper() and isinstance(value, int):
            yield f"constexpr uint32_t {name} = {value}u;"
        elif name.isupper() and isinstance(value, float):
            yield f"constexpr float {name} = {float(value)!r}f;"
        elif isinstance(value, type) and issubclass(value, IntEnum):
            yield from (f"constexpr uint32_t {name.upper()}_{item.name} = {item.value}u;" for item in value)


def _structure_lines(module: dict[str, Any]) -> Iterator[str]:
    for name, value in module.items():
        if hasattr(value, "_fields_"):
            pointers = [field for field, kind in value._fields_ if hasattr(kind, "target")]
            members = {field: member(field, kind) for field, kind in value._fields_}
            # Slang has no pointers. gpu/pointers.slang says what takes their place.
            places = {field: f"{field}_place {field};" for field in pointers}
            yield "#ifdef __SLANG__"
            yield from (f"struct {field}_place {{ uint start; }};" for field in pointers)
            yield f"struct {name} {{ {' '.join((members | places).values())} }};"
            yield "#else"
            yield f"struct {name} {{ {' '.join(members.values())} }};"
            yield f"static_assert(sizeof({name}) == {ctypes.sizeof(value)});"
            yield "#endif"


def member(name: str, kind: Any) -> str:
    if issubclass(kind, ctypes.Array):
        return member(f"{name}[{kind._length_}]", kind._type_)
    if hasattr(kind, "target"):
        return f"{kind.target}* {name};"
    return f"{_SCALARS.get(kind, kind.__name__)} {name};"
