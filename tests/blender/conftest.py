"""These tests run in the bpy module, with the add-on registered from the checkout."""

import importlib.util
import os
import tempfile

import pytest

if importlib.util.find_spec("bpy") is None:
    collect_ignore_glob = ["test_*.py"]

# Blender reads this as it loads, which happens when the tests are collected.
PROFILE = tempfile.TemporaryDirectory(prefix="blender_profile_")
os.environ["BLENDER_USER_RESOURCES"] = PROFILE.name

if importlib.util.find_spec("bpy"):
    from tests.blender.trainings import commands, interface, root, unsaved_root  # noqa: F401


@pytest.fixture(scope="session")
def addon():
    import bpy

    bpy.ops.preferences.addon_enable(module="blender_gs")
    yield
    bpy.ops.preferences.addon_disable(module="blender_gs")
    PROFILE.cleanup()


@pytest.fixture
def scene(addon, tmp_path, monkeypatch):
    """An empty scene that renders small frames into the test's folder."""
    import bpy

    monkeypatch.delenv("BLENDER_GS_PYTHON", raising=False)
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y = 90, 60
    scene.render.filepath = str(tmp_path / "frame_")
    return scene
