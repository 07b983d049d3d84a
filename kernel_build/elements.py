"""The sources that make each family of element kernels a translation unit of its own."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blender_gs.kernels.element import ElementKernel, Signature

from .headers import constant_lines, member, write_if_changed
from .paths import BUILD, PACKAGE

FOLDER = PACKAGE / "kernels" / "elements"
_GENERATED = BUILD / "elements"


class Family(NamedTuple):
    name: str
    kernels: list[Signature]
    declarations: list[str]  # the constants and the arguments' structures, in any of the languages

    @property
    def header(self) -> Path:
        return FOLDER / f"{self.name}.h"

    def headers(self) -> list[Path]:
        """Its own, and those that declare no kernels and so may be included by any."""
        return [
            self.header,
            *sorted(path for path in FOLDER.glob("*.h") if not path.with_suffix(".py").exists()),
        ]

    def write_source(self, suffix: str, prelude: str, entries: list[str]) -> Path:
        lines = [f'#include "{prelude}"', *self.declarations, f'#include "elements/{self.name}.h"', *entries]
        return write_if_changed(_GENERATED / f"{self.name}{suffix}", lines)

    def write_cpp_source(self, suffix: str, prelude: str) -> Path:
        entries = [f"ELEMENT_KERNEL({each.function}, {each.structure.__name__})" for each in self.kernels]
        return self.write_source(suffix, prelude, entries)


def families() -> Iterator[Family]:
    for path in sorted(FOLDER.glob("[!_]*.py")):
        module = importlib.import_module(f"blender_gs.kernels.elements.{path.stem}")
        kernels = [
            each.signature for each in ElementKernel.__subclasses__() if each.__module__ == module.__name__
        ]
        yield Family(path.stem, kernels, [*constant_lines(vars(module)), *map(_structure, kernels)])


def _structure(kernel: Signature) -> str:
    members = [f"{kind.name} {name};" for name, kind in kernel.arrays.items()]
    members += [member(name, kind) for name, kind in kernel.values.items()]
    return f"struct {kernel.structure.__name__} {{ {' '.join(members)} }};"
