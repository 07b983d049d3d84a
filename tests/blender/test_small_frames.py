"""Frames far smaller than the photos, against the oracle's photo-sized frame, shrunk."""

from dataclasses import replace

import numpy as np
import pytest

from tests.blender.film import balls
from tests.blender.helpers import add_camera, assert_shows, blobs, expected, import_splats, placed, render
from tests.film.shrinking import shrunk
from tests.raster.measures import psnr


def needles(count=150, **fields):
    splats = blobs(count=count, degree=0, **fields)
    return replace(splats, log_scales=np.tile(np.float32([-1.5, -5, -5]), (count, 1)))


def large_frame_shrunk(scene, shown, factor):
    render = scene.render
    before, render.resolution_percentage = render.resolution_percentage, render.resolution_percentage * factor
    large = expected(scene, shown)[..., :3]
    render.resolution_percentage = before
    return shrunk(large, factor)


@pytest.mark.parametrize("antialiased", [False, True])
def test_thin_splats_stay_thin(scene, antialiased):
    splats = needles(photo_size=180, antialiased=antialiased)
    shown = [placed(splats, import_splats(splats))]
    add_camera()
    scene.render.resolution_percentage = 200
    assert_shows(render(scene), scene, shown)
    scene.render.resolution_percentage = 50
    wanted = large_frame_shrunk(scene, shown, 4)
    assert psnr(render(scene)[..., :3], wanted) > 50
    scene.gs_film.use_auto_supersampling = False
    assert_shows(render(scene), scene, shown)
    assert antialiased or render(scene)[..., :3].mean() > 1.5 * wanted.mean()


def test_a_model_from_elsewhere_is_judged_by_its_count(scene):
    splats = needles(count=2100)
    shown = [placed(splats, import_splats(splats))]
    add_camera()
    assert_shows(render(scene), scene, shown)
    scene.render.resolution_percentage = 20
    assert psnr(render(scene)[..., :3], large_frame_shrunk(scene, shown, 5)) > 50


def test_a_fence_too_fine_for_the_frame_turns_an_even_grey(scene):
    """Its bars are 1.25 pixels apart. Points would show a pattern of five, and so would a box filter."""
    x = np.arange(-30, 30) * 1.25 / 15
    bars = balls(np.column_stack([x, 0 * x, 0 * x]), 1)
    bars.log_scales[:] = np.log([0.008, 50, 0.008])
    import_splats(replace(bars, photo_size=720)).rotation_euler = (0, 0, 0)
    add_camera(type="ORTHO", ortho_scale=6).matrix_world = np.eye(4)
    scene.camera.location.z = 5
    row = render(scene)[30, 15:75, 0]
    assert row.mean() == pytest.approx(np.sqrt(2 * np.pi * ((0.008 * 120) ** 2 + 0.3)) / 10, rel=0.05)
    assert np.ptp(row) < 0.1 * row.mean()
