"""What users go on to do with a shot that is set up."""

import bpy
import numpy as np
import pytest

from blender_gs.raster.pipeline import Pipeline
from tests.blender import shots
from tests.blender.film import move_steadily, set_world
from tests.blender.helpers import add_object, read_png, render
from tests.blender.shots import shot  # noqa: F401


@pytest.fixture
def staged(shot):  # noqa: F811
    shot.cycles.samples = 1
    shots.add_splats(shots.sheet(2, 0, 1.2, shots.patchy))
    shots.add_cube((0, 0, 0.3), (1, 0, 0))
    bpy.ops.gs.setup_shot()
    return shot


def save(scene):
    bpy.ops.wm.save_as_mainfile(filepath=f"{scene.render.filepath}.blend")


def test_a_render_that_cannot_start_leaves_no_setting_changed(staged):
    staged.render.resolution_x, staged.render.image_settings.media_type = 91, "VIDEO"
    staged.render.ffmpeg.format, staged.render.ffmpeg.codec = "MPEG4", "H264"
    for step in (lambda: save(staged), bpy.ops.wm.revert_mainfile):
        with pytest.raises(RuntimeError, match="divisible"):
            bpy.ops.render.render(animation=True)
        assert bpy.context.preferences.filepaths.render_cache_directory == ""
        step()
        assert not bpy.context.scene.render.use_render_cache
    bpy.context.scene.render.image_settings.media_type = "IMAGE"
    assert not render(bpy.context.scene)[0, 0, :3].any()


def test_render_single_layer_does_not_keep_the_last_splats(staged):
    render(staged)
    staged.camera.location.x, staged.render.use_single_layer = 1, True
    frame = render(staged)
    staged.render.use_single_layer = False
    assert np.array_equal(frame, render(staged))


def test_the_splat_engine_gives_the_splats_alone(staged):
    staged.render.engine = "GAUSSIAN_SPLAT"
    frame = render(staged)
    bpy.ops.gs.remove_shot()
    staged.render.engine = "GAUSSIAN_SPLAT"
    assert np.abs(frame - render(staged)).max() < 1.5 / 255


def test_a_node_linked_straight_to_the_render_gets_the_whole_picture(staged):
    frame, tree = render(staged), staged.compositing_node_group
    invert = tree.nodes.new("CompositorNodeInvert")
    tree.links.new(tree.nodes["Render Layers"].outputs["Image"], invert.inputs["Color"])
    tree.links.new(invert.outputs[0], tree.nodes["Group Output"].inputs[0])
    assert (render(staged)[0, 0] == 1).all()
    invert.mute = True
    assert np.array_equal(render(staged), frame)


def test_hiding_and_the_world_are_animated(staged):
    set_world(staged, (0, 0, 1))
    move_steadily(staged.world.node_tree.nodes["Background"].inputs["Strength"], "default_value", 0, 1)
    splats = bpy.data.objects["blobs"]
    for frame in (1, 3):
        splats.hide_render = frame == 1
        splats.keyframe_insert("hide_render", frame=frame)
    staged.frame_set(1)
    staged.frame_start = staged.frame_end = 3
    bpy.ops.render.render(animation=True)
    frame = read_png(staged.render.frame_path(frame=3))
    assert frame[0, 0].tolist() == [0, 0, 1, 1]
    assert frame[shots.pixel_of(staged, (1, 0, 0))][1] > 0.3


def test_still_splats_are_not_drawn_for_each_moment(staged, monkeypatch):
    draws, draw = [], Pipeline.draw
    monkeypatch.setattr(Pipeline, "draw", lambda *arguments: draws.append(1) or draw(*arguments))
    staged.render.use_motion_blur, staged.gs_film.samples = True, 32
    render(staged)
    assert len(draws) <= 12


def test_a_world_that_the_user_has_coloured_outlasts_the_shot(staged):
    staged.world.node_tree.nodes["Background"].inputs["Color"].default_value = 0, 0, 1, 1
    bpy.ops.gs.remove_shot()
    assert staged.world.node_tree.nodes["Background"].inputs["Color"].default_value[:] == (0, 0, 1, 1)


def test_the_light_is_taken_at_the_parts_of_an_active_empty(staged):
    product = shots.add_cube((1, 0, 0), (0, 1, 0), 0.8)
    product.parent = add_object("Root")
    shots.add_cube((-1, 0, 0), (0, 1, 0), 0.1)
    bpy.context.view_layer.objects.active = product.parent
    bpy.ops.gs.setup_shot()
    assert staged.gs_shot.subject == product


@pytest.mark.parametrize(("name", "step"), [("Camera", render), ("Cube", save)])
def test_a_bake_lasts_until_something_is_moved(staged, name, step):
    move_steadily(bpy.data.objects["Cube"], "location", (0, 0, 0.3), (1, 0, 0.3))
    staged.frame_end = 1
    save(staged)
    bpy.ops.gs.bake_splat_layers()
    moved = bpy.data.objects[name]
    moved.name = "Renamed"
    add_object("Lamp", bpy.data.lights.new("Lamp", "SUN"))
    staged.frame_set(1)
    step(staged)
    assert staged.gs_shot.bake_folder
    moved.location.x += 1
    if moved.animation_data:
        moved.keyframe_insert("location")
    step(staged)
    assert not staged.gs_shot.bake_folder
