"""Colour management, the world behind the splats, and the vignette."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from tests.blender import shots
from tests.blender.film import balls, encoded, linear, move_steadily, render_light, set_world
from tests.blender.helpers import (
    add_camera,
    assert_shows,
    blobs,
    expected,
    import_splats,
    placed,
    read_png,
    render,
)
from tests.film.shrinking import shrunk
from tests.raster.measures import psnr
from tests.synthetic import ring_of_cameras, write_colmap_text

SPLATS = blobs(degree=0)  # no color above 1, which a PNG with straight alpha would clip
# From linear Rec. 709, as the ACES reference configuration has it.
TO_ACESCG = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0135], [0.0206, 0.1096, 0.8698]])


def shot(splats=SPLATS):
    add_camera()
    return [placed(splats, import_splats(splats))]


def test_a_new_scene_with_agx_and_a_grey_world_shows_the_photos_colors(scene):
    scene.world = bpy.data.worlds.new("World")
    assert scene.view_settings.view_transform == "AgX"
    shown = shot()
    assert_shows(render(scene), scene, shown)


def test_so_does_a_scene_whose_user_picks_the_engine_by_hand(scene):
    scene.render.engine = "CYCLES"
    shown = shot()
    assert scene.view_settings.view_transform == "AgX"
    scene.render.engine = "GAUSSIAN_SPLAT"
    assert_shows(render(scene), scene, shown)


def test_going_back_to_agx_is_respected(scene):
    shot()
    scene.view_settings.view_transform = "AgX"
    import_splats(SPLATS)
    render(scene)
    assert scene.view_settings.view_transform == "AgX"


@pytest.mark.parametrize(
    ("group", "name", "value"),
    [
        ("view_settings", "view_transform", "Filmic"),
        ("view_settings", "look", "AgX - Punchy"),
        ("view_settings", "exposure", 1),
        ("display_settings", "display_device", "Display P3"),
    ],
)
def test_a_users_color_management_stays_and_gets_linear_light(scene, group, name, value):
    setattr(getattr(scene, group), name, value)
    transform, shown = scene.view_settings.view_transform, shot()
    light = render_light(scene)
    assert (getattr(getattr(scene, group), name), scene.view_settings.view_transform) == (value, transform)
    assert scene.render.dither_intensity == 1
    np.testing.assert_allclose(light[..., :3], linear(expected(scene, shown)[..., :3]), atol=3e-3)


def test_splats_and_world_meet_in_the_working_space(scene):
    bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=False)
    background = (0.2, 0.5, 0.9)
    set_world(scene, TO_ACESCG @ linear(np.array(background)))
    shown = shot()
    assert_shows(render(scene), scene, shown, background)
    wanted = linear(expected(scene, shown, background)[..., :3]) @ TO_ACESCG.T
    np.testing.assert_allclose(render_light(scene)[..., :3], wanted, atol=3e-3)


def test_the_worlds_color_lies_behind_the_splats(scene):
    set_world(scene, (0.1, 0.2, 0.4), strength=2)
    shown = shot()
    assert_shows(render(scene), scene, shown, encoded(np.array([0.2, 0.4, 0.8])))


@pytest.mark.parametrize("has_region", [False, True])
def test_a_textured_world_lies_behind_the_splats_in_every_frame(scene, has_region):
    set_world(scene, (1, 0, 0))
    shown, tree = shot(), scene.world.node_tree
    paint = tree.nodes.new("ShaderNodeVectorMath")
    paint.operation, paint.inputs[1].default_value = "MULTIPLY_ADD", (0.3, 0.3, 0.3)
    tree.links.new(tree.nodes.new("ShaderNodeTexCoord").outputs["Generated"], paint.inputs[0])
    tree.links.new(paint.outputs[0], tree.nodes["Background"].inputs["Color"])
    move_steadily(paint.inputs[2], "default_value", (0.4, 0.4, 0.4), (0.6, 0.6, 0.6))
    shots.add_cube((0, 0, 0), (5, 0, 0))  # which this engine leaves out
    scene.frame_end, scene.render.use_border, scene.render.border_min_x = 3, has_region, 0.5
    bpy.ops.render.render(animation=True)
    splats, directions = expected(scene, shown), shots.rays(scene)[1]
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    for frame in (1, 2, 3):
        wanted = splats[..., :3] + (1 - splats[..., 3:]) * encoded(0.3 * directions + 0.3 + 0.1 * frame)
        picture, part = read_png(scene.render.frame_path(frame=frame)), np.s_[:, 45 * has_region :]
        assert psnr(picture[part][..., :3], wanted[part]) > 50
    assert bpy.context.object.visible_camera


@pytest.mark.parametrize(("clip_end", "is_seen"), [(100, True), (50, False)])
def test_a_trained_sky_shows_beyond_a_default_clip_end(scene, clip_end, is_seen):
    shots.aim(add_camera(clip_end=clip_end), (0, 0, 0), (0, 1, 0))
    import_splats(replace(balls([(0, 3000, 0)], 500), sky=np.array([True]))).matrix_world = np.eye(4)
    assert (render(scene)[30, 45, 0] > 0.9) == is_seen


def test_an_animated_world_of_color_and_value_nodes(scene):
    set_world(scene, (1, 0, 0))
    shown, tree = shot(), scene.world.node_tree
    color, strength = (tree.nodes.new(f"ShaderNode{kind}").outputs[0] for kind in ("RGB", "Value"))
    tree.links.new(color, tree.nodes["Background"].inputs["Color"])
    tree.links.new(strength, tree.nodes["Background"].inputs["Strength"])
    color.default_value = 0.1, 0.2, 0.4, 1
    move_steadily(strength, "default_value", 0, 2)
    scene.frame_end = 3
    bpy.ops.render.render(animation=True)
    for frame in (1, 2, 3):
        background = encoded((frame - 1) * np.array([0.1, 0.2, 0.4]))
        assert_shows(read_png(scene.render.frame_path(frame=frame)), scene, shown, background)


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0.5, 0.5)])
def test_only_the_default_dither_is_turned_off(scene, before, after):
    scene.render.dither_intensity = before
    shot()
    assert (scene.view_settings.view_transform, scene.render.dither_intensity) == ("Standard", after)


@pytest.mark.parametrize("supersampling", [1, 2])
def test_a_transparent_film_keeps_the_splats_coverage(scene, supersampling):
    set_world(scene, (1, 0, 0))
    shown = shot()
    scene.render.film_transparent = True
    scene.gs_film.use_auto_supersampling, scene.gs_film.supersampling = False, supersampling
    frame = render(scene)
    scene.render.resolution_percentage = 100 * supersampling
    wanted = shrunk(expected(scene, shown), supersampling)
    assert psnr(frame[..., 3], wanted[..., 3]) > 50
    # A PNG's alpha is straight, and laid over black it is the same picture again.
    assert psnr(frame[..., :3] * frame[..., 3:], wanted[..., :3]) > 45


@pytest.mark.parametrize("is_blurred", [False, True])
def test_the_vignette_is_left_out_until_it_is_asked_for(scene, is_blurred):
    shown = shot(blobs(degree=0, vignette=0.9))
    scene.camera.data.lens, scene.render.use_motion_blur = 100, is_blurred
    assert_shows(render(scene), scene, shown)
    scene.gs_film.use_vignette = True
    y, x = np.mgrid[-29.5:30, -44.5:45]
    plain = expected(scene, shown)[..., :3]
    odds = plain / (1 - plain) * np.exp(0.9 * (1 / 3 - (x * x + y * y) / (45**2 + 30**2)))[..., None]
    assert psnr(plain, odds / (1 + odds)) < 35
    assert psnr(render(scene)[..., :3], odds / (1 + odds)) > 50


@pytest.mark.parametrize("size", [(90, 60), (90, 30), (45, 60)])
def test_a_captures_camera_shows_its_photos_vignette_in_any_format(scene, tmp_path, size):
    write_colmap_text(
        tmp_path / "sparse/0", ring_of_cameras(3, 90, 60), SPLATS.positions, np.zeros((60, 3), int)
    )
    bpy.ops.gs.import_capture(filepath=str(tmp_path))
    splats = replace(SPLATS, log_scales=SPLATS.log_scales + 1.5, vignette=0.9)
    shown = [placed(splats, import_splats(splats))]
    scene.render.resolution_x, scene.render.resolution_y = width, height = size
    scene.gs_film.use_auto_supersampling = False
    x, y = (np.indices((height, width))[::-1] + 0.5 - np.reshape(size, (2, 1, 1)) / 2) * 90 / width
    y *= scene.render.pixel_aspect_y / scene.render.pixel_aspect_x / scene.camera.data.gs_photo.focal_ratio
    plain = expected(scene, shown)[..., :3]
    odds = (
        plain
        / (1 - plain)
        * np.exp(0.9 * (1 / 3 - np.minimum((x * x + y * y) / (45**2 + 30**2), 1)))[..., None]
    )
    assert psnr(plain, odds / (1 + odds)) < 35
    assert psnr(render(scene)[..., :3], odds / (1 + odds)) > 50
    scene.gs_film.use_photo_vignette = False
    assert_shows(render(scene), scene, shown)
