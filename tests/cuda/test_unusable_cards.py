"""NVIDIA's own bindings, over a mock of the driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mock is a Linux library")

CHOOSE = """
from blender_gs.raster.backends import shared_backend
backend = shared_backend("auto")
"""
REPORT = "print(backend.name, *backend.notes)"


@pytest.fixture
def on_machine(tmp_path):
    def run(script, *, card=86, driver=13000, crashes=0):
        flags = ["-DBEFORE_CUDA_12"] if driver < 12000 else []
        source, library = Path(__file__).with_name("mock_driver.cpp"), tmp_path / "libcuda.so.1"
        subprocess.run(["g++", "-shared", "-fPIC", *flags, source, "-o", library], check=True)
        (tmp_path / "nvidia-smi").touch(0o755)
        settings = {"MOCK_CARD": card, "MOCK_DRIVER": driver, "MOCK_ERROR": 0, "MOCK_CRASHES": crashes}
        settings |= {"LD_LIBRARY_PATH": tmp_path, "PATH": tmp_path, "BLENDER_GS_CACHE": tmp_path}
        settings |= {"VK_ICD_FILENAMES": tmp_path / "none.json"}  # no real card may step in
        variables = os.environ | {name: str(value) for name, value in settings.items()}
        root = Path(__file__).parents[2]
        return subprocess.check_output([sys.executable, "-c", script], env=variables, cwd=root, text=True)

    return run


@pytest.mark.parametrize(
    ("machine", "reason"),
    [
        ({"card": 0}, "No NVIDIA card"),
        ({"card": 61}, "Mock Card is too old"),
        ({"driver": 12080}, "driver is too old"),
        ({"driver": 11040}, "driver is too old"),
        ({"crashes": 1}, "failed its self-test. The graphics driver crashed"),
    ],
)
def test_the_cpu_is_used_and_says_why(on_machine, machine, reason):
    said = on_machine(CHOOSE + REPORT, **machine)
    assert said.startswith("cpu ")
    assert reason in said


def test_after_a_failure_the_cpu_draws_in_place_of_the_card(on_machine):
    fail = """
import contextlib, os
from blender_gs.core.errors import DeviceFailure
assert backend.name == "cuda" and shared_backend("auto") is backend
os.environ["MOCK_ERROR"] = "719"
with contextlib.suppress(DeviceFailure):
    backend.allocate(4)
backend = shared_backend("auto")
"""
    passes = """
from blender_gs.raster.cards import examiner
examiner.examine = lambda card: examiner.Verdict(step_seconds=1.0 if card.kind == "cpu" else 0.001)
"""
    said = on_machine(passes + CHOOSE + fail + REPORT)
    assert said.startswith("cpu ")
    assert "CUDA_ERROR_LAUNCH_FAILED" in said
