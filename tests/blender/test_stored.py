"""The .blend files of every release."""

import json

import bpy
import pytest

from tests.blender.helpers import read_png
from tests.blender.trainings import splats
from tests.raster.measures import psnr
from tests.stored.make import stored_settings
from tests.stored.releases import stored  # noqa: F401


# Cycles' noise is not the same in every Blender.
@pytest.mark.parametrize(("name", "decibels"), [("scene", 45), ("shot", 32)])
def test_a_file_keeps_its_settings_and_its_picture(scene, stored, name, decibels):  # noqa: F811
    then = read_png(stored / f"{name}.png")
    (stored / f"{name}.png").unlink()
    bpy.ops.wm.open_mainfile(filepath=str(stored / f"{name}.blend"))
    assert (
        stored_settings(bpy.context.scene).items()
        >= json.loads((stored / f"{name}.json").read_text()).items()
    )
    bpy.ops.render.render(write_still=True)
    assert then[..., :3].std() > 0.1
    assert psnr(read_png(stored / f"{name}.png"), then) > decibels


def test_a_file_trains_on_and_its_shot_can_be_removed(scene, stored, commands, monkeypatch):  # noqa: F811
    bpy.ops.wm.open_mainfile(filepath=str(stored / "scene.blend"))
    names = set(bpy.data.objects.keys())
    bpy.ops.wm.open_mainfile(filepath=str(stored / "shot.blend"))
    bpy.ops.gs.remove_shot()
    assert set(bpy.data.objects.keys()) == names | {"Cube"}
    (bpy.context.view_layer.objects.active,) = splats()
    bpy.ops.gs.refine(steps=5)
    assert len(splats()) == 2
