"""The Depth pass, per-pixel order, panoramas and videos."""

import math
from dataclasses import replace

import av
import bpy
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from blender_gs.core.splats import SH_DC
from tests.blender.film import (
    add_lamp_ball,
    balls,
    encoded,
    move_steadily,
    render_light,
    render_passes,
    spread,
    use_cycles,
)
from tests.blender.helpers import add_camera, blobs, expected, import_splats, placed, render, scene_camera
from tests.raster.measures import psnr


def before_camera(splats, camera):
    """In the camera's space, where they are seen along -z."""
    obj = import_splats(splats)
    obj.parent, obj.rotation_euler = camera, (0, 0, 0)
    return obj


def discs(positions, turns, colors=1.0):
    """Flat splats of radius 0.5, turned about y."""
    splats = balls(positions, 0.5, colors)
    splats.log_scales[:, 2] = -7
    rotations = Rotation.from_euler("y", np.reshape(turns, (-1, 1))).as_quat(scalar_first=True)
    return replace(splats, rotations=rotations.astype(np.float32))


@pytest.mark.parametrize(("kind", "supersampling"), [("PERSP", 1), ("ORTHO", 1), ("PERSP", 3)])
def test_depth_is_that_of_a_slanted_surface_along_the_cameras_axis(scene, kind, supersampling):
    before_camera(discs([(0.3, 0.4, -8)], [0.6]), add_camera(type=kind))
    scene.gs_film.use_auto_supersampling, scene.gs_film.supersampling = False, supersampling
    scene.view_layers[0].use_pass_z = scene.render.film_transparent = True
    passes, camera = render_passes(scene), scene_camera(scene)
    depth, alpha = passes["Depth"][..., 0], passes["Combined"][..., 3]
    x = np.broadcast_to((np.arange(90) + 0.5 - camera.cx) / camera.fx, depth.shape)
    slant = math.tan(0.6)
    wanted = 8 + slant * (x - 0.3) if kind == "ORTHO" else (8 - 0.3 * slant) / (1 - slant * x)
    assert np.ptp(wanted[alpha > 0.3]) > 0.5
    np.testing.assert_allclose(depth[alpha > 0.3], wanted[alpha > 0.3], atol=0.05)
    assert set(depth[alpha == 0].tolist()) == {1e10}

    film = scene.render
    film.use_border = film.use_crop_to_border = True
    film.border_min_x, film.border_min_y = 0.5, 0.25
    assert np.array_equal(render_passes(scene)["Depth"][..., 0], depth[:45, 45:])


def test_the_compositor_gets_the_depth(scene):
    before_camera(discs([(0, 0, -3)], [0]), add_camera())
    scene.view_layers[0].use_pass_z, scene.render.compositor_device = True, "CPU"
    tree = scene.compositing_node_group = bpy.data.node_groups.new("Depth", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    layers, output = map(tree.nodes.new, ("CompositorNodeRLayers", "NodeGroupOutput"))
    scale = tree.nodes.new("ShaderNodeMath")
    scale.operation, scale.inputs[1].default_value = "DIVIDE", 6
    tree.links.new(layers.outputs["Depth"], scale.inputs[0])
    tree.links.new(scale.outputs[0], output.inputs[0])
    assert render(scene)[30, 45, 0] == pytest.approx(encoded(0.5), abs=0.01)


def test_per_pixel_order_keeps_crossing_splats_from_popping(scene):
    camera = add_camera()
    crossing = discs([(-0.01, 0, -5), (0.01, 0, -5)], [0.7, -0.7], [(1, 0, 0), (0, 1, 0)])
    obj, jumps = before_camera(crossing, camera), []
    for scene.gs_film.use_per_pixel_order in (False, True):
        frames = [render(scene) for obj.rotation_euler.y in (-1e-3, 1e-3)]
        jumps.append(np.abs(frames[0] - frames[1]).mean())
    assert jumps[1] < jumps[0] / 20
    (red, green, *_), (other_red, other_green, *_) = frames[0][30, [39, 50]]
    assert red > 2 * green
    assert other_green > 2 * other_red


def traced(splats, longitudes, latitudes, size):
    """Round splats, each at its densest point on each pixel's ray, nearest first. Blender's camera axes."""
    across, up = (
        low + (high - low) * (np.arange(n) + 0.5) / n
        for (low, high), n in zip((longitudes, latitudes), size, strict=True)
    )
    across, up = np.meshgrid(across, up[::-1])
    rays = np.stack([np.cos(up) * np.sin(across), np.sin(up), -np.cos(up) * np.cos(across)], -1)
    image, left = np.zeros_like(rays), np.ones_like(up)
    for index in np.argsort(np.linalg.norm(splats.positions, axis=1)):
        centre = splats.positions[index]
        miss = centre @ centre - (rays @ centre).clip(0) ** 2
        alpha = np.exp(-miss / 2 / np.exp(2 * splats.log_scales[index, 0])) / (1 + np.exp(-4))
        image += (left * alpha)[..., None] * (0.5 + SH_DC * splats.sh[index, 0])
        left *= 1 - alpha
    return image


@pytest.mark.parametrize(
    ("longitudes", "latitudes"),
    [((-math.pi, math.pi), (-math.pi / 2, math.pi / 2)), ((-0.5, 2), (-0.2, 1.1))],
)
def test_an_equirectangular_camera_sees_what_its_rays_meet(scene, longitudes, latitudes):
    random = np.random.default_rng(0)
    directions = np.concatenate(
        [random.normal(size=(30, 3)), [(0, 1, 0), (0, 0, 1), (1, 0, -1)]]
    )  # a pole and seams
    distances = np.geomspace(3, 9, len(directions))[:, None]
    splats = balls(
        directions / np.linalg.norm(directions, axis=1, keepdims=True) * distances, 1, random.random((33, 3))
    )
    splats.log_scales[:] = np.log(0.06 * distances)
    camera = add_camera(type="PANO", panorama_type="EQUIRECTANGULAR")
    data = camera.data
    (data.longitude_min, data.longitude_max), (data.latitude_min, data.latitude_max) = longitudes, latitudes
    before_camera(splats, camera)
    scene.render.resolution_x, scene.render.resolution_y = 400, 200
    scene.view_layers[0].use_pass_z = True
    passes = render_passes(scene)
    assert psnr(encoded(passes["Combined"][..., :3]), traced(splats, longitudes, latitudes, (400, 200))) > 38
    if longitudes[1] == math.pi:
        assert passes["Depth"][100, 250, 0] == pytest.approx(9, abs=0.05)


def test_a_shifted_panorama_agrees_with_cycles(scene):
    camera = add_camera(type="PANO", panorama_type="EQUIRECTANGULAR", shift_x=0.1, shift_y=-0.15)
    camera.data.longitude_min, camera.data.latitude_min = -1, -0.7
    ball = before_camera(balls([(0, 0, 0)], 0.15), camera)
    ball.location = (3, 1, 1)
    add_lamp_ball(ball, 0.2)
    ours = spread(render_light(scene)[..., 0])[0]
    ball.hide_render = True
    use_cycles(scene)
    np.testing.assert_allclose(ours, spread(render_light(scene)[..., 0])[0], atol=0.15)


def test_an_mp4_holds_the_frames(scene):
    add_camera()
    splats = blobs(count=20, degree=0)
    obj = import_splats(splats)
    move_steadily(obj, "location", (-1, 0, 0), (1, 0, 0))
    output, scene.frame_end = scene.render, 3
    output.resolution_percentage, output.image_settings.media_type = 200, "VIDEO"
    output.ffmpeg.format, output.ffmpeg.codec, output.ffmpeg.constant_rate_factor = (
        "MPEG4",
        "H264",
        "PERC_LOSSLESS",
    )
    bpy.ops.render.render(animation=True)
    with av.open(output.frame_path()) as video:
        frames = [frame.to_ndarray(format="rgb24") / 255 for frame in video.decode(video=0)]
    assert len(frames) == 3
    for number, frame in enumerate(frames, start=1):
        scene.frame_set(number)
        assert psnr(frame, expected(scene, [placed(splats, obj)])[..., :3]) > 36
