"""Building, choosing and loading the kernels, and what happens when memory runs out."""

import platform
import shutil
import subprocess
import sys

import pytest

from blender_gs.core.errors import UserError
from blender_gs.cpu import library
from blender_gs.cpu.backend import CpuBackend
from kernel_build import cpu
from kernel_build.build import PLATFORMS, run_rules
from kernel_build.headers import write_headers
from kernel_build.paths import ROOT


def run_python(code, *launcher):
    done = subprocess.run([*launcher, sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("target", PLATFORMS)
def test_the_source_compiles_for_each_platform(target):
    """Only its widest variant, and without linking: Zig takes minutes to build Windows' C runtime."""
    *_, compiling = (rule for rule in cpu.rules(target) if rule.output.name == "rasterizer.o")
    write_headers()
    run_rules([compiling], f"test-{target}")
    assert b"run_stage" in compiling.output.read_bytes()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user on x86-64"
)
@pytest.mark.parametrize(
    ("processor", "expected"),
    [("Nehalem", "sse4"), ("IvyBridge", "sse4"), ("Haswell,-xsave", "sse4"), ("Haswell", "avx2 sse4")],
)
def test_older_processors_get_what_they_can_run(processor, expected):
    code = "from blender_gs.cpu.library import instruction_sets; print(*instruction_sets())"
    assert run_python(code, "qemu-x86_64", "-cpu", processor) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"instruction_set": "mmx"}, "cannot run 'mmx'"),
        ({"threads": 0}, "0 threads"),
        ({"threads": 10**6}, "1 to"),
    ],
)
def test_impossible_choices_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        CpuBackend(**options)


def test_a_missing_library_says_how_to_get_it():
    with pytest.raises(UserError, match="kernel_build"):
        library.load_library("absent")


OUT_OF_MEMORY = """
import os, resource
import numpy as np
from blender_gs.core.errors import UserError
from blender_gs.cpu.backend import CpuBackend
from tests.raster.cases import case, scattered
from tests.raster.device import render

backend = CpuBackend(threads=2)
before = render(backend, *case("degree_3"))
too_many_pairs = scattered(2048, 1024, 100_000, pixels=(3000, 4000), logits=(0, 1), degree=0)
too_many_pixels = scattered(20_000, 20_000, 1)
size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (size + 400 * 2**20, resource.RLIM_INFINITY))
for scene in too_many_pairs, too_many_pixels:
    try:
        render(backend, *scene)
    except UserError as error:
        print(error)
assert np.array_equal(render(backend, *case("degree_3")), before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits its address space")
def test_running_out_of_memory_is_an_error_that_the_back_end_survives():
    assert run_python(OUT_OF_MEMORY).count("not enough memory") == 2
