"""The built zip in a clean profile, on a Python with only Blender's packages: import, train and render."""

import itertools
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from PIL import Image

import build_addon
from tests.capture.walk import walk, write_clip
from tests.raster.measures import psnr

ROOT = Path(__file__).parents[2]


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB")) / 255


def python(*arguments, program=sys.executable, cwd=ROOT, **variables):
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def link_with_dependencies(name, packages):
    found = metadata.distribution(name)
    for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
        if not (packages / top).exists():
            (packages / top).symlink_to(found.locate_file(top))
    for requirement in map(Requirement, found.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            link_with_dependencies(requirement.name, packages)


@pytest.fixture(scope="module")
def blender(tmp_path_factory):
    """Runs a task of installed_script.py. Whatever the zip fails to bundle is missing there."""
    environment, profile = tmp_path_factory.mktemp("python"), tmp_path_factory.mktemp("my профиль")
    venv.create(environment, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": environment})
    link_with_dependencies("bpy", Path(paths["purelib"]))
    script, program = Path(__file__).with_name("installed_script.py"), Path(paths["scripts"], "python")
    variables = {"BLENDER_USER_RESOURCES": str(profile), "BLENDER_GS_PYTHON": "", "PYTHONPATH": ""}
    return lambda cwd, *arguments: python("-I", script, *arguments, program=program, cwd=cwd, **variables)


@pytest.fixture(scope="module")
def shot(tmp_path_factory, blender, rendered_capture):
    folder = tmp_path_factory.mktemp("shot")
    blender(folder, "make", build_addon.build(output=folder), rendered_capture)
    return folder


def test_frames_match_the_photos_and_the_command_line(shot, rendered_capture, tmp_path):
    (run,) = (shot / "splat_runs").iterdir()
    ply = run / "point_cloud" / "iteration_900" / "point_cloud.ply"
    python("-m", "blender_gs.cli", "render", ply, "--cameras", run / "cameras.json", "-o", tmp_path)
    for name in ("photo_00.png", "photo_05.png"):
        still = pixels(shot / "stills" / name)
        assert psnr(still, pixels(tmp_path / name)) > 45
        assert psnr(still, pixels(rendered_capture / "images" / name)) > 22


def test_the_camera_moves_round_the_subject(shot):
    frames = [pixels(path) for path in sorted((shot / "frames").iterdir())]
    assert len(frames) == 6
    assert all(frame[16:32, 24:40].mean() > 0.3 for frame in frames)
    assert all(psnr(*pair) < 22 for pair in itertools.pairwise(frames))


def test_the_blend_file_alone_renders_the_same_elsewhere(shot, blender, tmp_path):
    shutil.copy(shot / "shot.blend", tmp_path)
    blender(tmp_path, "render")
    for path in (shot / "frames").iterdir():
        assert np.array_equal(pixels(tmp_path / "frames" / path.name), pixels(path))


@pytest.mark.usefixtures("shot")
def test_a_video_becomes_a_frame_and_a_mesh(blender, tmp_path):
    write_clip(tmp_path / "walk.mp4", walk(np.linspace(0, 0.12, 14), (400, 300)))
    blender(tmp_path, "film", "walk.mp4")
    frame = pixels(tmp_path / "frame.png")
    with Image.open(min(tmp_path.glob("walk_capture/images/**/*.jpg"))) as photo:
        assert psnr(frame, np.asarray(photo.resize(frame.shape[1::-1])) / 255) > 22


def test_the_demo_at_a_tiny_size(tmp_path):
    output = python("-m", "demo", "-o", tmp_path, "--photos=6", "--width=96", "--steps=300", "--frames=4")
    listed = [Path(line[15:]) for line in output.split("Done.\n")[1].splitlines()]
    assert len(listed) == 5
    assert all(path.exists() for path in listed)
    for frame in map(pixels, (tmp_path / "frames").iterdir()):
        assert np.mean(frame[..., 0] - frame[..., 2] > 0.4) > 0.015  # The orange monkey is in view.
        assert np.mean(frame.max(axis=2) < 0.05) < 0.03  # The move shows little that no photo did.
