"""The parts of a shot that need no Blender."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from blender_gs.compositing.depth_limit import depth_limit, nudged
from blender_gs.compositing.lighting import fill_sky, main_light
from blender_gs.meshing.surface_nets import island_sizes, zero_surface


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_every_wanted_pixel_gets_the_depth_of_a_mesh_nearby(height, width, seed):
    random = np.random.default_rng(seed)
    has_depth = random.random((height, width)) < 0.03
    has_depth[0, 0] = True
    # Each depth tells which pixel it came from.
    depth = np.where(has_depth, 1 + np.arange(has_depth.size).reshape(height, width), 1e10).astype(np.float32)
    wanted = has_depth | (random.random(depth.shape) < 0.5)
    limit = depth_limit(depth, wanted)
    assert not limit[~wanted].any()
    sources = np.column_stack(np.divmod(limit[wanted].astype(int) - 1, width))
    assert has_depth[tuple(sources.T)].all()
    nearest = ndimage.distance_transform_cdt(~has_depth)[wanted]
    assert (np.abs(sources - np.argwhere(wanted)).max(axis=1) <= 4 * nearest).all()


def test_coverage_with_no_depth_at_all_lies_before_the_splats():
    assert not depth_limit(np.full((3, 4), 1e10, np.float32), np.ones((3, 4), bool)).any()


def test_nine_nudges_give_a_pixel_each_neighbours_depth_and_no_new_cut():
    limit = np.arange(16, dtype=np.float32).reshape(4, 4)
    moved = np.array([nudged(limit, index) for index in range(9)])
    assert sorted(moved[:, 2, 2]) == sorted(limit[1:, 1:].ravel())
    assert ((moved > 0) == (limit > 0)).all()


def test_two_balls_give_two_closed_surfaces_of_their_volume():
    points = np.moveaxis(np.indices((30, 20, 22)), 0, -1)
    balls = (((9.3, 9.1, 9.6), 6), ((22.2, 10, 11), 4))
    field = np.min([np.linalg.norm(points - centre, axis=-1) - radius for centre, radius in balls], axis=0)
    surface = zero_surface(np.where(field < 2, field, np.nan).astype(np.float32))
    sizes = island_sizes(surface)
    for size, (_, radius) in zip(np.unique(sizes)[::-1], balls, strict=True):
        a, b, c, d = surface.vertices[surface.quads[sizes == size].T]
        volume = (np.sum(a * np.cross(b, c)) + np.sum(a * np.cross(c, d))) / 6
        assert volume == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.08)
    assert len(surface.vertices) - len(surface.quads) == 2 * len(balls)  # Euler's formula


def test_a_missing_sky_gets_the_light_that_the_ground_shows():
    pixels = np.zeros((64, 128, 4), np.float32)
    pixels[:32] = 0.1, 0.1, 0.1, 1
    lone_thing, room = pixels * (np.arange(128) < 30)[:, None], np.full_like(pixels, (0.1, 0.1, 0.1, 1))
    for unchanged in (lone_thing, room):
        before = unchanged.copy()
        fill_sky(unchanged)
        assert np.array_equal(unchanged, before)
    sunny = pixels.copy()
    fill_sky(sunny, sunlight=0.3 * np.pi)
    assert sunny[-1, 0] == pytest.approx((0.2, 0.2, 0.2, 1), abs=1e-4)
    fill_sky(pixels)
    assert pixels[-1, 0] == pytest.approx((0.5, 0.5, 0.5, 1), abs=1e-4)
    assert main_light(pixels)[1] == pytest.approx(0.5 * np.pi, rel=0.06)


def test_the_main_light_comes_from_the_bright_side():
    pixels = np.zeros((64, 128, 4), np.float32)
    pixels[47:49, 31:33] = 1  # half way up, and a quarter turn left of +X
    assert main_light(pixels)[0] == pytest.approx((0, 0.5**0.5, 0.5**0.5), abs=0.01)
