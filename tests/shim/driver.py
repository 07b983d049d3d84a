"""The CUDA back end with no GPU: its unmodified source, compiled by g++ and run as fibers."""

import ctypes
import hashlib
import shutil
import tempfile
from pathlib import Path

import numpy as np

from blender_gs.cuda.backend import CudaBackend
from blender_gs.kernels.backend import HostBuffer
from kernel_build import cuda
from kernel_build.build import run_rules
from kernel_build.headers import write_headers
from kernel_build.paths import BUILD, INCLUDE_FOLDERS
from kernel_build.rule import Rule

HERE = Path(__file__).parent


def build_library(defines=None, sanitize=False):
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-fcf-protection=none"]
    flags += ["-D__CUDA_ARCH__=860", "-mf16c", "-Wl,-Bsymbolic", "-fno-gnu-unique"]
    flags += [f"-D{name}={value}" for name, value in (defines or {}).items()]
    if sanitize:
        # The sanitizer cannot follow a bare stack switch, so it checks global and shared memory only.
        flags += ["-fsanitize=address", "--param=asan-stack=0", "-g1"]
    name = "shim-" + hashlib.sha256(" ".join(flags).encode()).hexdigest()[:12]
    library, fibers = BUILD / f"{name}.so", HERE / "fibers.cpp"
    includes = [f"-I{folder}" for folder in (HERE, *INCLUDE_FOLDERS)]
    write_headers()
    command = ["g++", *flags, *includes, "-x", "c++", cuda.SOURCE, fibers, "-o", library]
    run_rules([Rule(library, [*cuda.sources(), fibers, HERE / "cuda_fp16.h"], command)], name)
    return library


class ExactBuffer(HostBuffer):
    """Unpadded, so that the sanitizer sees the first byte past its end. malloc aligns it for a uint4."""

    def __init__(self, nbytes):
        self.nbytes = nbytes
        self._bytes = np.zeros(nbytes, np.uint8)
        self._address = self._bytes.ctypes.data


class ShimDriver:
    description = "CUDA source on the CPU shim"
    torch_device = "cpu"

    def has_failed(self):
        return False

    def __init__(self, library):
        # A copy has constants of its own, as each loaded CUDA module has.
        with tempfile.TemporaryDirectory() as folder:
            self._library = ctypes.CDLL(shutil.copy(library, folder))
        self._library.launch.restype = ctypes.c_bool

    def allocate(self, nbytes):
        return ExactBuffer(nbytes)

    def read_constant(self, name, value):
        ctypes.pointer(value)[0] = type(value).in_dll(self._library, name)

    def write_constant(self, name, value):
        ctypes.pointer(type(value).in_dll(self._library, name))[0] = value

    def record(self, launches):
        def replay():
            for kernel, blocks, threads in launches:
                if not self._library.launch(self._library[kernel], blocks, threads):
                    raise RuntimeError(
                        f"{kernel}: a malformed launch, or a barrier that not all threads reach"
                    )

        return replay


def shim_backend(defines=None, sanitize=False):
    """`defines` overrides tuning.cuh. `sanitize` needs a process that has preloaded libasan."""
    return CudaBackend(ShimDriver(build_library(defines, sanitize)))
