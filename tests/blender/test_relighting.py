"""Lamps that light the splats, against the inverse square law."""

import math

import bpy
import numpy as np
import pytest

from blender_gs.compositing import proxy, relighting
from blender_gs.core.splats import SH_DC
from blender_gs.formats.splat_files import read_splats
from blender_gs.scene.modifiers.node_builder import settings_of
from blender_gs.scene.splats.point_data import read_attribute, write_columns
from blender_gs.shot import glow_lamps, stand_ins
from blender_gs.shot.lamps import glowing_inputs
from tests.blender import shots
from tests.blender.film import balls, encoded, linear, move_steadily, set_world
from tests.blender.helpers import add_object
from tests.blender.shots import shot  # noqa: F401

# ruff: noqa: F811
GREY = 0.4
COLOUR, WATTS, PLACE = np.array([1, 0.5, 0.2]), 100, np.array([-1.0, 0, 1.5])
TINT = "gs_captured_light"


@pytest.fixture
def floor(shot, monkeypatch):
    monkeypatch.setattr(proxy, "GRID_SIDE", 80)
    monkeypatch.setattr(proxy, "VIEW_SIDE", 160)
    shot.gs_shot.use_lamps, shot.cycles.samples = True, 8
    return shots.add_splats(shots.sheet(2, 0, 12, GREY, 80))


def add_lamp():
    lamp = add_object("Lamp", bpy.data.lights.new("Lamp", "POINT"), location=PLACE)
    lamp.data.energy, lamp.data.color, lamp.data.shadow_soft_size = WATTS, COLOUR, 0
    return lamp


def floor_points(scene):
    eye, directions = shots.rays(scene)
    return eye - directions * (eye[2] / directions[..., 2:])


def albedo():
    return linear(np.array(GREY)) / bpy.context.scene.gs_shot.brightness


def lamplight(points, place=PLACE):
    """What the floor sends back. Blender's watts give an irradiance of 1 / (4 pi) at a distance of one."""
    distances = np.linalg.norm(place - points, axis=-1, keepdims=True)
    return albedo() / np.pi * COLOUR * WATTS / (4 * np.pi) * place[2] / distances**3


def added(layers):
    return (layers["final"] - layers["plate"])[..., :3]


@pytest.mark.parametrize(
    ("overhead", "wanted"), [(0.9, linear(np.array(0.9))), (0.1, linear(np.array(GREY)) / 0.75)]
)
def test_the_captured_light_is_that_of_the_sky_but_never_too_weak_for_the_floor(
    shot, floor, overhead, wanted
):
    directions = np.random.default_rng(0).normal(size=(20_000, 3))
    directions = (
        directions[directions[:, 2] > 0] / np.linalg.norm(directions, axis=1)[directions[:, 2] > 0, None]
    )
    shots.add_splats(balls(60 * directions + (0, 0, 5), 1.5, overhead))
    shot.cursor.location.z = 2
    bpy.ops.gs.setup_shot()
    assert shot.gs_shot.brightness == pytest.approx(wanted, rel=0.05)


@pytest.mark.parametrize("engine", shots.ENGINES)
def test_a_lamp_adds_its_light_but_for_the_shadow_of_a_mesh(shot, floor, engine):
    shot.render.engine = engine
    add_lamp()
    low, high = np.array([-0.25, -0.25, 0.2]), np.array([0.25, 0.25, 0.7])
    shots.add_cube((low + high) / 2, (0, 0, 0), 0.5)
    bpy.ops.gs.setup_shot()
    light, points = added(shots.render_layers(shot)), floor_points(shot)
    is_shaded = np.isfinite(shots.box_distance(points, PLACE - points, low, high))
    is_seen = shots.inside(shots.box_coverage(shot, low, high)[..., 0] == 0)
    assert (
        np.percentile(np.abs(light / lamplight(points) - 1)[shots.inside(~is_shaded, 2) & is_seen], 95) < 0.1
    )
    assert np.median(light[shots.inside(is_shaded) & is_seen]) < 0.003


def test_the_capture_shades_itself_and_a_lamps_shadow_keeps_the_captured_light(shot, floor):
    shots.add_splats(shots.sheet(2, 0.6, 0.4, GREY)).location.x = -1
    shots.add_cube((1, 0, 0.3), (0, 0, 0), 0.6)
    shot.gs_shot.use_shadows = True
    bpy.ops.gs.setup_shot()
    unlit = shots.render_layers(shot)
    assert "lamps" not in unlit
    add_lamp()
    change = (shots.render_layers(shot)["final"] - unlit["final"])[..., 0]
    assert change.min() > -0.01
    assert change[shots.pixel_of(shot, (-1, -0.4, 0))] < 0.2 * change[shots.pixel_of(shot, (-1, -1.2, 0))]


@pytest.mark.parametrize("by_area_lamps", [False, True])
def test_a_glowing_ball_lights_as_a_lamp_of_its_power_does(shot, floor, by_area_lamps, monkeypatch):
    ball = shots.add_ball(PLACE, 0.1, "Emission", COLOUR, Strength=WATTS / (4 * (math.pi * 0.2) ** 2))
    ball.scale = 2, 2, 2
    bpy.ops.gs.setup_shot()
    if by_area_lamps:  # Those that are made for EEVEE, but in Cycles, which needs no minute to compile them.
        shot.render.engine = "BLENDER_EEVEE"
        glow_lamps.renew(shot)
        monkeypatch.setattr(glow_lamps, "renew", lambda scene: None)
        shot.render.engine, ball.gs_shot.is_captured_light = "CYCLES", True
        add_lamp().data.energy = 0  # which keeps the lamps' view layer
    light, wanted = added(shots.render_layers(shot))[30:], lamplight(floor_points(shot))[30:]
    assert light.mean(axis=(0, 1)) == pytest.approx(wanted.mean(axis=(0, 1)), rel=0.12)


@pytest.mark.parametrize("switch", ["is_captured_light", "use_lamps", "hide_render"])
def test_a_lamp_can_be_kept_from_the_splats(shot, floor, switch):
    lamp, other = add_lamp(), add_lamp()
    other.data.energy = 0
    bpy.ops.gs.setup_shot()
    owner = {"is_captured_light": lamp.gs_shot, "use_lamps": shot.gs_shot, "hide_render": lamp}[switch]
    setattr(owner, switch, not getattr(owner, switch))
    assert np.abs(added(shots.render_layers(shot))).max() < 1e-6
    bpy.ops.gs.remove_shot()
    assert not any(each.light_linking.receiver_collection for each in (lamp, other))


def test_day_turns_to_dusk_while_a_lamp_moves(shot, floor):
    move_steadily(add_lamp(), "location", PLACE, np.add(PLACE, (2, 0, 0)))
    shots.add_ball((0, -2, 1.2), 0.15, "BsdfAnisotropic", Roughness=0)
    bpy.ops.gs.setup_shot()
    move_steadily(shot, f'["{TINT}"]', (1.0, 1.0, 1.0), (0.0, 0.2, 0.4))
    shot.frame_end, shot.gs_shot.use_layers_file = 3, True
    bpy.ops.render.render(animation=True)
    mirrored = []
    for frame, tint in enumerate([(1, 1, 1), (0.5, 0.6, 0.7), (0, 0.2, 0.4)]):
        final = shots.read_exr(f"{shot.render.filepath}layers_{frame + 1:04}.exr")["final"][..., :3]
        wanted = linear(np.array(GREY)) * tint + lamplight(floor_points(shot), np.add(PLACE, (frame, 0, 0)))
        assert np.percentile(np.abs(final / wanted - 1), 80) < 0.06
        mirrored.append(final[shots.pixel_of(shot, (0, -2, 1.2))] / np.maximum(tint, 0.01))
    assert mirrored[1] == pytest.approx(mirrored[0], rel=0.05)


def test_a_new_sky_shows_untinted_and_lights_the_splats(shot, floor):
    shots.aim(shot.camera, (0, -5, 1), (0, 0, 1))
    bpy.ops.gs.setup_shot()
    set_world(shot, (0.1, 0.2, 0.6))
    shot[TINT], shot.gs_shot.use_world_as_sky = (0.0, 0.0, 0.0), True
    final = shots.render_layers(shot)["final"][..., :3]
    assert final[:10].mean(axis=(0, 1)) == pytest.approx((0.1, 0.2, 0.6), rel=0.01)
    assert final[50:].mean(axis=(0, 1)) == pytest.approx(albedo() * np.array((0.1, 0.2, 0.6)), rel=0.1)


def test_baked_light_is_exported_and_leaves_the_frame_as_it_was(shot, floor, tmp_path):
    add_lamp()
    bpy.ops.gs.setup_shot()
    shot[TINT] = 0.5, 0.5, 0.5
    frame, names = shots.render_layers(shot)["final"], set(bpy.data.objects.keys())
    bpy.ops.gs.bake_light()
    assert set(bpy.data.objects.keys()) - names == {f"{floor.name} Relit"}
    assert np.array_equal(shots.render_layers(shot)["final"], frame)
    bpy.ops.gs.export_splats(filepath=str(tmp_path / "lit.ply"), original_coordinates=True)
    splats = read_splats(tmp_path / "lit.ply")
    wanted = encoded(0.5 * linear(np.array(GREY)) + lamplight(splats.positions))
    assert np.abs(0.5 + SH_DC * splats.sh[:, 0] - wanted).max() < 0.04


def test_the_baked_copy_is_rendered_wherever_no_shot_lights_the_original(shot, floor):
    def rendered():
        bpy.context.view_layer.update()
        return [obj for obj in shot.objects if obj.type == "POINTCLOUD" and not obj.hide_render]

    bpy.ops.gs.setup_shot()
    shot[TINT] = 0.5, 0.5, 0.5
    bpy.ops.gs.bake_light()
    copy = bpy.context.object
    for shot.render.engine, wanted in (("GAUSSIAN_SPLAT", copy), ("CYCLES", floor)):
        assert rendered() == [wanted]
    bpy.ops.gs.remove_shot()
    assert rendered() == [copy]


def test_relit_colours_scale_the_light_in_every_direction():
    random = np.random.default_rng(0)
    base, gains = random.uniform(-1, 1, (200, 3)), random.uniform(0.3, 3, (200, 3))
    new_base, factors = relighting.relit_colours(base, gains)
    for shading, tolerance in ((0, 1e-6), (0.05, 0.08)):
        before, after = 0.5 + SH_DC * base + shading, 0.5 + SH_DC * new_base + shading * factors
        assert linear(after) / linear(before) == pytest.approx(gains, rel=tolerance)


def test_a_mesh_reflects_in_a_glossy_floor(shot, floor):
    shots.add_cube((0, 0, 1), (0.6, 0, 0), 0.6)
    shot.gs_shot.use_shadows, shot.gs_shot.use_lamps, shot.cycles.samples = True, False, 8
    bpy.ops.gs.setup_shot()
    redness = []
    for shot.gs_shot.floor_reflection in (0, 0.1):
        final = shots.render_layers(shot)["final"]
        row, column = shots.pixel_of(shot, (0, 0, -1))  # its mirror image
        redness.append((final[..., 0] - final[..., 1])[row - 1 : row + 2, column - 1 : column + 2].mean())
    assert redness[0] < 0.01
    assert redness[1] == pytest.approx(0.1 * 0.6, rel=0.3)


@pytest.fixture
def box(shot, monkeypatch):
    """A captured box with a red back, on a floor before a mirror, in the sun."""
    monkeypatch.setattr("blender_gs.shot.stand_ins.FACES", 1000)
    monkeypatch.setattr("blender_gs.shot.stand_ins.TEXTURE_SIZE", 128)
    sides = [(axis, side) for axis in range(3) for side in (-0.4, 0.4)]
    colours = {(1, 0.4): (0.9, 0.1, 0.1)}  # the back
    box = shots.add_splats(
        *(shots.sheet(*each, 0.38, colours.get(each, (0.1, 0.1, 0.9)), 20) for each in sides)
    )
    for place, turn, kind, inputs in (
        ((0, 0, -0.5), 0, "BsdfDiffuse", {}),
        ((0, 1.5, 0), math.pi / 2, "BsdfAnisotropic", {"Roughness": 0}),
    ):
        bpy.ops.mesh.primitive_plane_add(size=8, location=place, rotation=(turn, 0, 0))
        shots.paint(bpy.context.object, kind, (1, 1, 1), **inputs)
    add_object("Sun", bpy.data.lights.new("Sun", "SUN"), rotation_euler=(0, -1, 0)).data.energy = 3
    return box


@pytest.mark.parametrize("engine", shots.ENGINES)
def test_a_captured_object_shows_its_back_in_a_mirror_and_casts_a_shadow(shot, box, engine):
    shot.render.engine = engine
    bpy.ops.gs.setup_shot()
    box.location.x = -0.5  # The stand-in follows.
    final = shots.render_layers(shot)["final"][..., :3]
    assert final[shots.pixel_of(shot, (-0.5, -0.4, 0))] == pytest.approx(
        linear(np.array((0.1, 0.1, 0.9))), abs=0.02
    )
    assert (
        final[shots.pixel_of(shot, (0.6, 0, -0.5))][1] < 0.2 * final[shots.pixel_of(shot, (0.6, -1, -0.5))][1]
    )
    if engine == "CYCLES":
        mirrored = final[shots.pixel_of(shot, (-0.5, 2.6, 0))]
        assert mirrored == pytest.approx(linear(np.array((0.9, 0.1, 0.1))), abs=0.1)
    bpy.ops.gs.remove_shot()
    assert (len(bpy.data.meshes), len(bpy.data.materials), len(bpy.data.node_groups)) == (2, 2, 0)


def test_a_stand_in_follows_edits_and_duplicates(shot, box):
    def shadows():
        final = shots.render_layers(shot)["final"][..., 1]
        lit = final[shots.pixel_of(shot, (0.6, 0.9, -0.5))]
        return [final[shots.pixel_of(shot, (0.6, y, -0.5))] < 0.2 * lit for y in (0, -1)]

    bpy.ops.gs.setup_shot()
    box.location.x, (stand_in,) = -0.5, stand_ins.stand_ins(shot.gs_shot)
    first = stand_in.data.session_uid
    shot.collection.objects.link(twin := box.copy())
    twin.location.y = -1
    assert shadows() == [True, True]
    assert {obj.data.session_uid for obj in stand_ins.stand_ins(shot.gs_shot)} == {first}
    bpy.data.objects.remove(twin)
    bpy.context.view_layer.objects.active = box
    box.select_set(True)
    bpy.ops.gs.apply_transform()
    positions = read_attribute(box.data.attributes["position"])
    write_columns(box.data, {"position": positions - (0, 1, 0)}, {})
    assert shadows() == [False, True]
    bpy.ops.gs.add_dissolve()
    settings_of(box.modifiers[0])["Factor"].value = 1
    assert shadows() == [False, False]
    bpy.ops.gs.remove_shot()
    assert (len(bpy.data.meshes), len(bpy.data.materials)) == (2, 2)


def test_a_glowing_picture_lights_in_its_mean_colour_in_eevee(shot, floor):
    shot.render.engine, image = "BLENDER_EEVEE", bpy.data.images.new("Screen", 2, 1)
    image.pixels = [1, 0.6, 0, 1, 0, 0.6, 0, 1]
    tree = shots.add_cube((0, 0, 1), (1, 1, 1), 0.5).active_material.node_tree
    (texture := tree.nodes.new("ShaderNodeTexImage")).image = image
    tree.links.new(texture.outputs[0], glowing_inputs(tree)[0][0])
    bpy.ops.gs.setup_shot()
    glow_lamps.renew(shot)
    colours = [obj.data.color for obj in shot.gs_shot.lit_surfaces.objects if obj.type == "LIGHT"]
    np.testing.assert_allclose(colours, [(0.5, linear(np.array(0.6)), 0)] * 6, atol=1e-3)
