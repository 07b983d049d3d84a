"""Selecting, cleaning up and levelling, as a script does them."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from blender_gs.core.splats import joined
from blender_gs.operators import background, clean_up
from blender_gs.scene.captures import capture_objects
from blender_gs.scene.splats import selection, splat_objects
from tests.blender.editing import add_splats, in_world, selected, shown
from tests.blender.helpers import add_camera, add_object, blobs, render
from tests.editing.scenes import globe, shapes, wall


def look_down(scene):
    """From Z = 4, with 20 pixels to a unit at Z = 0, and the origin at pixel (45, 30)."""
    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"), location=(0, 0, 4))
    scene.camera.data.lens = 32


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"trait": "SIZE", "size": 1}, [1, 2]),
        ({"trait": "SIZE", "size": 1, "invert": True}, [0, 3, 4]),
        ({"trait": "ELONGATION"}, [1]),
        ({"trait": "OPACITY"}, [3]),
        ({"trait": "COLOR", "color": (0.9, 0.1, 0)}, [4]),
    ],
)
def test_select_by_a_property_in_world_units(scene, options, wanted):
    origin = (0, 0, 0)
    parts = [shapes(origin, scales) for scales in (0.1, (0.01, 0.3, 0.002), (0.3, 0.3, 0.001))]
    obj = add_splats(
        joined([*parts, shapes(origin, 0.1, 0.02), shapes(origin, 0.1, color=(2, 0, 0))]), scale=(2, 2, 2)
    )
    bpy.ops.gs.select_by(**options)
    assert selected(obj) == wanted


def test_box_and_lasso_select_through_a_crop_and_not_through_another_object(scene):
    look_down(scene)
    add_splats(wall(0.5, reach=0.4), location=(1, 1, 0))
    obj = add_splats(shapes([(-1, 1, 9), (-1, 1, 2), (-1, 1, 0), (1, 1, 0), (-1, -1, 0), (1, -1, 0)], 0.08))
    bpy.ops.gs.crop()
    obj.children[0].matrix_world = Matrix.Scale(1.5, 4)
    bpy.ops.gs.select_box(xmin=0, xmax=89, ymin=35, ymax=59)
    assert selected(obj) == [2]
    bpy.ops.gs.select_box(xmin=45, xmax=89, ymin=35, ymax=59, through=True, mode="ADD")
    assert selected(obj) == [2, 3]
    path = [{"name": "", "loc": corner, "time": 0} for corner in ((10, -15), (95, 70), (10, 70))]
    bpy.ops.gs.select_all(action="INVERT")
    assert selected(obj) == [4, 5]
    bpy.ops.gs.select_lasso(path=path, mode="SUB")
    assert selected(obj) == [5]


def test_the_selection_is_tinted_for_viewports_and_not_in_a_render(scene):
    add_camera()
    obj = add_splats()
    bpy.ops.gs.show_splats()
    before = render(scene)
    bpy.ops.gs.select_by(trait="OPACITY", opacity=0.5)
    assert np.array_equal(render(scene), before)
    tinted = splat_objects.read_for_drawing(obj, tint_selection=True)
    assert np.flatnonzero((tinted.sh != shown(obj).sh).any(axis=(1, 2))).tolist() == selected(obj) != []


@pytest.mark.parametrize("how", ["object mode", "edit mode", "Blender's"])
def test_delete_keeps_all_else_and_can_be_undone(scene, how):
    splats = blobs()
    obj, faint = add_splats(splats), splats.opacity_logits < 0
    obj.data.attributes.new("label", "INT8", "POINT").data.foreach_set("value", np.arange(60, dtype=np.int32))
    bpy.ops.ed.undo_push()
    if how != "object mode":
        bpy.ops.object.editmode_toggle("EXEC_DEFAULT", True)
    bpy.ops.gs.select_by("EXEC_DEFAULT", True, trait="OPACITY", opacity=0.5)
    (bpy.ops.pointcloud.delete if how == "Blender's" else bpy.ops.gs.delete_selected)("EXEC_DEFAULT", True)
    assert np.array_equal(shown(obj).sh, splats.sh[~faint])
    assert [each.value for each in obj.data.attributes["label"].data] == np.flatnonzero(~faint).tolist()
    bpy.ops.ed.undo()
    assert np.array_equal(shown(bpy.data.objects[0]).sh, splats.sh)
    assert selected(bpy.data.objects[0]) == np.flatnonzero(faint).tolist()


def test_a_selection_covers_all_objects_in_edit_mode(scene):
    splats = blobs()
    objects = [add_splats(splats), add_splats(splats)]
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.gs.select_by(trait="OPACITY", opacity=0.5)
    bpy.ops.pointcloud.delete()
    assert [len(shown(obj)) for obj in objects] == [np.count_nonzero(splats.opacity_logits > 0)] * 2


def test_with_nothing_tinted_nothing_is_deleted(scene):
    obj = add_splats()
    with pytest.raises(RuntimeError, match="No splats are selected"):
        bpy.ops.gs.delete_selected()
    bpy.ops.gs.select_all()
    bpy.ops.gs.delete_selected()
    assert len(shown(obj)) == 0
    for operator in ("select_by", "remove_floaters", "reduce", "apply_transform", "crop", "add_look"):
        assert getattr(bpy.ops.gs, operator)() == {"FINISHED"}


@pytest.mark.parametrize("blenders", [False, True])
def test_separated_splats_keep_their_origin(scene, blenders):
    splats = blobs(origin=np.array([5e5, 4e6, 30.25]))
    obj = add_splats(splats)
    bpy.ops.gs.select_by(trait="OPACITY", opacity=0.5)
    if blenders:
        bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.pointcloud.separate() if blenders else bpy.ops.gs.separate_selected()
    (part,) = set(scene.objects) - {obj}
    assert np.array_equal(shown(part).sh, splats.sh[splats.opacity_logits < 0])
    assert len(shown(obj)) + len(shown(part)) == 60
    assert splat_objects.read_provenance(part).origin == (5e5, 4e6, 30.25)


def test_floaters_are_selected_and_not_deleted(scene):
    obj = add_splats(joined([shapes([(0, 0, 2), (1.5, 1, 0)], 0.02), globe(5000)]))
    bpy.ops.gs.remove_floaters()
    assert selected(obj) == [0, 1]
    assert len(shown(obj)) == 5002


def test_reduce_counts_what_a_crop_shows_and_spares_the_rest(scene):
    obj = add_splats(globe(400))
    bpy.ops.gs.crop()
    obj.children[0].location.x += 1
    hidden = 400 - len(shown(obj))
    bpy.ops.gs.reduce(count=50)
    assert len(shown(obj)) == 50
    assert splat_objects.point_count(obj.data) == hidden + 50


def test_reduce_from_a_script_can_make_an_undo_step(scene):
    add_splats(globe(100))
    bpy.ops.ed.undo_push()
    bpy.ops.gs.reduce("EXEC_DEFAULT", True, count=10)
    for step, count in (("undo", 100), ("redo", 10)):
        getattr(bpy.ops.ed, step)()
        assert len(shown(bpy.data.objects[0])) == count


def test_a_result_for_splats_that_have_changed_is_refused(scene, monkeypatch):
    obj, run = add_splats(globe(100)), background.run

    def edit_meanwhile(*arguments):
        clean_up.keep_points(obj.data, np.arange(90))
        return run(*arguments)

    monkeypatch.setattr(background, "run", edit_meanwhile)
    with pytest.raises(RuntimeError, match="changed meanwhile"):
        bpy.ops.gs.reduce(count=10)
    assert len(shown(obj)) == 90


def test_level_and_scale_move_the_whole_capture_and_reduce_still_sees_through_its_cameras(
    scene, rendered_capture
):
    bpy.ops.gs.import_capture(filepath=str(rendered_capture))
    root = bpy.context.view_layer.objects.active
    splats = joined([shapes([(0, 50, 0)] * 100, 0.5), globe(100)])  # the first are far below all photos
    obj, camera = add_splats(splats, parent=root), capture_objects.photo_cameras(root)[0]
    near, (first, second, third) = camera.data.clip_start, in_world(splats, obj)[-3:]
    bpy.ops.gs.level(first=first, second=second, third=third, align_x=True)
    first, second, third = in_world(splats, obj)[-3:]
    bpy.ops.gs.set_scale(first=first, second=second, distance=7)
    assert np.allclose(in_world(splats, obj)[-3:-1], [(0, 0, 0), (7, 0, 0)], atol=1e-4)
    assert in_world(splats, obj)[-1, 2] == pytest.approx(0, abs=1e-4)
    assert obj.matrix_basis == Matrix()
    assert camera.data.clip_start == pytest.approx(near * 7 / second[0])
    obj.location.x = 100
    bpy.ops.gs.apply_transform()
    bpy.ops.gs.reduce()
    assert np.allclose(shown(obj).sh, splats.sh[100:], atol=1e-5)


def test_a_saved_file_holds_its_splats_and_modifiers(scene, tmp_path):
    obj = add_splats(blobs(count=500))
    bpy.ops.gs.crop(shape="SPHERE")
    bpy.ops.gs.add_look()
    selection.select(obj, np.arange(500) < 3)
    before = shown(obj)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    assert not bpy.utils.blend_paths()
    assert np.array_equal(shown(bpy.data.objects["Splats"]).sh, before.sh)
    assert getattr(bpy.data.pointclouds[0], "type", "GAUSSIAN_SPLAT") == "GAUSSIAN_SPLAT"  # 5.2 has no type
