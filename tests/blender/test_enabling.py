"""Enabling loads little, and disabling leaves nothing."""

import inspect
import json
import os
import subprocess
import sys

import pytest

from blender_gs.core.deferred import Deferred
from blender_gs.formats.ply import write_ply
from kernel_build.paths import ROOT
from tests.synthetic import random_splats


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder, scratch = tmp_path_factory.mktemp("enabling"), tmp_path_factory.mktemp("scratch")
    write_ply(folder / "splats.ply", random_splats(100))
    command = [
        sys.executable,
        "-m",
        "tests.blender.enabling_script",
        folder / "a.blend",
        folder / "splats.ply",
    ]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith('{"')))


def test_a_file_without_splats_loads_neither_numpy_nor_the_rasterizer(found):
    assert "blender_gs.panels.training" in found["imported"]
    heavy = (
        "numpy",
        "PIL",
        "gpu",
        *(f"blender_gs.{name}" for name in ("raster", "kernels", "capture", "cli")),
    )
    assert not [name for name in found["imported"] if name.startswith(heavy)]


def test_disabling_takes_back_all_that_enabling_and_working_added(found):
    unchanged = {name for name, value in found["enabled"].items() if value == found["before"][name]}
    assert unchanged == {"timers", "threads", "temporary files"}
    assert found["after"] == found["before"]
    assert found["back ends"] == 0  # each has threads
    assert not found["imported to disable"]


def test_what_is_deferred_exists_and_can_be_stood_in_for(addon):
    modules = [module for name, module in sys.modules.items() if name.startswith("blender_gs.")]
    deferred = {
        f"{module.__name__}.{name}": value._load()
        for module in modules
        for name, value in vars(module).items()
        if type(value) is Deferred
    }
    assert len(deferred) > 100
    for name, value in deferred.items():
        is_annotation = type(value).__module__ in {"typing", "types"}
        assert inspect.ismodule(value) or callable(value) or is_annotation, f"{name} is a constant"
        assert not (inspect.isclass(value) and issubclass(value, BaseException)), f"{name} cannot be caught"
