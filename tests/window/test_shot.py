"""A shot from the window and from `blender -b`, against the same shot made by a script."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.raster.measures import psnr
from tests.window.launch import BLENDER, needs_window, pixels, run_in_window

pytestmark = [needs_window, pytest.mark.long]

SCENE = """
import sys, bpy
from tests.blender import film, helpers, shots
bpy.ops.preferences.addon_enable(module="blender_gs")
bpy.ops.wm.read_homefile(use_empty=True)
scene = bpy.context.scene
scene.render.resolution_x, scene.render.resolution_y, scene.render.filepath = 120, 80, sys.argv[1] + "/"
shots.aim(helpers.add_camera(), (0, -5, 2), (0, 0, 0))
shots.add_splats(shots.sheet(2, 0, 4, shots.patchy, 40))
film.move_steadily(shots.add_ball((0, 0, 0), 0.7, "BsdfDiffuse"), "location", (-1, 0, 0.3), (1, 0, 0.3))
scene.render.engine, scene.frame_end, scene.render.filepath = sys.argv[2], 3, "//window_"
scene.cycles.samples = scene.eevee.taa_render_samples = 4
scene.cycles.use_denoising, scene.gs_shot.light_width = False, 256
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1] + "/shot.blend")
bpy.ops.gs.setup_shot()
scene.render.filepath = "//script_"
bpy.ops.render.render(animation=True)
"""


@pytest.mark.parametrize("engine", ["CYCLES", "BLENDER_EEVEE"])
def test_the_window_and_a_stock_blender_give_a_scripts_frames(tmp_path, engine):
    subprocess.run([sys.executable, "-c", SCENE, tmp_path, engine], cwd=Path(__file__).parents[2], check=True)
    seen = run_in_window(Path(__file__).with_name("shot_script.py"), tmp_path, seconds=1200)
    assert seen["bake"].startswith("//splat_layers/shot/Scene/")
    assert not seen["cache"]
    subprocess.run([BLENDER, "--factory-startup", "-b", "baked.blend", "-a"], cwd=tmp_path, check=True)

    assert psnr(pixels(tmp_path / "still.png"), pixels(tmp_path / "script_0002.png")) > 35
    for frame in (1, 2, 3):
        script, window, baked = (
            pixels(tmp_path / f"{way}_000{frame}.png") for way in ("script", "window", "baked")
        )
        assert psnr(window, script) > 35
        assert psnr(baked, window) > 45
