"""gs.train from a script."""

from pathlib import Path

import bpy
import pytest

from blender_gs.jobs import worker
from blender_gs.scene import preferences
from tests.blender.helpers import read_png, render
from tests.raster.measures import psnr


@pytest.fixture
def with_worker(unsaved_root, commands, monkeypatch):
    monkeypatch.setattr(worker, "run", commands.real_run)
    monkeypatch.delenv("BLENDER_GS_PYTHON")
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


def test_a_script_never_starts_a_download(with_worker):
    with pytest.raises(RuntimeError, match="not installed"):
        bpy.ops.gs.train(steps=1)
    assert not bpy.app.online_access
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        bpy.ops.gs.install_trainer()
    assert not preferences.private_environment().folder.exists()


def test_scoring_downloads_nothing_while_blender_is_offline(root, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    bpy.ops.gs.train(steps=1)
    root.gs_training.lpips = True  # as a stranger's file may have it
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
