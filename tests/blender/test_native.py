"""A file saved here holds native splats in Blender 5.3, whose own renderers heed Crop and Look."""

import os
import subprocess
from pathlib import Path

import bpy
import pytest
from mathutils import Matrix

from blender_gs.scene.modifiers.node_builder import settings_of
from tests.blender.editing import add_splats
from tests.blender.helpers import add_object, read_png
from tests.editing.scenes import shapes

NEWER = os.environ.get("BLENDER_GS_NATIVE_PYTHON")


@pytest.mark.skipif(not NEWER, reason="set BLENDER_GS_NATIVE_PYTHON to a Python with bpy 5.3 or newer")
def test_cycles_draws_the_saved_splats_itself(scene, tmp_path):
    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"), location=(0, 0, 4))
    obj = add_splats(shapes([(0, 0, 0), (0.8, 0, 0)], 0.2, 0.99, (0.9, 0.9, 0.9)))
    bpy.ops.gs.crop()
    obj.children[0].matrix_world = Matrix.Scale(0.5, 4)
    bpy.ops.gs.add_look()
    settings_of(obj.modifiers["Look"])["Tint"].value = (1, 0, 0, 1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    root = Path(__file__).parents[2]
    subprocess.run(
        [NEWER, "-m", "tests.blender.native_script", tmp_path / "scene.blend"], cwd=root, check=True
    )
    frame = read_png(f"{scene.render.filepath}.png")
    assert frame[30, 45, :3] == pytest.approx((0.9, 0, 0), abs=0.08)
    assert frame[30, 70, :3].max() < 0.05
