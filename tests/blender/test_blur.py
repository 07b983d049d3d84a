"""Depth of field and motion blur, against the oracle's mean over many pinholes, and against Cycles."""

from dataclasses import replace

import numpy as np
import pytest

from tests.blender.film import (
    add_lamp_ball,
    balls,
    encoded,
    linear,
    move_steadily,
    render_light,
    render_passes,
    spread,
    use_cycles,
)
from tests.blender.helpers import (
    add_camera,
    add_nodes,
    add_object,
    blobs,
    import_splats,
    placed,
    scene_camera,
)
from tests.raster import oracle
from tests.raster.measures import psnr

SPLATS = blobs(count=25, degree=1)


def mean_of(shots):
    return encoded(np.mean([linear(oracle.render(*shot)[..., :3]) for shot in shots], axis=0))


def test_depth_of_field_is_the_mean_over_the_lens_in_linear_light(scene):
    shown = [placed(SPLATS, import_splats(SPLATS))]
    dof = add_camera().data.dof
    dof.use_dof, dof.focus_distance, dof.aperture_fstop = True, 3.5, 0.07
    camera, radius, shots = scene_camera(scene), 0.05 / 0.07 / 2, []
    for x, y in np.mgrid[-4.5:5, -4.5:5].reshape(2, -1).T * radius / 5:
        if np.hypot(x, y) < radius:
            pose = camera.world_to_camera.copy()
            pose[:2, 3] -= x, y
            centre = {"cx": camera.cx + camera.fx * x / 3.5, "cy": camera.cy + camera.fy * y / 3.5}
            shots.append((shown, replace(camera, world_to_camera=pose, **centre)))
    wanted = mean_of(shots)
    assert psnr(mean_of([(shown, camera)]), wanted) < 32
    assert psnr(encoded(render_light(scene)[..., :3]), wanted) > 46


def test_motion_blur_follows_the_camera_its_zoom_and_the_objects(scene):
    obj, camera = import_splats(SPLATS), add_camera()
    move_steadily(obj, "scale", (1, 1, -1), (2, 0.5, -1))
    move_steadily(camera, "delta_location", (-0.6, 0, 0), (0.6, 0, 0))
    move_steadily(camera.data, "lens", 35, 55)
    # A cut at this very frame must not leak the last shot into it.
    scene.timeline_markers.new("Before", frame=1).camera = add_camera(lens=10)
    scene.timeline_markers.new("Cut", frame=2).camera = camera
    shots = []
    for time in 1.6 + 0.8 * (np.arange(20) + 0.5) / 20:
        scene.frame_set(int(time), subframe=time % 1)
        scene.camera = camera
        shots.append(([placed(SPLATS, obj)], scene_camera(scene)))
    scene.frame_set(2)
    scene.view_layers[0].use_pass_z = True
    sharp = render_passes(scene)
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 0.8
    blurred, wanted = render_passes(scene), mean_of(shots)
    assert psnr(encoded(sharp["Combined"][..., :3]), wanted) < 32
    assert psnr(encoded(blurred["Combined"][..., :3]), wanted) > 50
    assert np.array_equal(blurred["Depth"], sharp["Depth"])
    assert (scene.frame_current, scene.frame_subframe, scene.camera) == (2, 0, camera)


def test_splats_that_a_modifier_moves_are_blurred_too(scene):
    obj = import_splats(SPLATS)
    add_camera()
    tree, source, result = add_nodes(obj)
    move = tree.nodes.new("GeometryNodeSetPosition")
    tree.links.new(source, move.inputs["Geometry"])
    tree.links.new(move.outputs[0], result)
    move_steadily(move.inputs["Offset"], "default_value", (-1, 0, 0), (1, 0, 0))
    scene.render.use_motion_blur, scene.gs_film.samples = True, 4
    moved = (replace(SPLATS, positions=SPLATS.positions + np.float32([x / 16, 0, 0])) for x in (-3, -1, 1, 3))
    wanted = mean_of([([placed(splats, obj)], scene_camera(scene)) for splats in moved])
    assert psnr(encoded(render_light(scene)[..., :3]), wanted) > 55


def test_motion_blur_leaves_a_still_shot_alone(scene):
    import_splats(SPLATS)
    add_camera()
    sharp = render_light(scene)
    scene.render.use_motion_blur = True
    np.testing.assert_allclose(render_light(scene), sharp, atol=1e-5)


def test_a_switch_at_the_frame_does_not_dissolve(scene):
    add_camera()
    going, coming, cut = (import_splats(blobs(seed, count=10)) for seed in range(3))
    tree, source, result = add_nodes(cut)
    delete, kept = map(tree.nodes.new, ("GeometryNodeDeleteGeometry", "FunctionNodeRandomValue"))
    kept.data_type = "BOOLEAN"
    tree.links.new(source, delete.inputs["Geometry"])
    tree.links.new(kept.outputs["Value"], delete.inputs["Selection"])
    tree.links.new(delete.outputs[0], result)
    for frame in (1, 2):
        going.hide_render, coming.hide_render, cut.modifiers[0].show_render = (
            frame == 2,
            frame == 1,
            frame == 2,
        )
        for owner, path in (
            (going, "hide_render"),
            (coming, "hide_render"),
            (cut.modifiers[0], "show_render"),
        ):
            owner.keyframe_insert(path, frame=frame)
    scene.frame_set(2)
    sharp = render_light(scene)
    scene.render.use_motion_blur = True
    np.testing.assert_allclose(render_light(scene), sharp, atol=1e-5)


def blur_in_both_engines(scene, ball, blur):
    """For the splat engine and for Cycles: what turning `blur` on adds to the moments of a small light."""
    add_lamp_ball(ball, 0.08)
    found = []
    for _ in range(2):
        moments = []
        for is_on in (False, True):
            setattr(*blur, is_on)
            moments.append(spread(render_light(scene)[..., 0]))
        found.append([after - before for before, after in zip(*moments, strict=True)])
        ball.hide_render = True
        use_cycles(scene)
    return found


@pytest.mark.parametrize(
    ("camera_settings", "aperture"),
    [
        ({}, {"aperture_fstop": 0.1}),
        ({}, {"aperture_fstop": 0.07, "aperture_blades": 3, "aperture_rotation": 0.3, "aperture_ratio": 1.5}),
        ({"type": "ORTHO", "ortho_scale": 4}, {"aperture_fstop": 1.5}),
    ],
)
def test_a_blurred_light_has_the_size_and_shape_that_cycles_gives_it(scene, camera_settings, aperture):
    ball, camera = import_splats(balls([(0, 0, 0)], 0.05)), add_camera(**camera_settings)
    dof = camera.data.dof
    dof.focus_object = add_object("Focus", parent=camera, location=(1, 0.5, -2))
    for name, value in aperture.items():
        setattr(dof, name, value)
    (shift, covariance, skew), (_, wanted, wanted_skew) = blur_in_both_engines(scene, ball, (dof, "use_dof"))
    assert wanted[1, 1] > 15
    np.testing.assert_allclose(shift, 0, atol=0.1)
    np.testing.assert_allclose(covariance, wanted, atol=0.06 * wanted.max())
    assert abs(skew - wanted_skew) < 0.3 * wanted.max() ** 1.5


@pytest.mark.parametrize(("position", "fades"), [("START", False), ("CENTER", True), ("END", False)])
def test_a_streak_lies_where_cycles_puts_it(scene, position, fades):
    ball = import_splats(balls([(0, 0, 0)], 0.05))
    add_camera()
    move_steadily(ball, "location", (-1.2, 0, -0.5), (1.2, 0, 0.5))
    render = scene.render
    render.motion_blur_position, render.motion_blur_shutter = position, 0.7
    if fades:
        render.motion_blur_shutter_curve.curves[0].points[-1].location = (1, 0)
        render.motion_blur_shutter_curve.update()
    (shift, covariance, _), (wanted_shift, wanted, _) = blur_in_both_engines(
        scene, ball, (render, "use_motion_blur")
    )
    assert abs(wanted_shift[0]) > 1
    np.testing.assert_allclose(shift, wanted_shift, atol=0.4)
    np.testing.assert_allclose(covariance, wanted, atol=0.06 * wanted.max())
