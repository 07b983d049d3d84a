"""Enabling loads little, and disabling leaves nothing."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

from blender_gs.core.deferred import Deferred
from kernel_build.paths import ROOT


def test_a_file_without_splats_loads_neither_numpy_nor_the_rasterizer(tmp_path):
    script = Path(__file__).with_name("enabling_script.py")
    start = (
        f"import runpy, sys; sys.argv[1:] = [{str(tmp_path / 'a.blend')!r}]; runpy.run_path({str(script)!r})"
    )
    done = subprocess.run([sys.executable, "-c", start], cwd=ROOT, capture_output=True, text=True, check=True)
    assert "Traceback" not in done.stderr, done.stderr
    imported = json.loads(next(line for line in done.stdout.splitlines() if line.startswith('["')))
    assert "blender_gs.panels.training" in imported
    heavy = (
        "numpy",
        "PIL",
        "gpu",
        *(f"blender_gs.{name}" for name in ("raster", "kernels", "capture", "cli")),
    )
    assert not [name for name in imported if name.startswith(heavy)]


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
