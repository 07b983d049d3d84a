"""What the pipeline and the trainer need of a back end: memory, and a way to run kernels."""

import math
import threading
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .array import Array
from .buffer import Buffer, HostBuffer, Memory
from .constants import BLOCK_SPLATS
from .element import ElementKernel
from .grid import Grid
from .job import Job, Stage

__all__ = ["Backend", "Buffer", "HostBuffer", "Memory"]


class Backend(ABC):
    """Owns the scratch memory that carries one frame from stage to stage."""

    name: str
    description: str
    torch_device: str  # where tensors must live for the kernels to reach them
    largest_array = 2**63  # the bytes that one argument of an element kernel may have
    run_blocks = 2**31  # the blocks of splats that always fit in one such argument

    def __init__(self) -> None:
        # Held for a whole frame: Blender draws the viewport and renders on different threads.
        self.lock = threading.RLock()
        self.reason = ""  # why `auto` chose it
        self.notes: list[str] = []  # what the user should know of how it was chosen

    @abstractmethod
    def allocate(self, nbytes: int) -> Buffer: ...

    @abstractmethod
    def run(self, job: Job, stages: tuple[Stage, ...]) -> None:
        """Queue the stages. The job may be changed as soon as this returns."""

    def has_failed(self) -> bool:
        """Whether it has raised a DeviceFailure, after which nothing that it holds can be trusted."""
        return False

    def free_bytes(self) -> int | None:
        """Returns the device's free memory, or None if it uses the main memory or cannot tell."""
        return None

    def upload(self, values: NDArray[np.generic]) -> Buffer:
        buffer = self.allocate(values.nbytes)
        buffer.write(values)
        return buffer

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        sides, kind = tuple(map(int, shape if isinstance(shape, tuple) else (shape,))), np.dtype(dtype)
        return Array(self.allocate(math.prod(sides) * kind.itemsize), sides, kind)

    def array(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
        """A copy of the values in this back end's memory."""
        values = np.asarray(values, dtype)
        array = self.zeros(values.shape, values.dtype)
        array.write(values)
        return array

    def runs(self, blocks: Array) -> list[tuple[int, Array]]:
        """Splits blocks of splats into parts that each fit one kernel argument.

        Each comes with its first splat's index.
        """
        length = self.run_blocks if blocks.nbytes > self.largest_array else max(len(blocks), 1)
        return [(at * BLOCK_SPLATS, blocks[at : at + length]) for at in range(0, len(blocks), length)]

    def launch(self, kernel: ElementKernel, shape: int | tuple[int, ...]) -> None:
        """Queue the kernel for each element of a shape of up to three axes, of which the last is x."""
        grid = Grid.of(shape)
        if grid.size:
            with self.lock:
                self._launch(kernel, grid)

    @abstractmethod
    def _launch(self, kernel: ElementKernel, grid: Grid) -> None: ...
