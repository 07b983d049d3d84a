"""Holdout and Indirect Only, under the splat engine and in a shot."""

import bpy
import numpy as np
import pytest

from tests.blender import shots
from tests.blender.film import linear, render_light, set_world, use_cycles
from tests.blender.helpers import scene_camera
from tests.blender.shots import shot  # noqa: F401
from tests.raster import oracle

WALL, PATCH = shots.sheet(1, 3, 6, 0.8), shots.sheet(1, -1.5, 0.25, 0.4, 6)
WISPS = shots.wisps(np.random.default_rng(0).uniform((-1, -2.5, -0.5), (1, -2.5, 0.5), (30, 3)))
CUBE = (-0.5, -0.5, -0.5), (0.5, 0.5, 0.5)


@pytest.fixture
def facing(shot):  # noqa: F811
    shots.aim(shot.camera, (0.3, -5, 0.2), (0, 0, 0))
    shot.render.engine, shot.cycles.samples = "GAUSSIAN_SPLAT", 4
    return shot


def frame_of(scene):
    return shots.render_layers(scene)["final"] if scene.gs_shot.is_set_up else render_light(scene)


def switch_on(scene, obj, switch):
    if switch == "material":
        tree = shots.paint(obj, "Emission", (1, 1, 1)).material_slots[-1].material.node_tree
        tree.links.new(tree.nodes.new("ShaderNodeHoldout").outputs[0], tree.get_output_node("ALL").inputs[0])
    elif switch in {"is_holdout", "visible_camera"}:
        setattr(obj, switch, switch == "is_holdout")
    else:
        scene.collection.children.link(collection := bpy.data.collections.new("Own"))
        scene.collection.objects.unlink(obj)
        collection.objects.link(obj)
        setattr(scene.view_layers[0].layer_collection.children["Own"], switch, True)


@pytest.mark.parametrize("in_shot", [False, True])
@pytest.mark.parametrize("switch", ["is_holdout", "holdout"])
def test_holdout_splats_cut_a_hole_but_not_through_what_lies_before_them(facing, switch, in_shot):
    shots.add_splats(WALL, WISPS)
    patch = shots.add_splats(PATCH)
    if in_shot:
        shots.add_cube((0, 0, 0), (0, 0, 0), size=0.3)  # wholly behind the patch
        bpy.ops.gs.setup_shot()
    frame_of(facing)
    switch_on(facing, patch, switch)
    frame = frame_of(facing)

    def drawn(*parts):
        return oracle.render([(shots.joined(*parts), np.eye(4))], scene_camera(facing), (0, 0, 0))

    wisps, hole = drawn(WISPS), drawn(WISPS, PATCH)[..., 3] - drawn(WISPS)[..., 3]
    assert 0.05 < (hole > 0.5).mean() < 0.5
    assert np.abs(frame[..., 3] - (1 - hole)).max() < 0.01
    on_patch = drawn(PATCH)[..., 3] > 0.995
    alpha = np.maximum(wisps[on_patch][:, 3:], 1e-6)
    assert np.abs(frame[on_patch][:, :3] - linear(wisps[on_patch][:, :3] / alpha) * alpha).max() < 0.01


@pytest.mark.parametrize(
    ("switch", "in_shot"), [("is_holdout", False), ("holdout", False), ("holdout", True), ("material", True)]
)
def test_a_holdout_mesh_cuts_the_splats_behind_it(facing, switch, in_shot):
    shots.add_splats(WALL, WISPS)
    bpy.ops.mesh.primitive_cube_add(size=1)
    switch_on(facing, bpy.context.object, switch)
    if in_shot:
        bpy.ops.gs.setup_shot()
    coverage = shots.box_coverage(facing, *CUBE)
    whole, _, _ = shots.splat_light(facing, WALL, WISPS)
    _, front, alpha = shots.splat_light(facing, WISPS)
    wanted = (1 - coverage) * np.dstack([whole, np.ones_like(alpha)]) + coverage * np.dstack([front, alpha])
    error = np.abs(frame_of(facing) - wanted)
    assert error.max() < 0.25
    assert error[(coverage % 1 == 0)[..., 0]].max() < 0.01


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
def test_a_holdout_floor_that_passes_the_camera_has_the_outline_that_cycles_gives_it(facing, kind):
    set_world(facing, (1, 0, 0))
    bpy.ops.mesh.primitive_circle_add(radius=7, fill_type="TRIFAN", location=(2, -2, -0.6))
    bpy.context.object.is_holdout, facing.camera.data.type, facing.camera.data.clip_end = True, kind, 9
    shots.aim(facing.camera, (0, -5, 1.5), (0, 0, 0))
    ours = frame_of(facing)
    use_cycles(facing)
    facing.cycles.samples = 16
    assert 0.1 < ours[..., 3].mean() < 0.9
    assert np.abs(ours - frame_of(facing)).max() < 0.35


@pytest.mark.parametrize("switch", ["indirect_only", "visible_camera"])
def test_splats_that_the_camera_does_not_see_still_light_a_shot(facing, switch):
    wall = shots.add_splats(shots.sheet(1, -7, 12, (0, 1, 0)), WALL)
    shots.add_ball((0, 0, 0), 0.7, "BsdfGlossy", Roughness=0)
    switch_on(facing, wall, switch)
    assert not frame_of(facing)[..., :3].any()
    bpy.ops.gs.setup_shot()
    frame = frame_of(facing)
    assert not frame[:, :10, :3].any()
    assert np.allclose(frame[shots.pixel_of(facing, (0, 0, 0))], (0, 1, 0, 1), atol=0.05)
