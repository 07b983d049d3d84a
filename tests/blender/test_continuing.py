"""The panel's training settings, and Continue, Refine and Score."""

import json
from pathlib import Path

import bpy
import numpy as np
import pytest

from blender_gs.formats.ply import read_ply
from blender_gs.scene.splats import splat_objects
from blender_gs.scene.training import trained_objects, training_settings
from blender_gs.training.settings.box import Box
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.settings.recipe import RECIPE_FIELDS
from tests.blender.trainings import active


def positions(obj):
    return splat_objects.read_columns(obj)["position"]


def delete_all_but(obj, count):
    columns = {name: values[:count] for name, values in splat_objects.read_columns(obj).items()}
    cloud = splat_objects.new_splat_object("part", columns, splat_objects.read_provenance(obj))
    obj.data = cloud.data
    bpy.data.objects.remove(cloud)


def test_settings_follow_the_preset_until_they_are_set(root, tmp_path):
    settings = root.gs_training
    for name in RECIPE_FIELDS.keys() - {"steps", "epsilon"}:
        assert getattr(settings, name) == pytest.approx(getattr(PRESETS["paper"].recipe, name)), name
    bpy.ops.gs.reset_training_setting(name="steps")
    settings.preset, settings.scale_rate, settings.epsilon = "preview", 0.01, " 1,5e-9"
    assert (settings.width, settings.steps, settings.budget, settings.antialias) == (64, 700, 20_000, True)
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    assert training_settings.chosen(active()) == {"preset": "preview", "scale_rate": 0.01, "epsilon": 1.5e-9}


def test_the_panels_settings_reach_the_run(root, commands):
    settings = root.gs_training
    settings.background, settings.sh_degree, settings.budget, settings.seed = "white", 1, 30, 4
    settings.save_at, settings.test_at, settings.antialias, settings.opacity_rate = "2, 3", "4", True, 0.02
    bpy.context.scene.cursor.location = (1, 2, 3)
    bpy.ops.gs.add_training_box()
    box = active()
    box.location, box.rotation_euler.z, box.scale = root.location, 0.5, (1, 2, 3)
    bpy.ops.gs.train(steps=5)

    run = Path(active()["gs_run"])
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["background"], metrics["seed"], list(metrics["tests"])) == ([1, 1, 1], 4, ["4", "5"])
    assert metrics["recipe"].items() >= {"opacity_rate": 0.02, "max_splats": 30}.items()
    early = read_ply(run / "point_cloud/iteration_3/point_cloud.ply")
    assert (early.sh_degree, early.antialiased) == (1, True)
    numbers = json.loads((run / "run_settings.json").read_text())["settings"]["box"]
    placed = np.array(root.matrix_world) @ Box.from_numbers(numbers).to_capture
    np.testing.assert_allclose(placed, box.matrix_world, atol=1e-5)

    bpy.ops.gs.evaluate()
    scores = json.loads((commands.options.output / "metrics.json").read_text())
    assert scores["psnr"] == pytest.approx(metrics["psnr"], abs=0.01)
    assert (commands.options.output / "photo_08.png").exists()
    settings.save_at = "soon"
    with pytest.raises(RuntimeError, match="save_at"):
        bpy.ops.gs.train()


def test_continue_after_a_stop_gives_the_unbroken_result(root, commands):
    bpy.ops.gs.train()
    unbroken = positions(active())
    commands.stop_at = 3
    bpy.ops.gs.train()
    stopped, commands.stop_at = active(), None
    bpy.ops.gs.continue_training()
    assert (active(), stopped["gs_step"]) == (stopped, 8)
    np.testing.assert_array_equal(positions(stopped), unbroken)


@pytest.mark.parametrize("stop_at", [3, None])
def test_continue_starts_from_the_edited_splats_and_keeps_them(root, commands, stop_at):
    commands.stop_at = stop_at
    bpy.ops.gs.train()
    edited, commands.stop_at = active(), None
    delete_all_but(edited, 20)
    before = positions(edited)
    bpy.ops.gs.continue_training()
    assert active() != edited
    np.testing.assert_array_equal(positions(edited), before)
    assert (edited.visible_get(), len(positions(active()))) == (False, 20)
    assert (active()["gs_run"] == edited["gs_run"]) == bool(stop_at)


@pytest.mark.parametrize("again", ["train", "continue_training", "refine"])
def test_training_again_keeps_the_transform_and_modifiers(root, again):
    bpy.ops.gs.train()
    first = active()
    first.location, first.rotation_euler.x, first.scale = (9, 0, 0), 1, (2, 2, 2)
    bpy.ops.gs.apply_transform()
    first.location.z = 5
    first.modifiers.new("Mine", "NODES")
    getattr(bpy.ops.gs, again)(steps=2)
    second = active()
    assert (second.matrix_world, second.parent) == (first.matrix_world, root)
    assert [each.name for each in second.modifiers] == ["Mine"]
    assert (first.hide_render, second.hide_render, second.visible_get()) == (True, False, True)
    np.testing.assert_allclose(*(np.sort(positions(obj), axis=0) for obj in (first, second)), atol=0.1)
    assert trained_objects.is_replaceable(second)
