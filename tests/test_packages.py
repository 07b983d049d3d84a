"""The library and its command, installed away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.raster.measures import psnr

ROOT = Path(__file__).parents[1]
WITH_GIT = pytest.mark.skipif(
    not os.environ.get("BLENDER_GS_GIT_INSTALL"),
    reason="set BLENDER_GS_GIT_INSTALL: it builds every kernel anew",
)


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True)


def wheel(folder):
    pip("wheel", ROOT, "--no-build-isolation", "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=WITH_GIT)])
def test_it_trains_and_renders(source, rendered_capture, tmp_path):
    target, run = tmp_path / "мои пакеты", tmp_path / "学習 1"
    pip("install", source(tmp_path), "--target", target)

    def call(*command):
        variables = os.environ | {"PYTHONPATH": str(target)}
        return subprocess.check_output(command, cwd=tmp_path, env=variables, encoding="utf-8")

    assert str(target) in call(sys.executable, "-c", "import blender_gs; print(blender_gs.__file__)")
    assert list(target.glob("blender_gs/cuda/lib/*.ptx")) or sys.platform == "darwin"
    program = next(target.glob("bin/blender-gs*"))
    call(program, "train", rendered_capture, "-o", run, "--preset=paper", "--steps=900")
    assert json.loads((run / "metrics.json").read_text())["steps"] == 900
    (ply,) = run.glob("point_cloud/*/point_cloud.ply")
    call(program, "render", ply, "--cameras", run / "cameras.json", "-o", "frames")
    frame, photo = (
        np.asarray(Image.open(folder / "photo_03.png").convert("RGB")) / 255
        for folder in (tmp_path / "frames", rendered_capture / "images")
    )
    assert psnr(frame, photo) > 22
