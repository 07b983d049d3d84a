"""What users go on to do with a shot that is set up."""

from pathlib import Path

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from blender_gs.engine import native_drawing
from blender_gs.raster.pipeline import Pipeline
from blender_gs.scene.splats.point_data import keep_points
from blender_gs.shot import proxy_object
from tests.blender import shots
from tests.blender.film import move_steadily, set_world
from tests.blender.helpers import add_object, read_png, render
from tests.blender.shots import shot  # noqa: F401


@pytest.fixture
def shot_scene(shot):  # noqa: F811
    shot.cycles.samples = 1
    shots.add_splats(shots.sheet(2, 0, 1.2, shots.patchy))
    shots.add_cube((0, 0, 0.3), (1, 0, 0))
    bpy.ops.gs.setup_shot()
    return shot


def save(scene):
    bpy.ops.wm.save_as_mainfile(filepath=f"{scene.render.filepath}.blend")


def test_splats_that_a_viewport_keeps_from_blenders_drawing_can_be_set_up(shot):  # noqa: F811
    shots.add_splats(shots.sheet(2, 0, 1.2, shots.patchy))
    native_drawing.hide_splats(bpy.context.evaluated_depsgraph_get(), set())
    bpy.ops.gs.setup_shot()
    assert len(shot.gs_shot.proxy.data.polygons) > 50


def test_a_render_that_cannot_start_leaves_no_setting_changed(shot_scene):
    shot_scene.render.resolution_x, shot_scene.render.image_settings.media_type = 91, "VIDEO"
    shot_scene.render.ffmpeg.format, shot_scene.render.ffmpeg.codec = "MPEG4", "H264"
    for step in (lambda: save(shot_scene), bpy.ops.wm.revert_mainfile):
        with pytest.raises(RuntimeError, match="divisible"):
            bpy.ops.render.render(animation=True)
        assert bpy.context.preferences.filepaths.render_cache_directory == ""
        step()
        assert not bpy.context.scene.render.use_render_cache
    bpy.context.scene.render.image_settings.media_type = "IMAGE"
    assert not render(bpy.context.scene)[0, 0, :3].any()


def test_render_single_layer_does_not_keep_the_last_splats(shot_scene):
    render(shot_scene)
    shot_scene.camera.location.x, shot_scene.render.use_single_layer = 1, True
    frame = render(shot_scene)
    shot_scene.render.use_single_layer = False
    assert np.array_equal(frame, render(shot_scene))


def test_the_splat_engine_gives_the_splats_alone(shot_scene):
    shot_scene.render.engine = "GAUSSIAN_SPLAT"
    frame = render(shot_scene)
    bpy.ops.gs.remove_shot()
    shot_scene.render.engine = "GAUSSIAN_SPLAT"
    assert np.abs(frame - render(shot_scene)).max() < 1.5 / 255


def test_a_node_linked_straight_to_the_render_gets_the_whole_picture(shot_scene):
    frame, tree = render(shot_scene), shot_scene.compositing_node_group
    invert = tree.nodes.new("CompositorNodeInvert")
    tree.links.new(tree.nodes["Render Layers"].outputs["Image"], invert.inputs["Color"])
    tree.links.new(invert.outputs[0], tree.nodes["Group Output"].inputs[0])
    assert (render(shot_scene)[0, 0] == 1).all()
    invert.mute = True
    assert np.array_equal(render(shot_scene), frame)


def test_hiding_and_the_world_are_animated(shot_scene):
    set_world(shot_scene, (0, 0, 1))
    move_steadily(shot_scene.world.node_tree.nodes["Background"].inputs["Strength"], "default_value", 0, 1)
    splats = bpy.data.objects["blobs"]
    for frame in (1, 3):
        splats.hide_render = frame == 1
        splats.keyframe_insert("hide_render", frame=frame)
    shot_scene.frame_set(1)
    shot_scene.frame_start = shot_scene.frame_end = 3
    bpy.ops.render.render(animation=True)
    frame = read_png(shot_scene.render.frame_path(frame=3))
    assert frame[0, 0].tolist() == [0, 0, 1, 1]
    assert frame[shots.pixel_of(shot_scene, (1, 0, 0))][1] > 0.3


def test_still_splats_are_not_drawn_for_each_moment(shot_scene, monkeypatch):
    draws, draw = [], Pipeline.draw
    monkeypatch.setattr(Pipeline, "draw", lambda *arguments: draws.append(1) or draw(*arguments))
    shot_scene.render.use_motion_blur, shot_scene.gs_film.samples = True, 32
    render(shot_scene)
    assert len(draws) <= 12


def test_a_world_that_the_user_has_coloured_outlasts_the_shot(shot_scene):
    shot_scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = 0, 0, 1, 1
    bpy.ops.gs.remove_shot()
    assert shot_scene.world.node_tree.nodes["Background"].inputs["Color"].default_value[:] == (0, 0, 1, 1)


def test_the_light_is_taken_at_the_parts_of_an_active_empty(shot_scene):
    product = shots.add_cube((1, 0, 0), (0, 1, 0), 0.8)
    product.parent = add_object("Root")
    shots.add_cube((-1, 0, 0), (0, 1, 0), 0.1)
    bpy.context.view_layer.objects.active = product.parent
    bpy.ops.gs.setup_shot()
    assert shot_scene.gs_shot.subject == product


def test_another_view_layer_takes_the_place_of_one_that_is_turned_off(shot_scene):
    shot_scene.gs_shot.use_shadows = True
    first, second, frame = shot_scene.view_layers[0], shot_scene.view_layers.new("Second"), render(shot_scene)
    props = bpy.data.collections.new("Props")
    shot_scene.collection.children.link(props)
    props.objects.link(extra := shots.add_cube((0, -1, 1), (0, 1, 0)))
    shot_scene.collection.objects.unlink(extra)
    first.layer_collection.children["Props"].exclude, first.use = True, False
    assert render(shot_scene)[shots.pixel_of(shot_scene, (0, -1, 1))][:3].argmax() == 1
    first.use = True
    assert np.array_equal(render(shot_scene), frame)
    shot_scene.compositing_node_group.nodes["Render Layers"].layer = second.name
    assert render(shot_scene)[shots.pixel_of(shot_scene, (0, -1, 1))][:3].argmax() == 1


@pytest.mark.parametrize("has_modifier", [False, True])
def test_an_edit_to_one_coefficient_shows(shot_scene, has_modifier):
    splats = bpy.data.objects["blobs"]
    if has_modifier:
        splats.modifiers.new("Idle", "NODES")
    values, frames = splats.data.attributes.new("radiance:sh_5", "FLOAT_VECTOR", "POINT").data, []
    for value in (0.5, -0.5):
        values.foreach_set("vector", np.full(3 * len(values), value, np.float32))
        frames.append(render(shot_scene))
    assert np.abs(frames[0] - frames[1]).max() > 0.02


def test_the_probe_keeps_its_place_in_a_subject_that_turns(shot_scene):
    cube, probe = bpy.data.objects["Cube"], shot_scene.gs_shot.probe
    cube.data.transform(Matrix.Translation((2, 0, 0)))
    bpy.ops.gs.setup_shot()
    bpy.context.view_layer.update()
    height = probe.matrix_world.translation.z - 0.3
    cube.rotation_euler.z, cube.scale = 3.14159, (2, 2, 2)
    bpy.context.view_layer.update()
    wanted = Matrix.Translation((-4, 0, 0.3 + 2 * height))
    assert np.array(probe.matrix_world) == pytest.approx(np.array(wanted), abs=1e-4)
    assert all(probe.lock_location)


def test_a_shadow_catcher_of_the_users_changes_nothing(shot_scene):
    shot_scene.gs_shot.use_shadows = True
    frame = render(shot_scene)
    bpy.ops.mesh.primitive_plane_add(size=5, location=(0, 0, 0.05))
    bpy.context.object.is_shadow_catcher = True
    assert np.array_equal(render(shot_scene), frame)
    bpy.ops.gs.remove_shot()
    assert not bpy.context.object.hide_render


def test_freestyle_draws_over_the_shot(shot_scene):
    frame = render(shot_scene)
    shot_scene.render.use_freestyle = True
    shot_scene.view_layers[0].freestyle_settings.linesets.new("Lines").linestyle.thickness = 1
    assert 0 < (np.abs(render(shot_scene) - frame).max(axis=-1) > 0.1).mean() < 0.3


def test_a_later_bake_leaves_an_earlier_ones_files(shot_scene):
    shot_scene.frame_start = shot_scene.frame_end = 1
    save(shot_scene)
    shot_scene.gs_shot.panorama.unpack(method="WRITE_LOCAL")
    folders = set()
    for shot_scene.camera.location.x in (0, 1):
        bpy.ops.gs.bake_splat_layers()
        folders.add(Path(bpy.path.abspath(shot_scene.gs_shot.bake_folder)))
    assert [len(list(folder.iterdir())) for folder in folders] == [7, 7]


def test_undo_brings_back_the_light_of_its_time(shot_scene):
    bpy.data.objects["Cube"].data.materials.clear()
    bpy.ops.ed.undo_push()
    frame = render(shot_scene)
    bpy.data.objects["Cube"].location.z = -3
    bpy.ops.ed.undo_push()
    render(shot_scene)
    bpy.ops.ed.undo()
    assert np.array_equal(render(bpy.context.scene), frame)


def test_a_bake_is_saved_only_while_it_fits(shot_scene):
    cube, splats, camera = (bpy.data.objects[name] for name in ("Cube", "blobs", "Camera"))
    move_steadily(cube, "location", (0, 0, 0.3), (1, 0, 0.3))
    move_steadily(camera.data, "lens", 50, 60)
    unseen = shots.add_splats(shots.sheet(1, -7, 2, 0.5))  # behind the camera
    shot_scene["height"], height = 1.0, cube.driver_add("scale", 2).driver
    height.type, source = "SUM", height.variables.new().targets[0]
    source.id_type, source.id, source.data_path = "SCENE", shot_scene, '["height"]'
    shot_scene.frame_end = 3
    save(shot_scene)
    bpy.ops.gs.bake_splat_layers()

    def fits():
        save(shot_scene)
        assert not shot_scene.gs_shot.uses_bake
        return shot_scene.gs_shot.bake_fits

    cube.name, shot_scene.cycles.samples, shot_scene.frame_start = "Renamed", 2, 2
    shots.paint(cube, "BsdfDiffuse", (0, 1, 0)).select_set(False)
    add_object("Lamp", bpy.data.lights.new("Lamp", "POINT"))
    shot_scene.frame_set(3)
    cube.location.y, heard = 2, []  # not keyed, so no frame shows it
    bpy.app.handlers.render_complete.append(lambda *_: heard.append("a render"))
    assert fits()
    assert (cube.location.y, shot_scene.frame_current, heard) == (2, 3, [])

    shot_scene["height"] = 1.2
    assert not fits()
    shot_scene["height"] = 1.0
    curve = camera.data.animation_data.action.layers[0].strips[0].channelbags[0].fcurves[0]
    edits = (
        (cube.data, "vertices[3].co", (-0.5, 0.5, 0.6)),
        (curve, "keyframe_points[0].interpolation", "CONSTANT"),  # of which only frame 2 knows
        (splats.data, 'attributes["radiance:base"].data[7].vector', (1, 0, 0, 1)),
        (splats, "is_holdout", True),
        (unseen, "hide_render", True),
        (camera.data, "dof.use_dof", True),
        (shot_scene.world.node_tree, 'nodes["Background"].inputs[0].default_value', (0, 0, 1, 1)),
        (shot_scene, "render.resolution_percentage", 50),
        (shot_scene, "gs_film.use_per_pixel_order", True),
        (shot_scene, "frame_end", 4),
    )
    for owner, path, value in edits:
        before, (parent, _, name) = owner.path_resolve(path), path.rpartition(".")
        before, holder = (
            tuple(before) if isinstance(value, tuple) else before,
            owner.path_resolve(parent) if parent else owner,
        )
        setattr(holder, name, value)
        assert not fits(), path
        setattr(holder, name, before)
    assert fits()

    splats.location.x = 0.5
    frame = render(shot_scene)
    bpy.ops.gs.free_splat_layers()
    assert np.array_equal(render(shot_scene), frame)


@pytest.mark.parametrize("edit", ["none", "sculpted", "moved", "wrapped onto"])
def test_a_proxy_that_the_user_has_worked_on_outlasts_the_shot(shot_scene, edit):
    proxy, cube = shot_scene.gs_shot.proxy, bpy.data.objects["Cube"]
    if edit == "sculpted":
        proxy.data.vertices[0].co.z += 0.01
    elif edit == "moved":
        proxy.location.z = 0.01
    elif edit == "wrapped onto":
        cube.modifiers.new("Wrap", "SHRINKWRAP").target = proxy
    proxy.parent.rotation_euler.z = 1
    with bpy.context.temp_override(selected_editable_objects=[proxy.parent]):
        bpy.ops.object.transform_apply()
    for step in (lambda: None, lambda: bpy.data.collections.remove(shot_scene.gs_shot.casters)):
        mesh = proxy.data.session_uid
        step()
        bpy.ops.gs.setup_shot()
        assert shot_scene.gs_shot.proxy == proxy
        assert (proxy.data.session_uid == mesh) == (edit in {"sculpted", "moved"})
        assert proxy.data.materials[:] == [shot_scene.gs_shot.material]
    bpy.ops.gs.remove_shot()
    kept = [obj for obj in shot_scene.objects if obj.type == "MESH" and obj != cube]
    assert [obj.hide_render for obj in kept] == [True] * (edit != "none")
    assert len(bpy.data.meshes) == 1 + len(kept)


def test_deleting_an_edited_proxy_gives_a_new_one(shot_scene):
    proxy = shot_scene.gs_shot.proxy
    proxy.location.z = 1
    proxy.users_collection[0].objects.unlink(proxy)  # as Delete does while the shot refers to it
    bpy.ops.gs.setup_shot()
    assert shot_scene.objects["Splat Proxy"].location.z == 0


def test_the_start_up_light_is_left_out_until_it_is_touched(shot):  # noqa: F811
    bpy.ops.wm.read_homefile()
    scene, lamp = bpy.context.scene, bpy.data.objects["Light"]
    scene.render.resolution_percentage, scene.render.filepath = 3, f"{bpy.app.tempdir}/frame"
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.gs_shot.light_width, scene.gs_shot.use_shadows = 64, False
    shots.add_splats(shots.sheet(2, -1, 4, 0.3))
    bpy.ops.gs.setup_shot()
    frame = render(scene)
    lamp.location.x += 0.1
    assert np.abs(render(scene) - frame).max() > 0.2
    lamp.hide_render = True
    assert np.array_equal(render(scene), frame)
    lamp.location.x, lamp.hide_render = lamp.location.x - 0.1, False
    for step, is_hidden in ((bpy.ops.gs.setup_shot, True), (bpy.ops.gs.remove_shot, False)):
        step()
        assert lamp.hide_render == lamp.hide_get() == is_hidden


@pytest.mark.parametrize("kind", ["still", "animated", "sculpted"])
def test_a_render_renews_the_proxy_of_edited_splats(shot_scene, kind):
    def reach():
        render(shot_scene)
        return max(vertex.co.x for vertex in proxy.data.vertices)

    proxy = shot_scene.gs_shot.proxy
    splats, first = proxy.parent, [vertex.co[:] for vertex in proxy.data.vertices]
    splats.location.x = 2
    assert reach() > 1
    assert [vertex.co[:] for vertex in proxy.data.vertices] == first
    keep_points(splats.data, np.flatnonzero([point.co.x < 0 for point in splats.data.points]))
    if kind == "animated":
        splats.keyframe_insert("location")
    elif kind == "sculpted":
        proxy.data.vertices[0].co.z += 0.01
    assert (reach() < 0.5) == (kind == "still")
    assert proxy_object.is_edited(proxy) == (kind == "sculpted")
