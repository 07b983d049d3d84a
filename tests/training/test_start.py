import numpy as np
import pytest
from scipy.special import expit

from blender_gs.capture.capture import View, scene_extent
from blender_gs.core.splats import SH_DC
from blender_gs.training.start.sparse import random_points, sparse_splats, subject_distance
from tests.synthetic import ring_of_cameras

VIEWS = [View(name, camera, None) for name, camera in ring_of_cameras(8).items()]


def start(points):
    points = np.array(points, np.float32)
    return sparse_splats(points, np.full_like(points, (1, 0, 0.2)), 4.4, 0.1)


def test_extent():
    assert scene_extent(VIEWS, np.zeros((1, 3))) == pytest.approx(4.4)
    assert scene_extent(VIEWS[:1], np.zeros((1, 3))) == pytest.approx(4)


def test_a_splat_for_each_point():
    points = np.random.default_rng(0).random((50, 3))
    splats = start(points)
    squares = np.sort(np.square(points[:, None] - points).sum(axis=2))[:, 1:4]
    np.testing.assert_allclose(np.exp(splats.log_scales).T, [np.sqrt(squares.mean(axis=1))] * 3, rtol=1e-4)
    np.testing.assert_allclose(splats.positions, points, rtol=1e-6)
    np.testing.assert_allclose(0.5 + SH_DC * splats.sh[:, 0], [[1, 0, 0.2]] * 50, atol=1e-6)
    np.testing.assert_allclose(expit(splats.opacity_logits), 0.1, rtol=1e-6)


def test_equal_points_get_finite_sizes():
    assert np.isfinite(start([[1, 2, 3]] * 100).log_scales).all()


def test_without_points_random_ones_surround_what_the_cameras_look_at():
    cameras = [view.camera for view in VIEWS]
    positions = random_points(cameras, subject_distance(cameras, 4.4), 2000, np.random.default_rng(0))
    assert len(positions) == 2000
    assert np.abs(positions.mean(axis=0)).max() < 0.2
    assert 0.05 < (np.linalg.norm(positions, axis=1) < 1).mean() < 0.5
