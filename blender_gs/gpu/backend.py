"""Runs stages and element kernels as WebGPU dispatches."""

import ctypes
import math
import struct
from collections.abc import Iterator
from typing import Any

from ..kernels.backend import Backend, Buffer
from ..kernels.constants import GRADIENT_WORDS, SPLAT_WORDS, STATISTIC_WORDS
from ..kernels.element import ElementKernel, signature
from ..kernels.grid import Grid
from ..kernels.job import Address, BytePointer, Job, Stage
from ..kernels.pool import BufferPool
from .dispatches import Dispatch, scratch_bytes, stage_dispatches
from .memory import CardMemory
from .queue import MOST_GROUPS, SUBMISSION_SECONDS, Queue
from .shaders import shader
from .shapes import ELEMENT_GROUP, GROUP_THREADS

# A dispatch over splats binds only its own part of these, which then fits the 128 MB that every card allows.
_SPLAT_WORDS = {
    "parameters": SPLAT_WORDS,
    "moments": SPLAT_WORDS,
    "statistics": STATISTIC_WORDS,
    "gradients": GRADIENT_WORDS,
}
MOST_SPLAT_GROUPS = 2**19 // GROUP_THREADS
_ELEMENT_SECONDS = 200e-9  # for some thousands of loads; see dispatches.py
_NULL = 0xFFFFFFFF
_HEAD = struct.Struct("4I")  # see dispatch.slang


def _addresses(structure: Any, start: int = 0) -> Iterator[tuple[str, tuple[int, int]]]:
    """By name, each address's place in the structure and the size of what it points at."""
    for name, kind in structure._fields_:
        place = start + getattr(structure, name).offset
        if issubclass(kind, Address):
            yield name, (place, 1 if kind is BytePointer else 4)
        elif issubclass(kind, ctypes.Structure):
            yield from _addresses(kind, place)


_JOB_ADDRESSES = dict(_addresses(Job))


class GpuBackend(Backend):
    name = "gpu"
    torch_device = "cpu"  # but no tensor reaches the kernels

    def __init__(self, adapter: Any, description: str) -> None:
        super().__init__()
        self.description = description
        self._queue = Queue(adapter)
        self._memory = CardMemory(self._queue)
        self._pool = BufferPool(self._memory.allocate)
        self._scratch: dict[str, Buffer] = {}
        self.largest_array = self._queue.largest_binding

    def has_failed(self) -> bool:
        return self._queue.has_failed

    def allocate(self, nbytes: int) -> Buffer:
        return self._pool.allocate(nbytes)

    def run(self, job: Job, stages: tuple[Stage, ...]) -> None:
        with self.lock:
            self._reserve(job, stages)
            for stage in stages:
                for dispatch in stage_dispatches(job, stage):
                    self._dispatch(job, dispatch)
            if stages[-1] > Stage.BIN:  # otherwise more instances follow
                self._queue.submit()

    def _reserve(self, job: Job, stages: tuple[Stage, ...]) -> None:
        wanted = scratch_bytes(job, stages)
        lacking = {
            name: nbytes
            for name, nbytes in wanted.items()
            if name not in self._scratch or self._scratch[name].nbytes < nbytes
        }
        self._memory.check_binding(max(16 * job.view.width * job.view.height, *wanted.values()))
        # Held only here meanwhile: should the card be full, all of it is given back.
        scratch, self._scratch = self._scratch, {}
        for name, nbytes in lacking.items():
            # What has grown once will again: training adds splats a few percent at a time.
            spare = 0 if scratch.pop(name, None) is None else nbytes // 8
            scratch[name] = self._pool.allocate_unpooled(max(16, min(nbytes + spare, self.largest_array)))
        self._scratch = scratch

    def _dispatch(self, job: Job, dispatch: Dispatch) -> None:
        kernel = shader("rasterizer", dispatch.kernel)
        constants = {"sh_degree": job.model.sh_degree, "variant": int(dispatch.variant)}
        most_groups = MOST_SPLAT_GROUPS if dispatch.is_over_splats else MOST_GROUPS
        parts = max(math.ceil(dispatch.seconds / SUBMISSION_SECONDS), -(-dispatch.groups // most_groups))
        parts = min(parts, dispatch.groups)
        for part in range(parts):
            # Every part takes a like share of the long bins, which come first. Splats must be consecutive.
            groups = range(part, dispatch.groups, parts)
            if dispatch.is_over_splats:
                groups = range(dispatch.groups * part // parts, dispatch.groups * (part + 1) // parts)
            words, bindings = bytearray(job), []
            # PROJECT asks whether there is a depth, but does not bind it.
            struct.pack_into("I", words, _JOB_ADDRESSES["depth"][0], 0 if job.deep.depth else _NULL)
            for name in kernel.bindings:
                if name in self._scratch:
                    bindings.append(self._memory.bind(self._scratch[name].data_ptr())[0])
                    continue
                place, item_bytes = _JOB_ADDRESSES[name]
                (address,) = struct.unpack_from("Q", job, place)
                skipped = 4 * _SPLAT_WORDS.get(name, 0) * GROUP_THREADS * groups.start
                binding, early = (
                    self._memory.bind(address + skipped) if address else (self._memory.nothing, 0)
                )
                struct.pack_into("I", words, place, early // item_bytes if address else _NULL)
                bindings.append(binding)
            call = _HEAD.pack(groups.start, groups.step, dispatch.number, 0) + words
            self._queue.dispatch(
                kernel, constants, tuple(bindings), call, len(groups), dispatch.seconds / parts
            )

    def _launch(self, kernel: ElementKernel, grid: Grid) -> None:
        """The call's words are those that kernel_build/gpu.py reads."""
        declared, arrays = signature(type(kernel)), kernel.arrays()
        values = bytes(kernel.packed())[ctypes.sizeof(Address) * len(arrays) :]
        program = shader(declared.family, f"launch_{declared.function}")
        bindings, starts = {}, []
        for name, array in zip(declared.arrays, arrays, strict=True):
            bindings[f"{declared.function}_{name}"], early = self._memory.bind(array.data_ptr(), array.nbytes)
            starts.append(early // array.dtype.itemsize)
        used = tuple(bindings[name] for name in program.bindings)
        for first in range(0, grid.size, MOST_GROUPS * ELEMENT_GROUP):
            count = min(grid.size - first, MOST_GROUPS * ELEMENT_GROUP)
            numbers = (first, first + count, grid.width, grid.height, grid.depth, *starts)
            call = struct.pack(f"{len(numbers)}I", *numbers) + values
            self._queue.dispatch(
                program, {}, used, call, -(-count // ELEMENT_GROUP), count * _ELEMENT_SECONDS
            )
