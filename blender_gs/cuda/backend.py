"""Runs the rasterizer's stages as CUDA graphs, which are recorded once and then replayed."""

import ctypes
import shutil
from collections.abc import Callable, Sequence
from functools import cache
from typing import Protocol

from ..kernels.backend import Backend, Buffer
from ..kernels.element import ElementKernel
from ..kernels.grid import Grid
from ..kernels.job import Job, Stage
from ..kernels.pool import BufferPool
from .launches import Launch, Sizes, element_launch, scratch_bytes, stage_launches
from .scratch import Scratch, Shapes

_RECORDINGS_KEPT = 64  # a capture's photos may have many sizes


def has_nvidia_driver() -> bool:
    return bool(shutil.which("nvidia-smi"))  # it comes with the driver, of any age


class Module(Protocol):
    """Kernels that were compiled together, and their constant memory."""

    def read_constant(self, name: str, value: ctypes.Structure) -> None: ...
    def write_constant(self, name: str, value: ctypes.Structure) -> None: ...
    def record(self, launches: Sequence[Launch]) -> Callable[[], None]: ...


class Driver(Protocol):
    """Access to one GPU. The tests have a second implementation, which runs the kernels on the CPU."""

    description: str
    torch_device: str
    rasterizer: Module

    def has_failed(self) -> bool: ...
    def free_bytes(self) -> int | None: ...
    def allocate(self, nbytes: int) -> Buffer: ...
    def load_elements(self, family: str) -> Module: ...


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.description, self.torch_device = driver.description, driver.torch_device
        self._driver = driver
        self._shapes = Shapes()
        driver.rasterizer.read_constant("shapes", self._shapes)
        self._scratch: dict[str, Buffer] = {}
        self._recordings: dict[tuple[Sizes, tuple[Stage, ...]], Callable[[], None]] = {}
        self._pool = BufferPool(driver.allocate)
        self._families: dict[str, Module] = {}
        self._element_recordings: dict[Launch, Callable[[], None]] = {}

    def has_failed(self) -> bool:
        return self._driver.has_failed()

    def free_bytes(self) -> int | None:
        return self._driver.free_bytes()

    def allocate(self, nbytes: int) -> Buffer:
        return self._pool.allocate(nbytes)

    def run(self, job: Job, stages: tuple[Stage, ...]) -> None:
        sizes = Sizes.of(job)
        replay = self._recordings.get((sizes, stages)) or self._prepare(sizes, stages)
        self._driver.rasterizer.write_constant("job", job)
        replay()

    def _launch(self, kernel: ElementKernel, grid: Grid) -> None:
        declared = kernel.signature
        if declared.family not in self._families:
            self._families[declared.family] = self._driver.load_elements(declared.family)
        module, launch = self._families[declared.family], element_launch(declared.function, grid.size)
        if launch not in self._element_recordings:
            self._element_recordings[launch] = module.record([launch])
        module.write_constant(
            f"{declared.function}_call", _call_type(declared.structure)(kernel.packed(), grid)
        )
        self._element_recordings[launch]()

    def _prepare(self, sizes: Sizes, stages: tuple[Stage, ...]) -> Callable[[], None]:
        self._reserve(sizes)
        if len(self._recordings) == _RECORDINGS_KEPT:
            del self._recordings[next(iter(self._recordings))]
        launches = [launch for stage in stages for launch in stage_launches(self._shapes, sizes, stage)]
        replay = self._recordings[sizes, stages] = self._driver.rasterizer.record(launches)
        return replay

    def _reserve(self, sizes: Sizes) -> None:
        lacking = {
            name: nbytes
            for name, nbytes in scratch_bytes(self._shapes, sizes).items()
            if name not in self._scratch or self._scratch[name].nbytes < nbytes
        }
        if not lacking:
            return
        self._recordings.clear()  # replaying one would skip this check
        # Meanwhile only this function holds the buffers, so that all are freed if the GPU runs out of memory.
        scratch, self._scratch = self._scratch, {}
        for name, nbytes in lacking.items():
            grows = scratch.pop(name, None) is not None  # freed first, to keep the peak low
            # What has grown once will again: training adds splats a few percent at a time.
            scratch[name] = self._pool.allocate_unpooled(nbytes + nbytes // 8 if grows else nbytes)
        addresses = {name: buffer.data_ptr() for name, buffer in scratch.items()}
        self._driver.rasterizer.write_constant("scratch", Scratch(**addresses))
        self._scratch = scratch


@cache
def _call_type(arguments: type[ctypes.Structure]) -> type[ctypes.Structure]:
    """Returns the ctypes twin of `Call` in element.cuh: a kernel's arguments followed by its grid."""
    return type("Call", (ctypes.Structure,), {"_fields_": (("arguments", arguments), ("grid", Grid))})
