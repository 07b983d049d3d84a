"""Runs a script in a real Blender window, which is the one that BLENDER_GS_WINDOW names.

    python -m tests.window.launch SCRIPT FOLDER [--size 800 600] [--gpu vulkan]

The script defines a generator `main()`, and acts through hands.py. It runs in FOLDER, where its screenshots
and blender.log go, with the checkout's add-on on. A window is at least 640x480.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import build_addon
from kernel_build.build import host_platform
from kernel_build.paths import PACKAGE

BLENDER = os.environ.get("BLENDER_GS_WINDOW")
needs_window = pytest.mark.skipif(not BLENDER, reason="set BLENDER_GS_WINDOW to a Blender with a window")


@cache
def python_version():
    query = "import sys; print('Python %d.%d' % sys.version_info[:2])"
    answer = subprocess.check_output([BLENDER, "--factory-startup", "-b", "--python-expr", query], text=True)
    return re.search(r"^Python (\S+)$", answer, re.MULTILINE)[1]


def run_in_window(script, folder, job=None, *, size=(800, 600), gpu="opengl", seconds=240, checkout=True):
    """Gives what the script put in `hands.seen`. `hands.job` holds `job`."""
    folder = Path(folder).resolve()
    # Everything is copied, since a Blender in a container may see only the folder that it starts in.
    modules = folder / "profile/scripts/modules"
    modules.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("hands.py"), modules)
    shutil.copy(script, modules / "window_script.py")
    if checkout:
        _install_checkout(modules)
    (folder / "job.json").write_text(json.dumps(job or {}))
    (folder / "seen.json").unlink(missing_ok=True)
    variables = {name: value for name, value in os.environ.items() if name != "BLENDER_GS_PYTHON"}
    variables |= {"BLENDER_USER_RESOURCES": str(folder / "profile"), "BLENDER_TIMEOUT": str(seconds)}
    # Two versions of Mesa that share a cache crash each other, and the bpy module may use another.
    variables["MESA_SHADER_CACHE_DIR"] = str(Path(tempfile.gettempdir(), "blender_gs_window_shaders"))
    options = ["--factory-startup", "-noaudio", "--enable-event-simulate", "--gpu-backend", gpu]
    start = f"import sys; sys.path.append({str(modules)!r}); import hands; hands.perform({checkout})"
    options += ["-p", "0", "0", *map(str, size), "--python-expr", start]
    with (folder / "blender.log").open("w") as log:
        subprocess.run([BLENDER, *options], cwd=folder, env=variables, stdout=log, stderr=log)
    log = (folder / "blender.log").read_text()
    assert "Traceback" not in log, log
    assert (folder / "seen.json").exists(), log
    return json.loads((folder / "seen.json").read_text())


def pixels(path):
    """A screenshot as RGB values from 0 to 1, top row first."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB")) / 255


def _install_checkout(modules):
    addon = modules.with_name("addons") / PACKAGE.name
    shutil.rmtree(addon, ignore_errors=True)
    shutil.copytree(PACKAGE, addon)
    for wheel in build_addon.fetch_wheels(host_platform(), python_version()):
        if not list(modules.glob("-".join(wheel.name.split("-")[:2]) + ".dist-info")):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(modules)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, nargs=2, default=(800, 600))
    parser.add_argument("--gpu", choices=("opengl", "vulkan"), default="opengl")
    parser.add_argument("--seconds", type=int, default=240, help="after which Blender is ended")
    given = parser.parse_args()
    print(run_in_window(given.script, given.folder, size=given.size, gpu=given.gpu, seconds=given.seconds))
