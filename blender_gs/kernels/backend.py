"""What the pipeline needs of a back end: memory, and a way to run stages."""

import threading
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .job import Job, Stage


class Memory(Protocol):
    """Contiguous memory on the back end's device: a torch tensor or a Buffer."""

    def data_ptr(self) -> int: ...


class Buffer(ABC):
    """Device memory, zero at first and freed with this object."""

    nbytes: int

    @abstractmethod
    def data_ptr(self) -> int: ...

    @abstractmethod
    def write(self, values: NDArray[np.generic]) -> None:
        """Copy `values` to the start of the buffer."""

    @abstractmethod
    def read(self, nbytes: int) -> NDArray[np.uint8]:
        """The first bytes, once all queued work is done. Valid until the buffer is next used."""


class HostBuffer(Buffer):
    _CACHE_LINE = 64

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes
        padded = np.zeros(nbytes + self._CACHE_LINE, np.uint8)
        self._bytes = padded[-padded.ctypes.data % self._CACHE_LINE :][:nbytes]
        self._address: int = self._bytes.ctypes.data

    def data_ptr(self) -> int:
        return self._address

    def write(self, values: NDArray[np.generic]) -> None:
        self._bytes[: values.nbytes] = values.reshape(-1).view(np.uint8)

    def read(self, nbytes: int) -> NDArray[np.uint8]:
        return self._bytes[:nbytes]


class Backend(ABC):
    """Owns the scratch memory that carries one frame from stage to stage."""

    name: str
    description: str
    torch_device: str  # where tensors must live for the kernels to reach them

    def __init__(self) -> None:
        # Held for a whole frame: Blender draws the viewport and renders on different threads.
        self.lock = threading.RLock()
        self.notes: list[str] = []  # what the user should know of how it was chosen

    @abstractmethod
    def allocate(self, nbytes: int) -> Buffer: ...

    @abstractmethod
    def run(self, job: Job, stages: tuple[Stage, ...]) -> None:
        """Queue the stages. The job may be changed as soon as this returns."""

    def has_failed(self) -> bool:
        """Whether it has raised a DeviceFailure, after which nothing that it holds can be trusted."""
        return False

    def upload(self, values: NDArray[np.generic]) -> Buffer:
        buffer = self.allocate(values.nbytes)
        buffer.write(values)
        return buffer
