"""Splats are read once while they stay the same, and again after any change."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from blender_gs.scene.splats import splat_objects
from tests.blender.helpers import (
    add_camera,
    add_nodes,
    add_object,
    assert_shows,
    blobs,
    import_splats,
    placed,
    read_png,
    render,
)
from tests.raster.scenes import joined, selected

SPLATS, OTHER = blobs(), blobs(seed=1)


@pytest.fixture
def reads(monkeypatch):
    names, read = [], splat_objects.read_for_drawing
    monkeypatch.setattr(
        splat_objects, "read_for_drawing", lambda obj, **how: names.append(obj.name) or read(obj, **how)
    )
    return names


@pytest.mark.parametrize("with_modifier", [False, True])
def test_a_still_model_is_read_once(scene, reads, with_modifier):
    camera, obj = add_camera(), import_splats(SPLATS)
    if with_modifier:
        tree, source, result = add_nodes(obj)
        tree.links.new(source, result)
    else:
        add_object("Duplicate", obj.data)
    for frame in (1, 3):
        for moving in (camera, obj):
            moving.location.x += 0.3
            moving.keyframe_insert("location", frame=frame)
    scene.frame_end = 3
    render(scene)
    add_object("Unrelated")
    scene.render.resolution_x = 70
    render(scene)
    bpy.ops.render.render(animation=True)
    assert len(reads) == 1


def write_all_positions(obj):
    obj.data.attributes["position"].data.foreach_set("vector", OTHER.positions.ravel())
    return replace(SPLATS, positions=OTHER.positions)


def write_one_scale(obj):
    obj.data.attributes["scale"].data[7].vector = (1, 1, 1)
    log_scales = SPLATS.log_scales.copy()
    log_scales[7] = 0
    return replace(SPLATS, log_scales=log_scales)


def resize(obj):
    obj.data.resize(20)
    return selected(SPLATS, slice(20))


def rename_coefficients(obj):
    for index in range(15):
        obj.data.attributes[f"radiance:sh_{index}"].name = f"unused_{index}"
    return replace(SPLATS, sh=SPLATS.sh[:, :1])


def swap_data(obj):
    donor = import_splats(OTHER)
    old, obj.data = obj.data, donor.data
    bpy.data.batch_remove([donor, old])
    return OTHER


def replace_object(obj):
    bpy.data.batch_remove([obj, obj.data])
    import_splats(OTHER)
    return OTHER


def edit_while_hidden(obj):
    obj.hide_render = True
    render(bpy.context.scene)
    splats = write_all_positions(obj)
    render(bpy.context.scene)
    obj.hide_render = False
    return splats


def edit_under_another_engine(obj):
    bpy.context.scene.render.engine = "CYCLES"
    splats = write_all_positions(obj)
    bpy.context.scene.render.engine = "GAUSSIAN_SPLAT"
    return splats


def undo(obj):
    bpy.ops.ed.undo_push()
    write_all_positions(obj)
    bpy.ops.ed.undo_push()
    render(bpy.context.scene)
    bpy.ops.ed.undo()
    return SPLATS


def revert_file(obj):
    path = f"{bpy.context.scene.render.filepath}.blend"
    bpy.ops.wm.save_as_mainfile(filepath=path)
    write_all_positions(obj)
    render(bpy.context.scene)
    bpy.ops.wm.open_mainfile(filepath=path)
    return SPLATS


def join(obj):
    obj.hide_viewport = False
    import_splats(OTHER, "other")
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.ops.object.join()
    return joined(SPLATS, OTHER)


EDITS = [
    write_all_positions,
    write_one_scale,
    resize,
    rename_coefficients,
    swap_data,
    replace_object,
    edit_while_hidden,
    edit_under_another_engine,
    undo,
    revert_file,
    join,
]


@pytest.mark.parametrize("edit", EDITS)
def test_no_edit_is_missed(scene, edit):
    add_camera()
    obj = import_splats(SPLATS)
    obj.hide_viewport = True  # so that the viewport's updates cannot give the edit away
    matrix = np.array(obj.matrix_basis)
    render(scene)
    splats = edit(obj)
    assert_shows(render(bpy.context.scene), bpy.context.scene, [(splats, matrix)])


def test_a_modifier_that_depends_on_time(scene):
    add_camera()
    obj = import_splats(SPLATS)
    tree, source, result = add_nodes(obj)
    move, time = tree.nodes.new("GeometryNodeSetPosition"), tree.nodes.new("GeometryNodeInputSceneTime")
    tree.links.new(source, move.inputs["Geometry"])
    tree.links.new(time.outputs["Seconds"], move.inputs["Offset"])
    tree.links.new(move.outputs[0], result)
    scene.frame_end, scene.render.fps = 3, 10
    bpy.ops.render.render(animation=True)
    for frame in (1, 2, 3):
        moved = replace(SPLATS, positions=SPLATS.positions + np.float32(frame / 10))
        assert_shows(read_png(scene.render.frame_path(frame=frame)), scene, [placed(moved, obj)])


@pytest.mark.parametrize("users_choice", [False, True])
def test_persistent_data_is_handed_back(scene, users_choice):
    scene.render.use_persistent_data = users_choice
    for engine, persistent in (("GAUSSIAN_SPLAT", True), ("CYCLES", users_choice)):
        scene.render.engine = engine
        bpy.context.view_layer.update()
        assert scene.render.use_persistent_data == persistent
