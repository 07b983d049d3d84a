"""Neither Apply Transform nor any of Blender's own tools may leave shapes and colours behind."""

import json
from dataclasses import replace
from operator import attrgetter

import bpy
import numpy as np
import pytest
from mathutils import Euler, Matrix

from blender_gs.core.splats import joined
from blender_gs.scene.modifiers.node_builder import settings_of
from blender_gs.scene.splats import selection, splat_objects, undo_memory
from blender_gs.scene.transforms import apply
from tests.blender.editing import add_splats, assert_looks_like, everything_shown, in_world, picture, shown
from tests.blender.helpers import (
    add_camera,
    add_nodes,
    add_object,
    assert_shows,
    blobs,
    expected,
    import_splats,
    placed,
    render,
)
from tests.raster.measures import psnr

TURNED = {"location": (0.2, 0.1, -0.3), "rotation_euler": (0.4, 2.5, -1), "scale": (1.3, 1.3, 1.3)}
TURN = Matrix.LocRotScale(TURNED["location"], Euler(TURNED["rotation_euler"]), TURNED["scale"])


@pytest.mark.parametrize(
    ("degree", "scale", "parts"),
    [
        (3, (1.4, 1.4, 1.4), None),
        (2, (-0.8, 0.8, 0.8), None),
        (3, (0.5, -1, 1.6), None),
        (3, (1, 1, 1), {}),
        (2, (-0.8, 0.8, 0.8), {}),
        (3, (1.3, 1.3, 1.3), {"location": False, "scale": False}),
        (1, (1.3, 1.3, 1.3), {"rotation": False}),
        (3, (0.5, -1, 1.6), {}),
        (3, (0.5, 1, 1.6), {"scale": False}),
    ],
)
def test_apply_keeps_the_picture_and_the_way_back(scene, degree, scale, parts):
    splats = blobs(degree=degree)
    obj = add_splats(splats, **TURNED | {"scale": scale})
    wanted, (_, before) = picture(), placed(splats, obj)
    bpy.ops.gs.apply_transform() if parts is None else bpy.ops.object.transform_apply(**parts)
    assert not np.allclose(obj.matrix_world, before)
    assert_looks_like(wanted)
    assert np.allclose(np.array(obj.matrix_world) @ splat_objects.applied_matrix(obj), before, atol=1e-5)


def test_a_huge_object_is_applied_without_a_lasting_copy(scene, monkeypatch):
    monkeypatch.setattr(apply, "HUGE", 0)
    obj = add_splats(blobs(), **TURNED)
    picture()
    splat_objects.write_columns(obj.data, {"scale": 0.5 * splat_objects.read_columns(obj)["scale"]}, {})
    wanted = picture()
    bpy.ops.object.transform_apply()
    assert_looks_like(wanted)


def test_apply_transform_leaves_children_twins_and_crops_in_place(scene):
    obj = add_splats(
        **TURNED,
        parent=add_object("Parent", rotation_euler=(1, 0, 0), scale=(1, 0.6, 1)),
        delta_location=(0.1, 0, 0),
    )
    add_object("Twin", obj.data, location=(1, 0, 0))
    bpy.ops.gs.crop(shape="SPHERE")
    obj.children[0].scale *= 0.6
    wanted = picture()
    assert 10 < len(shown(obj)) < 0.9 * len(obj.data.points)
    bpy.ops.gs.apply_transform()
    assert obj.matrix_basis == Matrix()
    assert_looks_like(wanted)


@pytest.mark.parametrize("with_shape", [False, True])
@pytest.mark.parametrize("kind", ["BOX", "MESH"])
def test_blenders_uneven_apply_leaves_a_turned_crop_in_place(scene, kind, with_shape):
    bpy.ops.mesh.primitive_cube_add()
    obj = add_splats(blobs(count=500), **TURNED)
    bpy.ops.gs.crop(shape=kind)
    (shape,) = obj.children
    shape.rotation_euler, shape.scale, obj.scale = (0.5, 0.7, 0.9), (0.9, 0.3, 0.6), (0.5, 1, 1.6)
    shape.select_set(with_shape)
    wanted = shown(obj).opacity_logits
    assert 20 < len(wanted) < 400
    bpy.ops.ed.undo_push()
    bpy.ops.object.transform_apply("EXEC_DEFAULT", True)
    for step in ("undo_push", "undo", "undo", "redo"):
        getattr(bpy.ops.ed, step)()
        assert np.array_equal(shown(bpy.data.objects["Splats"]).opacity_logits, wanted)
    assert bpy.data.objects["Splats"].matrix_basis == Matrix()


def test_a_crop_keeps_its_animation_through_apply_and_its_size_through_its_own(scene):
    obj = add_splats(blobs(count=500), **TURNED)
    bpy.ops.gs.crop()
    (shape,) = obj.children
    shape.scale = (0.9, 0.3, 0.6)
    wanted = shown(obj).opacity_logits
    with bpy.context.temp_override(selected_editable_objects=[shape]):
        bpy.ops.object.transform_apply(location=False, rotation=False)
    assert np.array_equal(shown(obj).opacity_logits, wanted)
    assert shape.empty_display_size == 1
    for path in ("location", "rotation_euler", "scale"):
        shape.keyframe_insert(path)
    bpy.ops.object.transform_apply()
    scene.frame_set(2)
    assert np.array_equal(shown(obj).opacity_logits, wanted)


@pytest.mark.parametrize("how", ["hidden", "disabled"])
def test_blenders_apply_on_splats_that_are_not_shown(scene, how):
    splats = blobs()
    obj = add_splats(splats, parent=add_object("Parent", rotation_euler=(1, 0, 0)))
    obj.hide_viewport = how == "disabled"
    obj.hide_set(how == "hidden")
    bpy.context.view_layer.update()
    obj.matrix_basis = TURN
    with bpy.context.temp_override(selected_editable_objects=[obj]):
        bpy.ops.object.transform_apply()
    obj.hide_viewport = False
    obj.hide_set(False)
    assert obj.matrix_basis == Matrix()
    assert_looks_like(picture([(splats, np.array(Matrix.Rotation(1, 4, "X") @ TURN))]))


@pytest.mark.parametrize("cropped", [False, True])
def test_a_lone_splat_at_the_origin_is_turned_by_apply_and_not_by_clear(scene, cropped):
    splats = replace(blobs(count=1), positions=np.zeros((1, 3), "f"), log_scales=np.float32([[0, -1, -2]]))
    obj = add_splats(splats, rotation_euler=(1, 2, 3))
    if cropped:
        bpy.ops.gs.crop()
    bpy.ops.object.rotation_clear()
    assert_looks_like(picture([(splats, np.eye(4))]))
    obj.rotation_euler, obj.scale = (1, 2, 3), (0.5, 1, 1.6)
    wanted = picture()
    bpy.ops.object.transform_apply()
    assert_looks_like(wanted)


@pytest.mark.parametrize("applied", [(0,), (1,), (0, 1)])
def test_blenders_apply_on_shared_data_keeps_the_picture(scene, applied):
    first = add_splats(**TURNED)
    objects = first, add_object("Twin", first.data, location=(1, 0, 0), rotation_euler=(1, 0, 0))
    wanted = picture()
    for index, obj in enumerate(objects):
        obj.select_set(index in applied)
    bpy.context.view_layer.objects.active = objects[applied[0]]
    bpy.ops.object.transform_apply(isolate_users=len(applied) == 1)
    assert_looks_like(wanted)


@pytest.mark.parametrize("trouble", ["scaled to zero", "animated", "constrained", "need the attributes"])
def test_a_transform_that_cannot_be_applied_changes_nothing(scene, trouble):
    splats = blobs()
    obj = add_splats(splats, scale=(1, 0 if trouble == "scaled to zero" else 2, 1))
    if trouble == "animated":
        obj.keyframe_insert("scale")
    elif trouble == "constrained":
        obj.constraints.new("LIMIT_SCALE")
    elif trouble == "need the attributes":
        obj.data.attributes.remove(obj.data.attributes["scale"])
    with pytest.raises(RuntimeError, match=trouble):
        bpy.ops.gs.apply_transform()
    assert np.array_equal(splat_objects.read_attribute(obj.data.attributes["position"]), splats.positions)


@pytest.mark.parametrize("both", [False, True])
def test_blenders_apply_beside_a_copy_of_the_first_splats(scene, both):
    add_splats(blobs(1), **TURNED).select_set(both)
    add_splats(joined([blobs(1), blobs(2)]), **TURNED)
    wanted = picture()
    bpy.ops.object.transform_apply()
    assert_looks_like(wanted)


def test_an_export_that_is_imported_again_is_not_taken_for_applied(scene, tmp_path):
    import_splats(blobs()).location = (1, 2, 3)
    bpy.ops.gs.export_splats(filepath=str(tmp_path / "moved.ply"))
    bpy.ops.gs.import_splats(filepath=str(tmp_path / "moved.ply"))
    assert np.array_equal(splat_objects.applied_matrix(bpy.context.object), np.eye(4))


def test_a_child_takes_in_its_parent(scene):
    parent = add_splats(blobs(1), **TURNED)
    child = add_splats(blobs(2), parent=parent, rotation_euler=(1, 0, 0))
    wanted, (_, place) = picture(), placed(None, child)
    bpy.ops.object.join()
    assert psnr(picture([(shown(child), place)]), wanted) > 60


def test_what_the_scene_remembers_is_valid_json(scene):
    shown(add_splats(blobs(degree=0)))
    assert json.dumps(scene[apply.SNAPSHOT_KEY], allow_nan=False)


def test_apply_is_completed_once_through_undo_and_redo(scene):
    add_camera()
    splats = blobs()
    before = placed(splats, import_splats(splats))
    bpy.ops.ed.undo_push()
    bpy.ops.object.transform_apply("EXEC_DEFAULT", True)  # with an undo step, as from the menu
    for step in ("undo", "redo", "undo"):
        getattr(bpy.ops.ed, step)()
        assert_shows(render(bpy.context.scene), bpy.context.scene, [before])
        assert np.allclose(bpy.data.objects["blobs"].matrix_world, np.eye(4)) == (step == "redo")


def test_apply_on_an_animated_object_uses_this_frame(scene):
    obj = add_splats()
    obj.keyframe_insert("rotation_euler", frame=1)
    obj.rotation_euler = (1, 2, 3)
    obj.keyframe_insert("rotation_euler", frame=9)
    scene.frame_set(1)
    scene.frame_set(5)
    wanted = picture()
    bpy.ops.object.transform_apply()
    assert_looks_like(wanted)


@pytest.mark.parametrize("count", [1, 40])
def test_join_keeps_the_picture_through_undo_and_redo(scene, count):
    first = add_splats(blobs(1, count, degree=1), **TURNED)
    add_object("Twin", first.data, rotation_euler=(2, 0, 0), scale=(-1, 1, 1)).select_set(True)
    add_splats(blobs(2, count, degree=0))
    add_splats(blobs(3, count), rotation_euler=(0, 1, 0), scale=(0.5, 1, 1.5))
    wanted = picture()
    bpy.ops.ed.undo_push()
    bpy.ops.object.join("EXEC_DEFAULT", True)
    for step, objects in (("undo_push", 1), ("undo", 1), ("undo", 4), ("redo", 1)):
        getattr(bpy.ops.ed, step)()
        assert len(everything_shown()) == objects
        assert_looks_like(wanted)


def test_joined_splats_stay_anti_aliased_or_not_as_each_was(scene):
    add_camera()
    parts = [blobs(seed, antialiased=bool(seed)) for seed in (0, 1)]
    parts = [replace(each, log_scales=each.log_scales - 1.5) for each in parts]
    wanted = [placed(each, add_splats(each)) for each in parts]
    scene.render.engine = "GAUSSIAN_SPLAT"
    bpy.ops.object.join()
    assert psnr(render(scene)[..., :3], expected(scene, wanted)[..., :3]) > 55


def test_join_is_completed_at_once_in_a_file_that_was_saved_without_the_add_on(scene, tmp_path):
    add_splats(blobs(1), **TURNED)
    add_splats(blobs(2))
    wanted = picture()
    del scene[apply.SNAPSHOT_KEY]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "plain.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "plain.blend"))
    bpy.ops.object.join()
    assert_looks_like(wanted)


@pytest.mark.parametrize(
    "operator", ["gs.apply_transform", "object.transform_apply", "object.join", "modifier"]
)
def test_what_a_model_carries_outlasts_each_rewrite(scene, operator):
    splats = blobs(origin=np.array([5e5, 4e6, 30.25]), vignette=0.5, photo_size=1297)
    add_splats()
    obj = add_splats(splats, location=(1, 2, 3))
    if operator == "modifier":
        bpy.ops.gs.add_look()
        bpy.ops.object.modifier_apply(modifier="Look")
    else:
        attrgetter(operator)(bpy.ops)()
    assert splat_objects.read_provenance(obj) == ((5e5, 4e6, 30.25), 0.5, 1297)
    assert np.allclose(
        obj.matrix_basis @ Matrix(splat_objects.applied_matrix(obj)), Matrix.Translation((1, 2, 3))
    )
    assert getattr(obj.data, "type", "GAUSSIAN_SPLAT") == "GAUSSIAN_SPLAT"  # 5.2 has no type


def test_moving_centres_by_script_changes_nothing_else(scene):
    splats = blobs()
    obj = add_splats(splats)
    bpy.context.view_layer.update()
    obj.data.attributes["position"].data.foreach_set("vector", 2 * splats.positions[:, ::-1].ravel())
    obj.data.update_tag()
    assert np.allclose(shown(obj).log_scales, splats.log_scales, atol=1e-6)


@pytest.mark.parametrize("chosen", [2, 25, 60])
def test_rotate_and_scale_in_edit_mode_take_shapes_along(scene, chosen):
    splats = blobs()
    obj, mask = add_splats(splats), np.arange(60) < chosen
    bpy.ops.object.mode_set(mode="EDIT")
    selection.select(obj, mask)
    bpy.ops.transform.resize(value=(1.5, 1.5, 1.5), center_override=(0, 0, 0))
    matrix = np.diag([1.5, 1.5, 1.5, 1])
    if chosen > 2:  # two points do not tell how they were turned
        bpy.ops.transform.rotate(value=0.7, orient_axis="X", center_override=(0, 0, 0))
        moved = in_world(shown(obj), obj)[mask]
        matrix[:3, :3] = np.linalg.lstsq(splats.positions[mask], moved)[0].T
        assert abs(matrix[1, 2]) > 0.5
    bpy.ops.object.mode_set(mode="OBJECT")
    assert_looks_like(
        picture([(splats.take(mask), matrix), (splats.take(~mask), np.eye(4))][: 1 + (chosen < 60)])
    )
    assert not [name for name in obj.data.attributes.keys() if name.startswith(".gs")]  # noqa: SIM118


def test_the_transform_geometry_node_takes_shapes_along_also_once_applied(scene):
    splats = blobs()
    obj = add_splats(splats)
    tree, source, result = add_nodes(obj)
    node = tree.nodes.new("GeometryNodeTransform")
    for name, value in zip(("Translation", "Rotation", "Scale"), TURNED.values(), strict=True):
        node.inputs[name].default_value = value
    tree.links.new(source, node.inputs[0])
    tree.links.new(node.outputs[0], result)
    wanted = picture([(splats, np.array(TURN))])
    assert_looks_like(wanted)
    for turn in (1, -1):
        obj.rotation_euler.x = turn
        bpy.ops.object.transform_apply()
    assert_looks_like(wanted)
    bpy.ops.object.modifier_apply(modifier=obj.modifiers[0].name)
    assert_looks_like(wanted)


def scatter(original, reader="ObjectInfo", count=3):
    """An object whose nodes put turned instances on a line, and a function that realizes them."""
    host = add_object("Host", bpy.data.meshes.new("Host"))
    tree, _, result = add_nodes(host)
    names = (reader, "MeshLine", "InstanceOnPoints", "RealizeInstances", "InputPosition")
    info, line, scatter, realize, position = (tree.nodes.new(f"GeometryNode{name}") for name in names)
    info.inputs[0].default_value, line.inputs["Count"].default_value = original, count
    line.inputs["Offset"].default_value = 0, 0.9 / count, 3 / count
    tree.links.new(line.outputs[0], scatter.inputs["Points"])
    tree.links.new(position.outputs[0], scatter.inputs["Rotation"])
    tree.links.new(info.outputs["Geometry" if reader == "ObjectInfo" else 0], scatter.inputs["Instance"])
    tree.links.new(scatter.outputs[0], result)

    def realized():
        tree.links.new(scatter.outputs[0], realize.inputs[0])
        tree.links.new(realize.outputs[0], result)
        return tree, realize.outputs[0], result

    return host, realized


@pytest.mark.parametrize(
    "source", ["shown", "hidden", "disabled", "in no scene", "in a collection", "linked"]
)
def test_realized_instances_look_as_the_instances_do(scene, tmp_path, source):
    original, reader = add_splats(blobs(count=20), **TURNED), "ObjectInfo"
    original.hide_set(source == "hidden")
    original.hide_viewport = source == "disabled"
    if source in {"in no scene", "in a collection", "linked"}:
        scene.collection.objects.unlink(original)
    if source == "in a collection":
        (collection := bpy.data.collections.new("Assets")).objects.link(original)
        original, reader = collection, "CollectionInfo"
    elif source == "linked":
        bpy.data.libraries.write(str(tmp_path / "assets.blend"), {original})
        with bpy.data.libraries.load(str(tmp_path / "assets.blend"), link=True) as (_, linked):
            linked.objects = ["Splats"]
        (original,) = linked.objects
    _, realize = scatter(original, reader)
    wanted = picture()
    realize()
    assert max(len(splats) for splats, _ in everything_shown()) == 60
    assert_looks_like(wanted)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.revert_mainfile()
    assert_looks_like(wanted)


def test_nodes_that_only_a_render_evaluates_take_shapes_along(scene):
    add_camera()
    scene.render.engine, original = "GAUSSIAN_SPLAT", add_splats(blobs(count=20), hide_render=True)
    scene.collection.objects.unlink(original)
    host, realize = scatter(original)
    host.hide_viewport = True
    bpy.context.view_layer.update()
    realize()
    frame = render(scene)
    host.hide_viewport = False
    assert psnr(frame[..., :3], render(scene)[..., :3]) > 60
    assert_shows(frame, scene, everything_shown())


def test_realized_instances_that_then_sway_a_little_are_still_turned(scene):
    _, realize = scatter(add_splats(blobs(count=200), hide_viewport=True))
    wanted = picture()
    tree, source, result = realize()
    move, noise = tree.nodes.new("GeometryNodeSetPosition"), tree.nodes.new("FunctionNodeRandomValue")
    noise.inputs["Max"].default_value = 0.002
    for start, end in (
        (source, move.inputs[0]),
        (noise.outputs[0], move.inputs["Offset"]),
        (move.outputs[0], result),
    ):
        tree.links.new(start, end)
    assert psnr(picture(), wanted) > 45


@pytest.mark.parametrize("how", ["alone", "linked", "with its shape"])
def test_a_duplicate_takes_its_crop_along(scene, how):
    obj = add_splats(blobs(count=300), **TURNED)
    bpy.ops.gs.crop()
    (shape,) = obj.children
    shape.scale *= 0.4
    wanted = shown(obj).opacity_logits
    assert 20 < len(wanted) < 250
    obj.select_set(True)
    shape.select_set(how == "with its shape")
    bpy.context.view_layer.objects.active = obj
    bpy.ops.ed.undo_push()
    duplicate = bpy.ops.object.duplicate_move_linked if how == "linked" else bpy.ops.object.duplicate_move
    duplicate("EXEC_DEFAULT", True, TRANSFORM_OT_translate={"value": (5, 0, 0)})
    for step, count in (("undo_push", 2), ("undo", 2), ("undo", 1), ("redo", 2)):
        getattr(bpy.ops.ed, step)()
        assert [np.array_equal(each.opacity_logits, wanted) for each, _ in everything_shown()] == [
            True
        ] * count
        assert len(bpy.context.scene.objects) == 2 * count

    # One shape may still crop both, if the user says so.
    first, second = (bpy.data.objects[name] for name in ("Splats", "Splats.001"))
    settings_of(second.modifiers[0])["Object"].value = first.children[0]
    second.update_tag()
    assert len(shown(second)) == 0


@pytest.mark.parametrize("is_asked", [False, True])
def test_the_undo_history_drops_old_copies_only_when_asked(scene, monkeypatch, is_asked):
    monkeypatch.setattr(undo_memory, "LIMIT_BYTES", 8 * 250 * 60)
    obj, usual = add_splats(), bpy.context.preferences.edit.undo_steps
    bpy.ops.ed.undo_push()
    for _ in range(12):
        selection.select(obj, np.arange(splat_objects.point_count(obj.data)) == 0)
        bpy.ops.gs.delete_selected("EXEC_DEFAULT", True)
    if is_asked:
        bpy.ops.gs.free_undo_memory()
    while bpy.ops.ed.undo.poll():
        bpy.ops.ed.undo()
    assert len(shown(bpy.data.objects[0])) in (range(48 + 2, 48 + 6) if is_asked else [60])
    assert bpy.context.preferences.edit.undo_steps == usual
