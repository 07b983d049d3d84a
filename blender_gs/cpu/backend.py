"""Runs the stages on this machine's cores."""

import ctypes
import weakref

from ..core.errors import OutOfMemory, UserError
from ..core.threads import usable_cores
from ..kernels.backend import Backend, Buffer, HostBuffer
from ..kernels.buffer import BorrowedBuffer
from ..kernels.element import ElementKernel
from ..kernels.grid import Grid
from ..kernels.job import Job, Stage
from .library import instruction_sets, load_library

MAX_THREADS = 1024
_NO_MEMORY = "There is not enough memory for these splats at this image size."


class CpuBackend(Backend):
    name = "cpu"
    torch_device = "cpu"

    def __init__(self, instruction_set: str | None = None, threads: int | None = None) -> None:
        """By default the fastest instruction set, and a thread for each core that this process may use."""
        super().__init__()
        available = instruction_sets()
        self.instruction_set = instruction_set or available[0]
        if self.instruction_set not in available:
            raise UserError(f"This processor cannot run {instruction_set!r}: it has {', '.join(available)}.")
        self.threads = min(usable_cores(), MAX_THREADS) if threads is None else threads
        if not 1 <= self.threads <= MAX_THREADS:
            raise UserError(f"Cannot use {threads} threads: choose from 1 to {MAX_THREADS}.")
        plural = "s" if self.threads > 1 else ""
        self.description = f"CPU, {self.instruction_set.upper()}, {self.threads} thread{plural}"
        self._library = load_library(self.instruction_set)
        self._frame = self._library.open_frame(self.threads)
        if not self._frame:
            raise OutOfMemory(_NO_MEMORY)
        # At exit another thread may still be drawing, and the system frees everything anyway.
        weakref.finalize(self, self._library.close_frame, self._frame).atexit = False

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return HostBuffer(nbytes)
        except MemoryError as error:
            raise OutOfMemory(_NO_MEMORY) from error

    def run(self, job: Job, stages: tuple[Stage, ...]) -> None:
        with self.lock:
            for stage in stages:
                if not self._library.run_stage(self._frame, job, stage):
                    raise OutOfMemory(_NO_MEMORY)

    def _launch(self, kernel: ElementKernel, grid: Grid) -> None:
        arguments, name = kernel.packed(), kernel.signature.function
        if not all(isinstance(array.buffer, HostBuffer | BorrowedBuffer) for array in kernel.arrays()):
            raise ValueError(f"{name} was given another back end's memory")
        function = getattr(self._library, f"launch_{name}")
        self._library.run_elements(self._frame, function, ctypes.byref(arguments), ctypes.byref(grid))
