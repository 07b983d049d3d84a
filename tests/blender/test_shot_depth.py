"""Meshes in front of, behind and inside splats, on both renderers."""

from unittest.mock import patch

import bpy
import numpy as np
import pytest

from blender_gs.raster.backends import shared_backend
from blender_gs.raster.renderer import Renderer
from tests.blender import shots
from tests.blender.film import move_steadily, render_light
from tests.blender.helpers import add_object
from tests.blender.shots import shot  # noqa: F401

RED = np.array([0.7, 0.05, 0.05])
WALL = shots.sheet(1, 3, 6, 0.8)
WISPS = shots.wisps(np.random.default_rng(0).uniform((-1, -1.5, -0.7), (1, -1.5, 0.7), (60, 3)))
CUBE = (-0.5, -0.5, -0.5), (0.5, 0.5, 0.5)


@pytest.fixture(params=shots.ENGINES)
def scene_of(request, shot):  # noqa: F811
    shot.render.engine = request.param
    return shot


def behind_wisps(scene):
    shots.aim(scene.camera, (0, -5, 0), (0, 0, 0))
    shots.add_splats(WALL, WISPS)
    return shots.add_cube((0, 0, 0), RED)


def with_cube(scene, coverage):
    whole, _, _ = shots.splat_light(scene, WALL, WISPS)
    _, front, alpha = shots.splat_light(scene, WISPS)
    return (1 - coverage) * whole + coverage * (front + (1 - alpha) * RED)


def assert_matches(frame, wanted, coverage):
    error = np.abs(frame[..., :3] - wanted)
    plain = shots.inside(coverage[..., 0] == 0) | shots.inside(coverage[..., 0] == 1)
    assert error[plain].max() < 0.005
    assert error[~plain].mean() < 0.015  # the renderers' pixel filters are no exact boxes


def test_a_cube_is_half_sunk_in_a_floor(scene_of):
    floor = shots.sheet(2, 0, 3, shots.patchy)
    shots.add_splats(floor)
    shots.add_cube((0, 0, 0), RED)
    bpy.ops.gs.setup_shot()
    layers = shots.render_layers(scene_of)

    above = (-0.5, -0.5, 0), CUBE[1]
    coverage = shots.box_coverage(scene_of, *above)
    assert (shots.box_coverage(scene_of, *CUBE) - coverage).sum() > 100, "nothing is hidden"
    wanted = coverage * RED + (1 - coverage) * shots.splat_light(scene_of, floor)[0]
    assert_matches(layers["Composite.Combined"], wanted, coverage)

    eye, directions = shots.rays(scene_of)
    depth = np.minimum(shots.box_distance(eye, directions, *above), -eye[2] / directions[..., 2])
    is_clear = (shots.inside(coverage[..., 0] % 1 == 0)) & (depth < 8)
    assert np.abs(layers["depth"][..., 0] / depth - 1)[is_clear].max() < 0.02


def test_a_cube_shows_through_wisps(scene_of):
    behind_wisps(scene_of)
    bpy.ops.gs.setup_shot()
    coverage = shots.box_coverage(scene_of, *CUBE)
    assert 0.2 < np.median(shots.splat_light(scene_of, WISPS)[2][coverage == 1]) < 0.8
    assert_matches(shots.render_layers(scene_of)["final"], with_cube(scene_of, coverage), coverage)


@pytest.mark.parametrize("blur", ["motion", "focus"])
def test_blurred_edges_have_no_halo(scene_of, blur):
    cube = behind_wisps(scene_of)
    if blur == "motion":
        move_steadily(cube, "location", (-0.6, 0, 0), (0.6, 0, 0))
        scene_of.render.use_motion_blur, scene_of.render.motion_blur_shutter = True, 1
    else:  # on the wisps, before a wall that looks the same when blurred
        dof = scene_of.camera.data.dof
        dof.use_dof, dof.focus_distance, dof.aperture_fstop = True, 3.5, 0.06
    bpy.ops.gs.setup_shot()
    layers = shots.render_layers(scene_of)

    coverage, depth = layers["ViewLayer.Combined"][..., 3:], layers["ViewLayer.Depth"]
    assert ((coverage > 0.1) & (depth > 1e9)).sum() > 30, "no pixel is covered and yet has no depth"
    error = np.abs(layers["final"][..., :3] - with_cube(scene_of, coverage))
    assert error[shots.inside(np.ones(error.shape[:2], bool), 8)].max() < 0.015


def test_the_denoiser_does_not_darken_the_corners(shot):  # noqa: F811
    behind_wisps(shot)
    shot.cycles.use_denoising = True
    bpy.ops.gs.setup_shot()
    layers = shots.render_layers(shot)
    levels = 255 * np.abs(layers["final"] ** (1 / 2.2) - layers["plate"] ** (1 / 2.2)).max(axis=-1)
    assert max(levels[:, :12].max(), levels[:, -12:].max()) < 1


def test_regions_markers_and_instances(shot):  # noqa: F811
    behind_wisps(shot)
    splats = next(obj for obj in shot.objects if obj.type == "POINTCLOUD")
    group = bpy.data.collections.new("Capture")
    group.objects.link(splats)
    shot.collection.objects.unlink(splats)
    add_object("Instance", instance_type="COLLECTION", instance_collection=group)
    bpy.ops.gs.setup_shot()
    second = add_object("Second", bpy.data.cameras.new("Second"))
    second.data.type, second.data.ortho_scale = "ORTHO", 4
    shots.aim(second, (0, -5, 0), (0, 0, 0))
    shot.timeline_markers.new("Cut", frame=1).camera = second
    render = shot.render
    render.use_border, render.border_min_x, render.border_max_y = True, 0.5, 0.5

    frame = shots.render_layers(shot)["Composite.Combined"]
    assert shot.camera == second
    assert not frame[:30].any()
    y, x = (np.indices((60, 90, 1))[:2] + 0.5 - np.reshape([30, 45], (2, 1, 1, 1))) * 4 / 90
    coverage = np.prod([np.clip((0.5 - abs(each)) * 90 / 4 + 0.5, 0, 1) for each in (x, y)], axis=0)
    assert_matches(frame[30:, 45:], with_cube(shot, coverage)[30:, 45:], coverage[30:, 45:])


def test_splats_are_uploaded_again_only_when_they_change_and_blur_as_in_their_own_engine(shot):  # noqa: F811
    behind_wisps(shot).hide_render = True
    splats = next(obj for obj in shot.objects if obj.type == "POINTCLOUD")
    move_steadily(splats, "location", (-0.5, 0, 0), (0.5, 0, 0))
    shot.render.use_motion_blur, shot.render.motion_blur_position = True, "START"
    bpy.ops.gs.setup_shot()
    with patch.object(Renderer, "upload", autospec=True, side_effect=Renderer.upload) as upload:
        first, second = (shots.render_layers(shot)["final"] for _ in range(2))
        assert upload.call_count == 1
        assert np.array_equal(first, second)
        splats.data.attributes["radiance:base"].data[260].vector = 2, 0, 0, 1
        edited = shots.render_layers(shot)["final"]
        assert upload.call_count == 2
    assert np.abs(edited - first).max() > 0.05
    bpy.ops.gs.remove_shot()
    shot.render.engine = "GAUSSIAN_SPLAT"
    assert np.abs(render_light(shot) - edited).max() < 1e-3


def test_a_shot_leaves_a_device_that_has_failed(shot):  # noqa: F811
    behind_wisps(shot)
    bpy.ops.gs.setup_shot()
    before, failed = shots.render_layers(shot)["final"], shared_backend("auto")
    with patch.multiple(failed, has_failed=lambda: True, run=None):
        assert np.array_equal(shots.render_layers(shot)["final"], before)
