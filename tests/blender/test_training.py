"""gs.train from a script."""

import sys
from pathlib import Path

import bpy
import pytest

from blender_gs.core.explain import explain
from blender_gs.jobs import worker
from blender_gs.jobs.diagnostics import diagnostics
from blender_gs.jobs.job import Job
from blender_gs.scene import preferences
from blender_gs.training.runs.run_folder import read_metrics
from tests.blender.helpers import read_png, render
from tests.blender.layouts import side_panel
from tests.raster.measures import psnr


@pytest.fixture
def with_worker(unsaved_root, commands, monkeypatch):
    monkeypatch.setattr(worker, "run", commands.real_run)
    return unsaved_root


def test_training_again_keeps_the_first_result_and_lines_up(scene, root, rendered_capture, tmp_path):
    bpy.ops.gs.train(preset="paper", steps=2, width=32)
    first = bpy.context.view_layer.objects.active
    root.location.x, root.rotation_euler.z, root.scale = 3, 1, (0.5, 0.5, 0.5)
    bpy.ops.gs.train(preset="paper", steps=900)
    second = bpy.context.view_layer.objects.active

    assert [Path(obj["gs_run"]) for obj in (first, second)] == sorted((tmp_path / "splat_runs").iterdir())
    assert (first.hide_render, first.visible_get(), second.visible_get()) == (True, False, True)
    photo = read_png(rendered_capture / "images" / scene.camera.name)
    assert psnr(render(scene)[..., :3], photo[..., :3]) > 22


def test_the_old_trainer_is_offered_for_deletion_and_nothing_else_goes(root, monkeypatch):
    assert "gs.delete_old_trainer" not in side_panel().operators
    home = preferences.extension_folder()
    for name in ("py313/bin", "py313-downloads/scratch", "py314/bin", "python notes"):
        (home / name).mkdir(parents=True)
    before = set(home.iterdir())
    monkeypatch.setenv("BLENDER_GS_PYTHON", str(home / "py314/bin/python"))
    assert "gs.delete_old_trainer" in side_panel().operators
    bpy.ops.gs.delete_old_trainer()
    assert before - set(home.iterdir()) == {home / "py313", home / "py313-downloads"}
    monkeypatch.delenv("BLENDER_GS_PYTHON")
    bpy.ops.gs.delete_old_trainer()
    assert "gs.delete_old_trainer" not in side_panel().operators


@pytest.mark.parametrize("python", [None, "Ann Lee/Client Work/python"])
def test_diagnostics_place_the_last_error_and_name_no_file(addon, python, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    try:
        exec(compile("raise KeyError('Client Work.ply')", r"C:\Users\Ann Lee\reader.py", "exec"))
    except KeyError as error:
        explain(error)
    text = diagnostics(Job(""), python and tmp_path / python, ["Blender 5.2"])
    assert "Last unexpected error: KeyError" in text
    assert "  reader.py, line 1, in <module>" in text
    assert ("The trainer does not start" if python else "cpu") in text
    assert not [part for part in ("Ann", "Client", tmp_path.name, str(Path.home())) if part in text]


def test_scoring_downloads_nothing_while_blender_is_offline(root, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    bpy.ops.gs.train(steps=1)
    root.gs_training.lpips = True  # as a stranger's file may have it
    with pytest.raises(RuntimeError, match="name a Python"):
        bpy.ops.gs.evaluate()
    monkeypatch.setenv("BLENDER_GS_PYTHON", sys.executable)
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        bpy.ops.gs.evaluate()


def test_a_wrong_python_in_the_preferences_is_named(with_worker, tmp_path, request):
    choices = bpy.context.preferences.addons["blender_gs"].preferences
    request.addfinalizer(lambda: choices.property_unset("python"))
    choices.python = f' "{tmp_path}/none" '
    runs = set(preferences.user_folder().glob("splat_runs/*"))
    with pytest.raises(RuntimeError, match=f"Cannot start {tmp_path}/none:"):
        bpy.ops.gs.train(steps=1)
    assert set(preferences.user_folder().glob("splat_runs/*")) == runs


def test_the_workers_error_is_shown(root, tmp_path):
    root.gs_capture.path = str(tmp_path / "moved away")
    with pytest.raises(RuntimeError, match="moved away"):
        bpy.ops.gs.train(steps=1)


def test_train_needs_a_capture(scene):
    with pytest.raises(RuntimeError, match="Import a capture"):
        bpy.ops.gs.train()


def test_the_train_button_trains_in_blocks_too(root):
    root.gs_training.blocks = 2
    bpy.ops.gs.train(preset="standard", steps=20, width=32)
    splats = bpy.context.view_layer.objects.active
    metrics = read_metrics(Path(splats["gs_run"]))
    assert (metrics["blocks"], metrics["splats"]) == (2, len(splats.data.points))
