"""The operators that find the subject, the brush, and Select Connected."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from blender_gs.scene.modifiers.node_builder import settings_of
from blender_gs.scene.presentation import scene_presentation
from blender_gs.scene.splats import selection
from blender_gs.scene.splats.attributes import Provenance, to_columns
from blender_gs.scene.training.trained_objects import new_result, succeed
from tests.blender.editing import add_splats, selected, shown
from tests.blender.helpers import add_camera, scene_camera
from tests.framing.yard import STATUE, yard


def parts_shown(obj, names):
    return set(names[selection.shown(bpy.context, obj)])


def test_isolate_can_be_adjusted_and_undone(scene):
    splats, names = yard()
    add_splats(splats, rotation_euler=(0, 0, 1), scale=(3, 3, 3))
    bpy.ops.ed.undo_push()
    bpy.ops.gs.isolate_subject()
    bpy.ops.ed.undo_push()
    obj = bpy.context.object
    assert parts_shown(obj, names) == {"statue"}
    settings = settings_of(obj.modifiers["Isolate"])
    settings["Floor"].value, settings["Margin"].value = -0.2, 1
    obj.update_tag()
    assert parts_shown(obj, names) == {"statue", "floor"}
    bpy.ops.ed.undo()
    assert len(shown(bpy.data.objects["Splats"])) == len(splats)


@pytest.mark.parametrize("shape", ["BOX", "SPHERE"])
def test_a_crop_starts_round_the_subject(scene, shape):
    splats, names = yard()
    obj = add_splats(splats)
    bpy.ops.gs.crop(shape=shape)
    is_shown = selection.shown(bpy.context, obj)
    assert is_shown[names == "statue"].all()
    assert np.linalg.norm(splats.positions[is_shown] - STATUE, axis=1).max() < 1


def test_an_orbit_of_tilted_splats_is_level_with_their_floor_and_goes_into_a_page(scene):
    obj = add_splats(yard()[0], rotation_euler=(0.5, 0, 0))
    scene.frame_end = 12
    bpy.ops.gs.camera_path(mode="ORBIT")
    scene.frame_set(5)
    presentation, up = scene_presentation(bpy.context, (0, 0, 0)), np.array(obj.matrix_world)[:3, 2]
    assert (len(presentation.cameras), presentation.start_frame, scene.frame_current) == (12, 4, 5)
    x, y, z = scene_camera(scene).position
    assert np.allclose(presentation.cameras[4].position, (x, -z, y), atol=1e-4)
    assert np.allclose(presentation.up, (up[0], -up[2], up[1]), atol=0.01)
    assert all(abs(each.world_to_camera[0, :3] @ presentation.up) < 1e-3 for each in presentation.cameras)


def test_a_stroke_selects_what_it_covers_and_connected_takes_the_rest(scene):
    splats, names = yard()
    obj = add_splats(splats)
    scene.render.resolution_x, scene.render.resolution_y = 300, 200
    add_camera()
    camera = scene_camera(scene)
    x, y, z = camera.world_to_camera[:3] @ np.column_stack([splats.positions, np.ones(len(splats))]).T
    pixels = np.column_stack([camera.cx + camera.fx * x / z, 200 - camera.cy - camera.fy * y / z])[
        names == "statue"
    ]

    def stroke(*points, **options):
        bpy.ops.gs.select_brush(path=[{"name": "", "loc": each, "time": 0} for each in points], **options)
        return np.isin(np.arange(2500), selected(obj))

    # Three sides of a square, whose inside the brush must leave alone.
    corners = np.median(pixels, axis=0) + np.array([(-18, -25), (-18, 25), (18, 25), (18, -25)])
    line = np.vstack([np.linspace(corners[side], corners[side + 1], 50) for side in range(3)])
    gaps = np.linalg.norm(pixels[:, None] - line, axis=2).min(axis=1)
    is_selected = stroke(*corners, radius=4, through=True)
    assert is_selected[gaps < 3].all()
    assert not is_selected[gaps > 11].any()
    assert min((gaps < 3).sum(), (gaps > 11).sum()) > 100

    assert 0 < stroke(np.median(pixels, axis=0), radius=5).sum() < 100
    selection.select(obj, names == "statue", "AND")
    bpy.ops.gs.select_connected()
    assert set(names[selected(obj)]) == {"statue"}
    assert len(selected(obj)) > 2400
    bpy.ops.gs.select_connected(stop_at_floor=False, reach=2)
    assert "floor" in names[selected(obj)]


def test_a_trainings_result_stays_isolated(scene):
    splats, names = yard()
    earlier = add_splats(splats)
    bpy.ops.gs.isolate_subject()
    trained = splats.take(slice(None, None, -2))
    trained = replace(trained, positions=trained.positions + np.float32(1e-4))
    obj = new_result("Trained", to_columns(trained), Provenance(), earlier, in_place=False)
    succeed(earlier, obj, bpy.context.view_layer)
    assert parts_shown(obj, names[::-2]) == {"statue"}
