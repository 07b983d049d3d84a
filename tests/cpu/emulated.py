"""Back ends for instruction sets that this machine may lack. They run the kernels in another process."""

import mmap
import os
import shutil
import struct
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

from blender_gs.kernels.backend import Backend, HostBuffer
from kernel_build import cpu
from kernel_build.build import host_platform, run_rules
from kernel_build.headers import write_headers
from kernel_build.paths import BUILD
from kernel_build.rule import Rule

RUNNER = Path(__file__).with_name("runner.cpp")
# The runners link glibc, since Zig takes two minutes to build a static C library. Debian keeps Arm's here.
ARM_ROOT = Path("/usr/aarch64-linux-gnu")
ARM, X86 = "aarch64-linux-gnu.2.28", "x86_64-linux-gnu.2.28"
ARENA_BYTES = 2**33  # only what is written takes memory


class SharedBuffer(HostBuffer):
    """Its address is the one that the other process sees."""

    def __init__(self, values, address):
        self.nbytes, self._bytes, self._address = values.nbytes, values, address


class RemoteBackend(Backend):
    name = "cpu"
    torch_device = "cpu"  # but only its own buffers reach the kernels, not tensors

    def __init__(self, description, command):
        super().__init__()
        self.description = description
        file = os.memfd_create("arena")
        os.ftruncate(file, ARENA_BYTES)
        self._arena, self._used = np.frombuffer(mmap.mmap(file, ARENA_BYTES), np.uint8), 0
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._process = subprocess.Popen([*command, str(file)], pass_fds=[file], **pipes)
        weakref.finalize(self, self._process.communicate)
        os.close(file)
        (self._base,) = struct.unpack("Q", self._process.stdout.read(8))

    def allocate(self, nbytes):
        start = self._used
        self._used += nbytes + -nbytes % 64
        assert self._used <= ARENA_BYTES
        return SharedBuffer(self._arena[start : start + nbytes], self._base + start)

    def run(self, job, stages):
        for stage in stages:
            self._process.stdin.write(bytes(job) + struct.pack("Q", stage))
            assert self._process.stdout.read(1) == b"\1", f"{stage.name} failed"

    def _launch(self, kernel, grid):
        pytest.skip("The runner holds the rasterizer alone")


def build_runner(name, target, processor, *flags):
    if sys.platform != "linux":
        pytest.skip("The runner needs Linux")
    program = BUILD / f"runner-{name}"
    write_headers()
    command = [*cpu.compiler(target, processor), *flags, RUNNER, "-o", program]
    run_rules([Rule(program, [RUNNER, *cpu.sources()], command)], program.name)
    return program


def neon_backend():
    emulator = shutil.which("qemu-aarch64")
    if not emulator or not ARM_ROOT.is_dir():
        pytest.skip("Debian's qemu-user and libc6-arm64-cross are not installed")
    return RemoteBackend("NEON, emulated", [emulator, "-L", ARM_ROOT, build_runner("neon", ARM, "generic")])


def sixteen_lane_backend():
    """AVX-512's source, in instructions that any machine has. Undefined behaviour stops it."""
    target = ARM if host_platform().endswith("arm64") else X86
    checks = ("-fsanitize=undefined", "-fsanitize-trap=undefined")
    return RemoteBackend("16 lanes", [build_runner("wide", target, "baseline", "-DLANES=16", "-O0", *checks)])
