"""The portable kernels, translated by Slang into WGSL, which wgpu compiles for the user's card."""

import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path

from blender_gs.kernels.element import Signature

from .elements import families
from .paths import PACKAGE, shared_headers
from .rule import Rule

FOLDER = PACKAGE / "gpu"
_ELEMENT_THREADS = 64
_READERS = {ctypes.c_float: "asfloat", ctypes.c_int32: "asint", ctypes.c_uint32: ""}
_BINDINGS = {"Floats": "float", "FloatsOut": "float", "BytesOut": "Atomic<uint>", "Counters": "Atomic<uint>"}


def rules() -> list[Rule]:
    steps = []
    for family in families():
        entries = [line for kernel in family.kernels for line in _entry(kernel)]
        source = family.write_source(".slang", "element.slang", entries)
        inputs = [*family.headers(), FOLDER / "element.slang", FOLDER / "lane.slang"]
        steps.append(_translation(source, inputs, FOLDER / "lib" / f"{family.name}.json"))
    return steps


def _translation(source: Path, inputs: list[Path], output: Path) -> Rule:
    command: list[str | Path] = [sys.executable, "-m", "kernel_build.slang", source, output]
    return Rule(output, [source, *inputs, *shared_headers(), Path(__file__)], command)


def _entry(kernel: Signature) -> Iterator[str]:
    """The launch's words are the first element and the end, the grid, the arrays' starts, and the values."""
    name = kernel.function
    count = 5 + len(kernel.arrays) + sum(ctypes.sizeof(kind) // 4 for kind in kernel.values.values())
    words = (f"{name}_call.words[{index // 4}][{index % 4}]" for index in range(count))
    yield f"struct {name}_words {{ uint4 words[{-(-count // 4)}]; }};"
    yield f"[[vk::binding(0, 0)]] ConstantBuffer<{name}_words> {name}_call;"
    for index, (array, kind) in enumerate(kernel.arrays.items()):
        item = _BINDINGS.get(kind.name, "uint")
        yield f"[[vk::binding({index}, 1)]] RWStructuredBuffer<{item}> {name}_{array}_binding;"
    yield f'[shader("compute")] [numthreads({_ELEMENT_THREADS}, 1, 1)]'
    yield f"void launch_{name}(uint3 thread: SV_DispatchThreadID) {{"
    yield f"    const uint index = {next(words)} + thread.x;"
    yield f"    if (index >= {next(words)}) return;"
    yield f"    const Element at = element_at(index, {next(words)}, {next(words)}, {next(words)});"
    yield f"    {kernel.structure.__name__} given;"
    for array in kernel.arrays:
        yield f"    given.{array}.values = {name}_{array}_binding; given.{array}.start = {next(words)};"
    for value, ctype in kernel.values.items():
        if issubclass(ctype, ctypes.Array):
            for index in range(ctypes.sizeof(ctype) // 4):
                yield f"    given.{value}[{index}] = {_READERS[ctype._type_]}({next(words)});"
        else:
            yield f"    given.{value} = {_READERS[ctype]}({next(words)});"
    yield f"    {name}(given, at);"
    yield "}"
