"""Transforms from points."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from blender_gs.core.errors import UserError
from blender_gs.editing.fitting import linear_part
from blender_gs.editing.levelling import floor_matrix, scale_matrix

seeds = st.integers(0, 9999)


@given(seeds, st.booleans())
def test_the_floor_becomes_level_with_its_upper_side_up(seed, align_x):
    *points, above = np.random.default_rng(seed).normal(size=(4, 3))
    matrix = floor_matrix(np.array(points), above, align_x=align_x)
    turn, moved = matrix[:3, :3], points @ matrix[:3, :3].T + matrix[:3, 3]
    assert np.allclose([*moved[0], *moved[:, 2]], 0)
    assert np.allclose(turn @ turn.T, np.eye(3))
    assert np.linalg.det(turn) > 0
    assert (turn @ above)[2] > 0
    assert (moved[1, 1] if align_x else Rotation.from_matrix(turn).as_rotvec()[2]) == pytest.approx(
        0, abs=1e-6
    )


def test_a_floor_that_is_upside_down_is_turned_over():
    matrix = floor_matrix(np.array([(0.0, 0, 1), (1, 0, 1), (0, 1, 1)]), np.array([0, 0, -1]))
    assert np.allclose(matrix @ (0, 0, 0, 1), (0, 0, 1, 1))
    assert np.linalg.det(matrix) == pytest.approx(1)


def test_points_that_settle_nothing_are_refused():
    with pytest.raises(UserError, match="one line"):
        floor_matrix(np.outer([0, 1, 2.5], [1, 2, 3]), np.ones(3))
    for points, distance in ((np.ones((2, 3)), 1), (np.eye(3)[:2], 0)):
        with pytest.raises(UserError, match="two different points"):
            scale_matrix(points, distance)


@given(seeds, st.sampled_from([(2, 2, 2), (1, -1, 1), (0.3, 1, 4)]), st.booleans())
def test_a_map_is_recovered_from_the_points_that_it_moved(seed, stretch, flat):
    flat &= stretch == (2, 2, 2)  # a plane shows a turn whole, but not a stretch across it
    points = (np.random.default_rng(seed).normal(size=(500, 3)) * (1, 1, not flat) + 5).astype(np.float32)
    linear = Rotation.random(rng=seed).as_matrix() * stretch
    assert np.allclose(linear_part(points, (points @ linear.T + 3).astype(np.float32)), linear, atol=1e-4)
    assert linear_part(points, points + np.float32(100)) is None
    assert linear_part(points, points**2) is None
