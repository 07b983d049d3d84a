"""What the capture does to the meshes, and they to it."""

import math

import bpy
import numpy as np
import pytest
from mathutils import Vector

from blender_gs.compositing import proxy
from tests.blender import shots
from tests.blender.film import linear, move_steadily, set_world
from tests.blender.helpers import add_object, expected, placed, render
from tests.blender.shots import shot  # noqa: F401

# ruff: noqa: F811
WALLS = {
    (0, -1): (0.8, 0.1, 0.1),
    (0, 1): (0.1, 0.8, 0.1),
    (1, -1): (0.1, 0.1, 0.8),
    (1, 1): (0.8, 0.8, 0.1),
    (2, -1): (0.1, 0.8, 0.8),
    (2, 1): (0.8, 0.1, 0.8),
}


@pytest.fixture
def fine_proxy(shot, monkeypatch):
    monkeypatch.setattr(proxy, "GRID_SIDE", 112)
    monkeypatch.setattr(proxy, "VIEW_SIDE", 320)


def add_room(scene, color=None):
    shots.aim(scene.camera, (0, -5, 0), (0, 0, 0))
    return shots.add_splats(
        *(shots.sheet(axis, 6 * side, 6, color or own, 24) for (axis, side), own in WALLS.items())
    )


def wall_light(axis, side):
    return linear(np.array(WALLS[axis, side]))


@pytest.mark.parametrize("engine", shots.ENGINES)
def test_a_chrome_ball_shows_each_wall_in_its_place(shot, engine):
    shot.render.engine = engine
    add_room(shot)
    shots.add_ball((0, 0, 0), 1, "BsdfAnisotropic", Roughness=0)
    bpy.ops.gs.setup_shot()
    frame = shots.render_layers(shot)["final"]
    for axis, side in WALLS.keys() - {(1, 1)}:
        normal = (side * Vector(np.eye(3)[axis]) + Vector((0, -1, 0))).normalized()
        assert frame[shots.pixel_of(shot, normal)][:3] == pytest.approx(wall_light(axis, side), abs=0.04)


def test_a_pane_shows_what_is_behind_it_in_its_true_place(shot):
    shots.aim(shot.camera, (0, -5, 0), (0, 0, 0))
    wall = shots.sheet(1, 2, 4, shots.patchy, 32)
    wall.positions[:, 1] += 0.002 * np.square(wall.positions).sum(axis=1)  # one order for every view
    shots.add_splats(wall)
    bpy.ops.mesh.primitive_cube_add(size=1, scale=(1.6, 0.01, 1.6))
    shots.paint(bpy.context.object, "BsdfRefraction", (1, 1, 1), Roughness=0, IOR=1.5)
    shot.gs_shot.light_width = 256
    bpy.ops.gs.setup_shot()
    layers = shots.render_layers(shot)
    pane = layers["meshes"][..., 3] == 1
    assert pane.sum() > 1000
    assert np.abs(layers["final"][..., :3] - shots.splat_light(shot, wall)[0])[pane].mean() < 0.03


def test_a_white_ball_vanishes_in_a_grey_room(shot):
    add_room(shot, 0.6)
    shots.add_ball((0, 0, 0), 1, "BsdfDiffuse")
    shot.gs_shot.use_shadows = True
    bpy.ops.gs.setup_shot()
    layers = shots.render_layers(shot)
    ball = layers["meshes"][..., 3] == 1
    assert layers["final"][ball][:, :3].mean() == pytest.approx(linear(np.array(0.6)), rel=0.03)


@pytest.mark.parametrize("persistent", [False, True])
def test_the_light_follows_the_object(shot, persistent):
    shot.render.use_persistent_data = persistent
    shots.aim(shot.camera, (0, -5, 0), (0, 0, 0))
    # Behind the camera and past the proxy's end, so that only a new panorama can tell.
    shots.add_splats(shots.sheet(1, -30, 60, lambda at: np.where(at[:, :1] < 20, (0.8, 0, 0), (0, 0.8, 0))))
    ball = shots.add_ball((0, 0, 0), 1, "BsdfAnisotropic", Roughness=0)
    shot.camera.parent = ball
    move_steadily(ball, "location", (0, 0, 0), (50, 0, 0))
    shot.frame_set(1)
    bpy.ops.gs.setup_shot()
    shot.frame_end, shot.frame_step, shot.gs_shot.use_layers_file = 3, 2, True
    bpy.ops.render.render(animation=True)
    for frame, channel in ((1, 0), (3, 1)):
        middle = shots.read_exr(f"{shot.render.filepath}layers_{frame:04}.exr")["final"][30, 45, :3]
        assert middle == pytest.approx(0.6 * np.eye(3)[channel], abs=0.05)


@pytest.mark.parametrize("engine", shots.ENGINES)
@pytest.mark.usefixtures("fine_proxy")
def test_a_shadow_falls_over_a_tables_edge_onto_the_ground(shot, engine):
    shot.render.engine, shot.gs_shot.use_shadows, shot.gs_shot.use_sky = engine, True, False
    shots.aim(shot.camera, (1, -6, 5), (1, 0, 0.5))
    parts = shots.sheet(2, 0, 6, 0.4, 40), shots.sheet(2, 1, 0.9, 0.6, 24)
    shots.add_splats(*parts)
    low, high = np.array([0, -0.3, 1]), np.array([0.6, 0.3, 2])
    shots.add_cube((low + high) / 2, (0, 0, 0)).scale = high - low
    bpy.context.view_layer.update()
    sun = add_object("Sun", bpy.data.lights.new("Sun", "SUN"), rotation_euler=(0, -math.pi / 4, 0))
    sun.data.energy, sun.gs_shot.is_captured_light, shot.gs_shot.use_lamps = 10, True, True
    bpy.ops.gs.setup_shot()
    layers = shots.render_layers(shot)

    eye, directions = shots.rays(shot)
    table, to_sun = ((-1, -1, 0.99), (1, 1, 1)), np.array([-1, 1e-9, 1])
    reach = np.minimum(shots.box_distance(eye, directions, *table), -eye[2] / directions[..., 2])
    points = eye + directions * reach[..., None] + (0, 0, 0.01)
    by_cube, by_table = (
        np.isfinite(shots.box_distance(points, to_sun, *box)) for box in ((low, high), table)
    )
    is_seen = shots.inside(shots.box_coverage(shot, low, high)[..., 0] == 0)
    light = layers["final"][..., :3].sum(axis=-1) / shots.splat_light(shot, *parts)[0].sum(axis=-1)
    for surface in (points[..., 2] > 0.5, points[..., 2] < 0.5):
        shaded = shots.inside(by_cube & ~by_table & surface) & is_seen
        assert shaded.sum() > 5
        assert np.median(light[shaded]) < 0.3
    lit = shots.inside(~by_cube & ~by_table, 3) & is_seen
    assert np.percentile(np.abs(light[lit] - 1), 95) < 0.05

    mesh = shot.gs_shot.proxy
    for x, y, z in ((0.5, -0.5, 1), (-0.7, 0.7, 1), (1.6, 0, 0), (-2, -2, 0)):
        assert mesh.ray_cast((x, y, 3), (0, 0, -1))[1].z == pytest.approx(z, abs=0.03)


def test_the_proxy_keeps_a_floor_between_walls_of_a_few_huge_splats(shot, monkeypatch):
    monkeypatch.setattr(proxy, "GRID_SIDE", 64)
    shots.aim(shot.camera, (0, -2, 1.5), (0, 0, 0))
    walls = (shots.sheet(axis, side, 3, 0.6, 7) for axis in (0, 1) for side in (-3, 3))
    shots.add_splats(shots.sheet(2, 0, 3, 0.4, 40), *walls)
    shots.add_cube((0, 0, 0.5), (0, 0, 0), 0.4)
    bpy.ops.gs.setup_shot()
    for place in ((0.1, 0.1), (1, 1), (-1.5, 0.5)):
        is_hit, point, *_ = shot.gs_shot.proxy.ray_cast((*place, 1), (0, 0, -1))
        assert (is_hit, point.z) == (True, pytest.approx(0, abs=0.05))


def faint(splats, logit):
    splats.opacity_logits[:] = logit
    return splats


@pytest.mark.usefixtures("fine_proxy")
def test_the_proxy_lies_on_a_glossy_surfaces_thin_skin(shot):
    skin = faint(shots.sheet(2, 0, 6, 0.5, 60), -2.7)
    assert 0.25 < shots.splat_light(shot, skin)[2][30, 45] < 0.45
    shots.add_splats(skin, shots.sheet(2, -0.4, 9, 0.5, 90))
    shots.add_cube((0, 0, 0.5), (0, 0, 0))
    bpy.ops.gs.setup_shot()
    assert shot.gs_shot.proxy.ray_cast((0.3, 0.2, 3), (0, 0, -1))[1].z == pytest.approx(0, abs=0.1)


def test_a_haze_leaves_no_bright_rim_between_a_mesh_and_its_shadow(shot):
    shots.add_splats(shots.sheet(2, 0, 4, 0.5), faint(shots.sheet(2, 2, 4, 0.5), -5))
    shots.add_ball((0, 0, 0.7), 0.7, "BsdfDiffuse", (0, 0, 0))
    shot.gs_shot.use_shadows, shot.cycles.samples = True, 64
    bpy.ops.gs.setup_shot()
    layers = shots.render_layers(shot)
    alpha = layers["ViewLayer.Combined"][..., 3]
    rim = (alpha > 0.5) & (alpha < 0.9) & (layers["Splat Shadows.Shadow Catcher"][..., 0] < 0.7)
    assert rim.any()
    assert layers["shadow"][rim, :3].max() < 0.75


@pytest.mark.usefixtures("fine_proxy")
def test_a_chrome_ball_reflects_its_own_shade(shot):
    shots.aim(shot.camera, (0, -5, 0.7), (0, 0, 0.7))
    shots.add_splats(shots.sheet(2, 0, 4, 0.7))
    shots.add_ball((0, 0, 0.7), 0.7, "BsdfAnisotropic", Roughness=0)
    bpy.ops.gs.setup_shot()
    row, column = shots.pixel_of(shot, (0, -0.4, 0.125))  # which looks back at (0, -0.35, 0)
    light = []
    for shot.gs_shot.use_shadows in (False, True):
        light.append(shots.render_layers(shot)["meshes"][row, column - 2 : column + 2, :3].mean())
    # A ball hides (radius / distance)³ of a level surface's sky.
    assert light[1] / light[0] == pytest.approx(1 - 0.85 * (0.7 / math.hypot(0.7, 0.35)) ** 3, abs=0.12)


def test_splats_keep_their_colours_and_highlights_do_not_clip(shot):
    floor = shots.sheet(2, -1, 5, lambda at: (shots.patchy(at) - 0.2) / 0.6)
    splats = shots.add_splats(floor)
    strengths = {-1.5: 0.5, -0.5: 1, 0.5: 2, 1.5: 6}
    for x, strength in strengths.items():
        shots.add_cube((x, 0, 0), (strength,) * 3, 0.5)
    shot.view_settings.view_transform, shot.gs_film.has_chosen_colors = "AgX", False
    bpy.ops.gs.setup_shot()
    frame = render(shot)
    levels = [round(255 * frame[shots.pixel_of(shot, (x, 0, 0))][0]) for x in strengths]
    assert levels[0] == 188
    assert levels == sorted(set(levels))
    assert levels[-1] < 255
    bare = shots.inside(shots.box_coverage(shot, (-1.8, -0.3, -0.3), (1.8, 0.3, 0.3))[..., 0] == 0)
    assert np.abs(frame - expected(shot, [placed(floor, splats)]))[bare][:, :3].max() < 1 / 255
    assert shots.render_layers(shot)["final"].max() == pytest.approx(6, rel=1e-3)


@pytest.mark.parametrize("textured", [False, True])
def test_the_users_world_shows_and_shines_through_gaps(shot, textured):
    shots.add_splats(shots.sheet(2, -1, 0.5, 0.5))
    bpy.ops.curve.primitive_bezier_circle_add()  # a path is no subject
    bpy.ops.gs.setup_shot()
    ball = shots.add_ball((0, 0, 0), 0.6, "BsdfAnisotropic", Roughness=0)
    set_world(shot, (0.1, 0.2, 0.6))
    if textured:
        tree = shot.world.node_tree
        color = tree.nodes.new("ShaderNodeRGB").outputs[0]
        color.default_value = 0.1, 0.2, 0.6, 1
        tree.links.new(color, tree.nodes["Background"].inputs["Color"])
    frame = shots.render_layers(shot)["final"]
    for pixel in ((2, 2), (27, 45)):
        assert frame[pixel] == pytest.approx((0.1, 0.2, 0.6, 1), abs=0.005)
    assert shot.gs_shot.subject == ball
    shot.gs_shot.use_transparent = True
    frame = shots.render_layers(shot)["final"]
    assert (frame[2, 2].max(), frame[27, 45, 3]) == (0, 1)
