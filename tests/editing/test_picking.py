"""What lies under an outline, against the oracle's pictures of single splats."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blender_gs.core.camera import Camera
from blender_gs.core.splats import joined
from blender_gs.editing.outline import Outline, reach
from blender_gs.editing.picking import point_under, splats_under
from blender_gs.raster.backends import open_backend
from tests.editing.scenes import shapes, wall
from tests.raster import oracle
from tests.synthetic import random_splats, ring_of_cameras

PINHOLE = Camera(100, 80, 100, 100, 50, 40, np.eye(4))
CAMERAS = [PINHOLE, replace(PINHOLE, fx=25, fy=25, orthographic=True)]  # alike at a depth of 4
STILL = np.eye(4)


@pytest.fixture(scope="module")
def backend():
    return open_backend("cpu")


@given(st.lists(st.tuples(st.floats(-20, 120), st.floats(-20, 100)), min_size=3, max_size=8))
def test_the_mask_holds_the_pixels_that_the_outline_winds_round(corners):
    y, x = np.mgrid[:80, :100] + 0.5
    jittered = np.array(corners) + np.random.default_rng(0).uniform(0, 0.01, (len(corners), 2))
    offsets = (jittered @ (1, 1j))[:, None, None] - (x + 1j * y)
    turns = np.angle(np.roll(offsets, -1, axis=0) / offsets).sum(axis=0)
    assert np.array_equal(Outline(jittered, PINHOLE).mask, np.abs(turns) > 1)


@settings(max_examples=6)
@given(st.integers(0, 99), st.booleans(), st.booleans())
def test_the_peak_within_an_outline_is_the_drawn_one(seed, orthographic, antialiased):
    splats = random_splats(25, 0, seed, antialiased=antialiased)
    splats = replace(splats, log_scales=0.5 * splats.log_scales - 1)
    camera = ring_of_cameras(5)["photo_01.png"]
    camera = replace(camera, fx=18, fy=18, orthographic=True) if orthographic else camera
    outline, matrix = (
        Outline(np.array([(15.0, 8), (50, 12), (30, 22), (35, 40), (12, 35)]), camera),
        np.diag([1, -1.2, 0.8, 1]),
    )
    found, peaks = reach(outline, splats, matrix), np.zeros(25)
    peaks[found.indices] = found.peaks
    alone = (oracle.render([(splats.take(slice(i, i + 1)), matrix)], camera, (0, 0, 0)) for i in range(25))
    drawn = np.array([frame[..., 3][outline.mask].max() for frame in alone])
    assert (drawn <= peaks + 1e-3).all()
    assert np.abs(peaks - drawn).max() < 0.12  # pixel centres lie a little within the outline


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("through", [False, True])
def test_a_needle_is_taken_by_its_tip_and_a_wall_hides_what_is_behind(backend, camera, through):
    needles = shapes([(-1, 0, 3.9), (-1, 0.6, 3.9), (-1, 0, 4.2)], (0.7, 0.004, 0.004), color=(0, 0, 0))
    unseen = shapes([(0, 0, -4), (np.nan, 0, 4), (0, 0, 4.3)], 0.05)
    front = wall(4)
    chosen, of_wall = splats_under(
        Outline.box((47, 37), (53, 43), camera),
        [(joined([needles, unseen]), STILL), (front, STILL)],
        backend,
        through=through,
    )
    assert chosen.tolist() == ([0, 2, 5] if through else [0])
    assert len(of_wall) > 3
    assert np.abs(front.positions[of_wall, :2]).max() < 0.4


def test_an_outline_round_nothing_takes_nothing(backend):
    for outline in (Outline.box((-50, -50), (-10, -10), PINHOLE), Outline.box((0, 0), (2, 2), PINHOLE)):
        assert not len(splats_under(outline, [(wall(4, reach=0.5), STILL)], backend, through=False)[0])
    assert splats_under(outline, [], backend, through=False) == []


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_picked_point_lies_on_the_surface_and_not_on_a_haze_or_a_centre(backend, camera):
    half = np.radians(20)
    slope = shapes((0, 0, 0), (1, 1, 1e-3), 0.99, rotation=(np.cos(half), 0, np.sin(half), 0))
    back = np.eye(4)
    back[2, 3] = 4
    scene = [(slope, back), (shapes((0, 0, 2), 0.5, 0.1), STILL)]
    x, y, z = point_under((58, 36), camera, scene, backend)
    assert z == pytest.approx(4 - x * np.tan(2 * half), abs=0.02)
    assert np.array([x, y]) * camera.fx / (1 if camera.orthographic else z) == pytest.approx((8.5, -3.5))
    assert point_under((0, 0), camera, scene, backend) is None
