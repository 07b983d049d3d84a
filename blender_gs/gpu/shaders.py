"""The built shaders, and what each of them binds."""

import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UserError

FOLDER = Path(__file__).parent / "lib"


class Shader(NamedTuple):
    entry: str
    source: str  # in WGSL
    call_binding: int
    bindings: dict[str, int]  # of the storage buffers, by name
    constants: dict[str, str]  # the ids of those that a pipeline sets, by name


@cache
def shader(family: str, entry: str) -> Shader:
    """Returns a shader with the bindings that its WGSL declares.

    Slang has added a numeric suffix to each name.
    """
    source = _sources(family)[entry]
    declared = r"@binding\((\d+)\) @group\(0\) var<"
    (call_binding,) = re.findall(declared + "uniform>", source)
    storage = re.findall(declared + r"storage, read_write> (\w+)_binding_", source)
    constants = re.findall(r"@id\((\d+)\) override (\w+)_\d+", source)
    bindings = {name: int(number) for number, name in storage}
    return Shader(entry, source, int(call_binding), bindings, {name: number for number, name in constants})


@cache
def _sources(family: str) -> dict[str, str]:
    try:
        sources: dict[str, str] = json.loads((FOLDER / f"{family}.json").read_bytes())
    except FileNotFoundError as error:
        raise UserError("The GPU kernels have not been built. Run: python -m kernel_build") from error
    return sources
