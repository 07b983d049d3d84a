"""Runs stages as recorded sequences of CUDA kernels."""

import ctypes
import shutil
from collections.abc import Callable, Sequence
from typing import Protocol

from ..kernels.backend import Backend, Buffer
from ..kernels.job import Job, Stage
from .launches import Launch, Sizes, scratch_bytes, stage_launches
from .scratch import Scratch, Shapes

_RECORDINGS_KEPT = 64  # a capture's photos may have many sizes


def has_nvidia_driver() -> bool:
    return bool(shutil.which("nvidia-smi"))  # it comes with the driver, of any age


class Driver(Protocol):
    """A loaded build of the kernels. The tests have a second kind, which runs them on the CPU."""

    description: str
    torch_device: str

    def has_failed(self) -> bool: ...
    def allocate(self, nbytes: int) -> Buffer: ...
    def read_constant(self, name: str, value: ctypes.Structure) -> None: ...
    def write_constant(self, name: str, value: ctypes.Structure) -> None: ...
    def record(self, launches: Sequence[Launch]) -> Callable[[], None]: ...


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.description, self.torch_device = driver.description, driver.torch_device
        self._driver = driver
        self._shapes = Shapes()
        driver.read_constant("shapes", self._shapes)
        self._scratch: dict[str, Buffer] = {}
        self._recordings: dict[tuple[Sizes, tuple[Stage, ...]], Callable[[], None]] = {}

    def has_failed(self) -> bool:
        return self._driver.has_failed()

    def allocate(self, nbytes: int) -> Buffer:
        return self._driver.allocate(nbytes)

    def run(self, job: Job, stages: tuple[Stage, ...]) -> None:
        sizes = Sizes.of(job)
        replay = self._recordings.get((sizes, stages)) or self._prepare(sizes, stages)
        self._driver.write_constant("job", job)
        replay()

    def _prepare(self, sizes: Sizes, stages: tuple[Stage, ...]) -> Callable[[], None]:
        self._reserve(sizes)
        if len(self._recordings) == _RECORDINGS_KEPT:
            del self._recordings[next(iter(self._recordings))]
        launches = [launch for stage in stages for launch in stage_launches(self._shapes, sizes, stage)]
        replay = self._recordings[sizes, stages] = self._driver.record(launches)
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
        # Held only here meanwhile: should the card be full, all of it is given back.
        scratch, self._scratch = self._scratch, {}
        for name, nbytes in lacking.items():
            grows = scratch.pop(name, None) is not None  # freed first, to keep the peak low
            # What has grown once will again: training adds splats a few percent at a time.
            scratch[name] = self.allocate(nbytes + nbytes // 8 if grows else nbytes)
        addresses = {name: buffer.data_ptr() for name, buffer in scratch.items()}
        self._driver.write_constant("scratch", Scratch(**addresses))
        self._scratch = scratch
