"""Enabling loads little, and disabling leaves nothing."""

import json
import os
import subprocess
import sys

import pytest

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


def test_enabling_loads_no_driver_and_no_large_library(found):
    assert "blender_gs.panels.training" in found["imported"]
    slow_to_load = {"cuda", "av", "pycolmap", "scipy", "PIL", "filelock", "psutil"}
    assert not [name for name in found["imported"] if name.split(".")[0] in slow_to_load]


def test_disabling_takes_back_all_that_enabling_and_working_added(found):
    unchanged = {name for name, value in found["enabled"].items() if value == found["before"][name]}
    assert unchanged == {"timers", "threads", "temporary files"}
    assert found["after"] == found["before"]
    assert found["back ends"] == 0  # each has threads
    assert not found["imported to disable"]
