"""Runs stages and element kernels as WebGPU dispatches."""

import ctypes
import math
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..kernels.array import Array
from ..kernels.backend import Backend, Buffer
from ..kernels.constants import BLOCK_SPLATS, GRADIENT_WORDS, SPLAT_WORDS, STATISTIC_WORDS
from ..kernels.element import ElementKernel
from ..kernels.grid import Grid
from ..kernels.job import Address, BytePointer, Job, Stage
from ..kernels.pool import BufferPool
from .dispatches import Dispatch, scratch_bytes, stage_dispatches
from .memory import CardMemory
from .queue import MOST_GROUPS, SUBMISSION_SECONDS, Queue
from .shaders import shader
from .shapes import ELEMENT_GROUP, GROUP_THREADS

# The 32-bit words per splat of the per-splat buffers. A dispatch binds only the range of splats that it works
# on.
_SPLAT_WORDS = {
    "parameters": SPLAT_WORDS,
    "moments": SPLAT_WORDS,
    "statistics": STATISTIC_WORDS,
    "gradients": GRADIENT_WORDS,
}
_MOST_RUN_BLOCKS = 2**14  # whose gradients fit the 128 MiB that every card can bind
_ELEMENT_SECONDS = 200e-9  # the most that a weak GPU needs for an element; see dispatches.py
_NULL = 0xFFFFFFFF
_HEAD = struct.Struct("4I")  # see dispatch.slang


def _addresses(structure: Any, start: int = 0) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yields each pointer field's name, with its offset in the structure and the size of the items it points
    at.
    """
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

    def __init__(self, queue: Queue, description: str) -> None:
        super().__init__()
        self.description = description
        self._queue = queue
        self._memory = CardMemory(self._queue)
        self.largest_array = queue.largest_binding
        fitting = self.largest_array // (4 * GRADIENT_WORDS * BLOCK_SPLATS)
        self.run_blocks = min(_MOST_RUN_BLOCKS, 1 << fitting.bit_length() - 1)
        # Only a model's parameters are this large and allocated with no shape, so the pieces are sized for
        # those.
        self._pool = BufferPool(partial(self._memory.allocate, piece_bytes=self._run_bytes(SPLAT_WORDS)))
        self._scratch: dict[str, Buffer] = {}

    def has_failed(self) -> bool:
        return self._queue.has_failed

    def allocate(self, nbytes: int) -> Buffer:
        return self._pool.allocate(nbytes)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        if (
            isinstance(shape, tuple)
            and shape[2:] == (BLOCK_SPLATS,)
            and 4 * math.prod(shape) > self.largest_array
        ):
            kind = np.dtype(dtype)
            return Array(
                self._memory.allocate(math.prod(shape) * kind.itemsize, self._run_bytes(shape[1])),
                shape,
                kind,
            )
        return super().zeros(shape, dtype)

    def _run_bytes(self, splat_words: int) -> int:
        return 4 * splat_words * BLOCK_SPLATS * self.run_blocks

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
        # Meanwhile only this function holds the buffers, so that all are freed if the GPU runs out of memory.
        scratch, self._scratch = self._scratch, {}
        for name, nbytes in lacking.items():
            # What has grown once will again: training adds splats a few percent at a time.
            spare = 0 if scratch.pop(name, None) is None else nbytes // 8
            scratch[name] = self._pool.allocate_unpooled(max(16, min(nbytes + spare, self.largest_array)))
        self._scratch = scratch

    def _dispatch(self, job: Job, dispatch: Dispatch) -> None:
        kernel = shader("rasterizer", dispatch.kernel)
        constants = {"sh_degree": job.model.sh_degree, "variant": int(dispatch.variant)}
        for groups in self._parts(dispatch):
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
            seconds = dispatch.seconds * len(groups) / dispatch.groups
            self._queue.dispatch(kernel, constants, tuple(bindings), call, len(groups), seconds)

    def _parts(self, dispatch: Dispatch) -> list[range]:
        """Splits a dispatch's workgroups into parts that each fit one submission and WebGPU's limits."""
        count = dispatch.groups
        most = max(1, int(count * SUBMISSION_SECONDS / max(dispatch.seconds, SUBMISSION_SECONDS)))
        if not dispatch.is_over_splats:  # every part takes a like share of the long bins, which come first
            parts = math.ceil(count / min(most, MOST_GROUPS))
            return [range(part, count, parts) for part in range(parts)]
        run = self.run_blocks * BLOCK_SPLATS // GROUP_THREADS
        runs = (range(first, min(first + run, count)) for first in range(0, count, run))
        return [each[first : first + most] for each in runs for first in range(0, len(each), most)]

    def _launch(self, kernel: ElementKernel, grid: Grid) -> None:
        """Queues an element kernel. Its arguments are laid out as kernel_build/gpu.py expects them."""
        declared, arrays = kernel.signature, kernel.arrays()
        values = bytes(kernel.packed())[ctypes.sizeof(Address) * len(arrays) :]
        program = shader(declared.family, f"launch_{declared.function}")
        # An array of splats that is too large for one binding is bound one range of blocks at a time, with a
        # dispatch for each.
        own_blocks = -(-grid.size // BLOCK_SPLATS), BLOCK_SPLATS
        by_runs = [each.nbytes > self.largest_array and each.shape[::2] == own_blocks for each in arrays]
        most = self.run_blocks * BLOCK_SPLATS if any(by_runs) else MOST_GROUPS * ELEMENT_GROUP
        for first in range(0, grid.size, most):
            bindings, starts, block = {}, [], first // BLOCK_SPLATS
            for name, array, is_by_runs in zip(declared.arrays, arrays, by_runs, strict=True):
                part = array[block : block + self.run_blocks] if is_by_runs else array
                bindings[f"{declared.function}_{name}"], early = self._memory.bind(
                    part.data_ptr(), part.nbytes
                )
                # A run's array starts before its binding does, and the shader's sum wraps round.
                starts.append((early - part.offset + array.offset) // array.dtype.itemsize % 2**32)
            count = min(grid.size - first, most)
            numbers = (first, first + count, grid.width, grid.height, grid.depth, *starts)
            call = struct.pack(f"{len(numbers)}I", *numbers) + values
            used = tuple(bindings[name] for name in program.bindings)
            self._queue.dispatch(
                program, {}, used, call, -(-count // ELEMENT_GROUP), count * _ELEMENT_SECONDS
            )
