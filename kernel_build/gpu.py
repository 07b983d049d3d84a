"""The portable kernels, translated by Slang into WGSL, which wgpu compiles for the user's card."""

import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blender_gs.gpu.shapes import CALL_BYTES, ELEMENT_GROUP
from blender_gs.kernels.element import Signature
from blender_gs.kernels.job import Address, Job, Status

from .elements import families
from .headers import write_if_changed
from .paths import GENERATED, PACKAGE, shared_headers
from .rule import Rule

FOLDER = PACKAGE / "gpu"
_HEAD_BYTES = 16  # of a call, before the job
_READERS = {ctypes.c_float: "asfloat", ctypes.c_int32: "asint", ctypes.c_uint32: ""}
_BINDINGS = {"Floats": "float", "FloatsOut": "float", "BytesOut": "Atomic<uint>", "Counters": "Atomic<uint>"}


def rules() -> list[Rule]:
    loader = write_if_changed(GENERATED / "load_job.slang", _job_loader())
    own = [loader, *sorted(FOLDER.glob("*.slang"))]
    steps = [_translation(FOLDER / "rasterizer.slang", own, FOLDER / "lib" / "rasterizer.json")]
    for family in families():
        entries = [line for kernel in family.kernels for line in _entry(kernel)]
        source = family.write_source(".slang", "element.slang", entries)
        inputs = [*family.headers(), *(FOLDER / f"{name}.slang" for name in ("element", "lane", "pointers"))]
        steps.append(_translation(source, inputs, FOLDER / "lib" / f"{family.name}.json"))
    return steps


def _translation(source: Path, inputs: list[Path], output: Path) -> Rule:
    command: list[str | Path] = [sys.executable, "-m", "kernel_build.slang", source, output]
    return Rule(output, [source, *inputs, *shared_headers(), Path(__file__)], command)


def _job_loader() -> Iterator[str]:
    """A shader lays structures out by other rules than C's, so it reads the job word by word."""
    if _HEAD_BYTES + ctypes.sizeof(Job) > CALL_BYTES:
        raise ValueError("The job has outgrown CALL_BYTES")
    for name, *_ in Status._fields_:
        yield f"static const uint STATUS_{name.upper()}_WORD = {getattr(Status, name).offset // 4};"
    yield "Job load_job() {"
    yield "    Job job;"
    yield from _assignments("job", Job, _HEAD_BYTES)
    yield "    return job;"
    yield "}"


def _assignments(target: str, kind: Any, offset: int) -> Iterator[str]:
    word = f"call.words[{offset // 16}][{offset // 4 % 4}]"
    if issubclass(kind, ctypes.Structure):
        for name, member, *_ in kind._fields_:
            yield from _assignments(f"{target}.{name}", member, offset + getattr(kind, name).offset)
    elif issubclass(kind, ctypes.Array):
        for index in range(ctypes.sizeof(kind) // 4):
            yield from _assignments(f"{target}[{index}]", kind._type_, offset + 4 * index)
    elif issubclass(kind, Address):
        yield f"    {target}.start = {word};"
    else:
        yield f"    {target} = {_READERS[kind]}({word});"


def _entry(kernel: Signature) -> Iterator[str]:
    """The launch's words are the first element and the end, the grid, the arrays' starts, and the values."""
    name = kernel.function
    count = 5 + len(kernel.arrays) + sum(ctypes.sizeof(kind) // 4 for kind in kernel.values.values())
    if 4 * count > CALL_BYTES:
        raise ValueError(f"{name} has too many values. Put some in an array.")
    words = (f"{name}_call.words[{index // 4}][{index % 4}]" for index in range(count))
    yield f"struct {name}_words {{ uint4 words[{-(-count // 4)}]; }};"
    yield f"ConstantBuffer<{name}_words> {name}_call;"
    for array, kind in kernel.arrays.items():
        item = _BINDINGS.get(kind.name, "uint")
        yield f"RWStructuredBuffer<{item}> {name}_{array}_binding;"
    yield f'[shader("compute")] [numthreads({ELEMENT_GROUP}, 1, 1)]'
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
