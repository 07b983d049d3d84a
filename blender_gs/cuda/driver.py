"""Every call to NVIDIA's driver.

All work goes to the default stream of a card's primary context. torch uses the same, so its
operations and ours keep their order.
"""

import ctypes
import shutil
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cuda.bindings import driver as cu
from numpy.typing import NDArray

from ..core.errors import DeviceFailure, OutOfMemory, UserError
from ..kernels.backend import Buffer
from .backend import Module, has_nvidia_driver
from .launches import Launch

_IMAGES = Path(__file__).parent / "lib"
_OLDEST_CARD = (7, 5)
_OLDEST_DRIVER = 13000
_NO_DRIVER = "No NVIDIA driver was found. CUDA needs an NVIDIA card and driver 580."
_OLD_DRIVER = "The NVIDIA driver is too old. Install version 580 or later."
_STREAM = cu.CUstream(0)


def _call(function: Any, *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise OutOfMemory("The GPU has run out of memory. Close other programs that use it, or use the CPU.")
    if status != cu.CUresult.CUDA_SUCCESS:
        raise DeviceFailure(f"The GPU failed with {status.name} in {function.__name__}.")
    return results[0] if results else None


class _Context:
    def __init__(self, device: Any) -> None:
        self._handle = _call(cu.cuDevicePrimaryCtxRetain, device)
        self.has_failed = False

    def call(self, function: Any, *arguments: object) -> Any:
        # Pushed and popped, because any thread may call, and Cycles has contexts of its own.
        try:
            _call(cu.cuCtxPushCurrent, self._handle)
            try:
                return _call(function, *arguments)
            finally:
                cu.cuCtxPopCurrent()
        except DeviceFailure:
            self.has_failed = True
            raise

    def release_with(self, owner: object, release: Any, handle: object) -> None:
        """Release the handle once `owner` is gone and queued work no longer uses it."""

        def finish() -> None:
            # Errors are left for the next call to report: nobody can catch one here.
            cu.cuCtxPushCurrent(self._handle)
            cu.cuStreamSynchronize(_STREAM)
            release(handle)
            cu.cuCtxPopCurrent()

        weakref.finalize(owner, finish).atexit = False


class _DeviceBuffer(Buffer):
    def __init__(self, context: _Context, nbytes: int) -> None:
        self.nbytes = nbytes
        self._context = context
        self._address = int(context.call(cu.cuMemAlloc, max(nbytes, 1)))
        context.release_with(self, cu.cuMemFree, self._address)
        self.clear(0, nbytes)
        self._staging = np.empty(0, np.uint8)

    def data_ptr(self) -> int:
        return self._address

    def write(self, values: NDArray[np.generic], offset: int = 0) -> None:
        values = np.ascontiguousarray(values)
        if values.nbytes:
            self._context.call(cu.cuMemcpyHtoD, self._address + offset, values.ctypes.data, values.nbytes)

    def clear(self, offset: int, nbytes: int) -> None:
        self._context.call(cu.cuMemsetD8Async, self._address + offset, 0, nbytes, _STREAM)

    def fetch(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        copy = np.empty(nbytes, np.uint8)
        if nbytes:
            self._context.call(cu.cuMemcpyDtoH, copy.ctypes.data, self._address + offset, nbytes)
        return copy

    def read(self, nbytes: int) -> NDArray[np.uint8]:
        if self._staging.nbytes < nbytes:
            # Page-locked memory takes a frame several times faster. It lives as long as any view of it.
            address = int(self._context.call(cu.cuMemAllocHost, nbytes))
            memory = (ctypes.c_uint8 * nbytes).from_address(address)
            self._context.release_with(memory, cu.cuMemFreeHost, address)
            self._staging = np.frombuffer(memory, np.uint8)
        if nbytes:
            self._context.call(cu.cuMemcpyDtoH, self._staging.ctypes.data, self._address, nbytes)
        return self._staging[:nbytes]


class NvidiaDriver:
    def __init__(self, image: bytes | None = None, number: int = 0) -> None:
        """`image` is another build of the kernels to load, as a cubin or PTX."""
        _start_driver()
        device = _call(cu.cuDeviceGet, number)
        attribute = cu.CUdevice_attribute
        capability = (
            _call(cu.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
            _call(cu.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
        )
        self.description = _card_name(device)
        if capability < _OLDEST_CARD:
            raise UserError(
                f"{self.description} is too old for CUDA here: it takes a GTX 16, RTX 20 or later."
            )
        self.torch_device = f"cuda:{number}" if number else "cuda"
        self._context = _Context(device)
        self._image_path = image_path(*capability)
        self.rasterizer: Module = _Module(self._context, image or self._image_path.read_bytes())

    def has_failed(self) -> bool:
        return self._context.has_failed

    def free_bytes(self) -> int:
        return int(self._context.call(cu.cuMemGetInfo))  # its first result; the second is the total

    def allocate(self, nbytes: int) -> Buffer:
        return _DeviceBuffer(self._context, nbytes)

    def load_elements(self, family: str) -> Module:
        return _Module(self._context, (_IMAGES / family / self._image_path.name).read_bytes())


class _Module:
    def __init__(self, context: _Context, image: bytes) -> None:
        self._context = context
        self._module = context.call(cu.cuModuleLoadData, image)
        context.release_with(self, cu.cuModuleUnload, self._module)
        self._constants: dict[str, int] = {}

    def read_constant(self, name: str, value: ctypes.Structure) -> None:
        self._context.call(
            cu.cuMemcpyDtoH, ctypes.addressof(value), self._constant(name), ctypes.sizeof(value)
        )

    def write_constant(self, name: str, value: ctypes.Structure) -> None:
        # From pageable memory, the driver has taken its own copy by the time this returns.
        source, size = ctypes.addressof(value), ctypes.sizeof(value)
        self._context.call(cu.cuMemcpyHtoDAsync, self._constant(name), source, size, _STREAM)

    def record(self, launches: Sequence[Launch]) -> Callable[[], None]:
        """The launches as a CUDA graph, and the function that replays it."""
        context = self._context
        graph = context.call(cu.cuGraphCreate, 0)
        previous: list[Any] = []
        for launch in launches:
            node = cu.CUDA_KERNEL_NODE_PARAMS()
            node.func = context.call(cu.cuModuleGetFunction, self._module, launch.kernel.encode())
            node.gridDimX, node.gridDimY, node.gridDimZ = launch.blocks, 1, 1
            node.blockDimX, node.blockDimY, node.blockDimZ = launch.threads, 1, 1
            previous = [context.call(cu.cuGraphAddKernelNode, graph, previous, len(previous), node)]
        executable = context.call(cu.cuGraphInstantiate, graph, 0)
        context.call(cu.cuGraphDestroy, graph)

        def replay() -> None:
            context.call(cu.cuGraphLaunch, executable, _STREAM)

        context.release_with(replay, cu.cuGraphExecDestroy, executable)
        return replay

    def _constant(self, name: str) -> int:
        if name not in self._constants:
            self._constants[name] = int(self._context.call(cu.cuModuleGetGlobal, self._module, name.encode()))
        return self._constants[name]


def image_path(major: int, minor: int) -> Path:
    """A cubin runs on later cards of its major version only; the driver compiles the PTX for any other."""
    cubins = (_IMAGES / f"sm_{major}{older}.cubin" for older in range(minor, -1, -1))
    for path in (*cubins, *_IMAGES.glob("*.ptx")):
        if path.exists():
            return path
    raise UserError("The CUDA kernels have not been built. Run: python -m kernel_build")


def cards_and_driver() -> tuple[list[str], str]:
    """Returns the GPUs' names, and a description that tells this driver's version from any other."""
    _start_driver()
    names = [_card_name(_call(cu.cuDeviceGet, number)) for number in range(_call(cu.cuDeviceGetCount))]
    version = _call(cu.cuDriverGetVersion)
    driver = f"CUDA {version // 1000}.{version % 1000 // 10}"
    # Many drivers share a version of CUDA, but each brings its own nvidia-smi.
    if program := shutil.which("nvidia-smi"):
        driver += time.strftime(" of %Y-%m-%d", time.gmtime(Path(program).stat().st_mtime))
    return names, driver


def _card_name(device: Any) -> str:
    return str(_call(cu.cuDeviceGetName, 256, device).partition(b"\0")[0].decode())


def _start_driver() -> None:
    try:
        (status,) = cu.cuInit(0)
    except (RuntimeError, OSError) as error:  # the bindings cannot load a driver from before CUDA 12 either
        raise UserError(_OLD_DRIVER if has_nvidia_driver() else _NO_DRIVER) from error
    if status == cu.CUresult.CUDA_ERROR_NO_DEVICE:
        raise UserError("No NVIDIA card was found.")
    _call(cu.cuInit, 0)
    if _call(cu.cuDriverGetVersion) < _OLDEST_DRIVER:
        raise UserError(_OLD_DRIVER)
