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
from kernel_build.elements import families
from kernel_build.headers import write_headers
from kernel_build.paths import BUILD, INCLUDE_FOLDERS
from kernel_build.rule import Rule

HERE = Path(__file__).parent
DEVICE_MARK = 1 << 62


def build_library(defines=None, sanitize=False, family=None):
    """The rasterizer, or the family of element kernels with that name."""
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-fcf-protection=none"]
    flags += ["-D__CUDA_ARCH__=860", "-mf16c", "-Wl,-Bsymbolic", "-fno-gnu-unique"]
    flags += [f"-D{name}={value}" for name, value in (defines or {}).items()]
    if sanitize:
        # The sanitizer cannot follow a bare stack switch, so it checks global and shared memory only.
        flags += ["-fsanitize=address", "--param=asan-stack=0", "-g1"]
    name = f"shim-{family or 'rasterizer'}-" + hashlib.sha256(" ".join(flags).encode()).hexdigest()[:12]
    write_headers()
    if family:
        sources = cuda.element_sources(next(each for each in families() if each.name == family))
    else:
        sources = cuda.sources()
    library, fibers = BUILD / f"{name}.so", BUILD / f"fibers{'-sanitized' * sanitize}.o"
    includes = [f"-I{folder}" for folder in (HERE, cuda.SOURCE.parent, *INCLUDE_FOLDERS)]
    own = [HERE / "fibers.cpp", HERE / "cuda_fp16.h"]
    fiber_flags = [flag for flag in flags if not flag.startswith("-D")]
    command = ["g++", *flags, *includes, fibers, "-x", "c++", sources[0], "-o", library]
    rules = [Rule(fibers, own, ["g++", *fiber_flags, "-c", own[0], "-o", fibers])]
    run_rules([*rules, Rule(library, [*sources, fibers], command)], name)
    return library


class ShimBuffer(HostBuffer):
    """As out of the host's reach as a card's memory: its address is marked, and what is read is a copy.

    It is unpadded, so that the sanitizer sees the first byte past its end. malloc aligns it for a uint4.
    """

    def __init__(self, nbytes):
        self.nbytes = nbytes
        self._bytes = np.zeros(nbytes, np.uint8)
        self._address = self._bytes.ctypes.data | DEVICE_MARK

    def fetch(self, offset, nbytes):
        return super().fetch(offset, nbytes).copy()


class ShimModule:
    def __init__(self, library, reaches_host):
        # A copy has constants of its own, as each loaded CUDA module has.
        with tempfile.TemporaryDirectory() as folder:
            self._library = ctypes.CDLL(shutil.copy(library, folder))
        self._library.launch.restype = ctypes.c_bool
        self._reaches_host = reaches_host

    def read_constant(self, name, value):
        ctypes.pointer(value)[0] = type(value).in_dll(self._library, name)

    def write_constant(self, name, value):
        value = type(value).from_buffer_copy(value)
        self._unmark(value, name)
        ctypes.pointer(type(value).in_dll(self._library, name))[0] = value

    def _unmark(self, structure, path):
        for name, kind in structure._fields_:
            member = getattr(structure, name)
            if isinstance(member, ctypes.Structure):
                self._unmark(member, f"{path}.{name}")
            elif issubclass(kind, ctypes.c_uint64) and member.value:
                if not (member.value & DEVICE_MARK or self._reaches_host):
                    raise ValueError(f"{path}.{name} is host memory, which a card cannot reach")
                member.value &= ~DEVICE_MARK

    def record(self, launches):
        def replay():
            for kernel, blocks, threads in launches:
                if not self._library.launch(self._library[kernel], blocks, threads):
                    raise RuntimeError(
                        f"{kernel}: a malformed launch, or a barrier that not all threads reach"
                    )

        return replay


class ShimDriver:
    description = "CUDA source on the CPU shim"
    torch_device = "cpu"

    def __init__(self, defines=None, sanitize=False, reaches_host=False):
        self._sanitize, self._reaches_host = sanitize, reaches_host
        self.rasterizer = ShimModule(build_library(defines, sanitize), reaches_host)

    def free_bytes(self):
        return None

    def has_failed(self):
        return False

    def allocate(self, nbytes):
        return ShimBuffer(nbytes)

    def load_elements(self, family):
        return ShimModule(build_library(None, self._sanitize, family), self._reaches_host)


def shim_backend(defines=None, sanitize=False, reaches_host=False):
    """`defines` overrides tuning.cuh. `sanitize` needs a process that has preloaded libasan.

    `reaches_host` lets torch's CPU tensors stand in for CUDA ones.
    """
    return CudaBackend(ShimDriver(defines, sanitize, reaches_host))
