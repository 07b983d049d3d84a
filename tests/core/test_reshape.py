"""Transformed splats look as the old ones do through the transform."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from blender_gs.core.reshape import transformed
from tests.raster import oracle
from tests.raster.measures import psnr
from tests.synthetic import random_splats, ring_of_cameras


def affine(seed, stretch):
    matrix = np.eye(4)
    before, after = Rotation.random(2, rng=seed).as_matrix()
    matrix[:3, :3], matrix[:3, 3] = after @ np.diag(stretch) @ before, (0.2, -0.1, 0.3)
    return matrix


def covariances(splats):
    turns = Rotation.from_quat(splats.rotations, scalar_first=True).as_matrix()
    axes = turns * np.exp(splats.log_scales.astype(float))[:, None]
    return axes @ axes.swapaxes(1, 2)


factors = st.sampled_from([0, 1, -1, 1e-3, 0.5, -2, 300])


@given(st.integers(0, 999), st.tuples(factors, factors, factors), st.sampled_from([0, 1, 5]))
def test_covariances_follow_any_map(seed, stretch, spread):
    splats, matrix = random_splats(300, 1, seed), affine(seed, stretch)
    splats = replace(splats, log_scales=spread * splats.log_scales)
    result, linear = transformed(splats, matrix), matrix[:3, :3]
    before = covariances(splats)
    allowed = 1e-5 * np.abs(before).max(axis=(1, 2), keepdims=True) * np.abs(stretch).max() ** 2
    assert (np.abs(covariances(result) - linear @ before @ linear.T) <= allowed + 1e-60).all()
    assert np.allclose(result.positions, splats.positions @ linear.T + matrix[:3, 3], rtol=1e-6)
    assert np.isfinite(result.sh).all()


def test_a_needle_stays_thin_under_an_uneven_scale():
    splats = replace(
        random_splats(2000, 0), log_scales=np.tile(np.log([1, 1e-3, 1e-4], dtype="f"), (2000, 1))
    )
    matrix = affine(0, (0.5, 1, 2))
    wanted = np.sqrt(np.linalg.eigvalsh(matrix[:3, :3] @ covariances(splats) @ matrix[:3, :3].T))
    assert np.allclose(np.sort(np.exp(transformed(splats, matrix).log_scales)), wanted, rtol=0.01)


@pytest.mark.parametrize(
    ("degree", "stretch"), [(3, (1, 1, 1)), (3, (-1.3, 1.3, 1.3)), (1, (-1, -1, -1)), (3, (0.5, 1, -1.5))]
)
def test_the_picture_is_unchanged(degree, stretch):
    splats, matrix = random_splats(80, degree), affine(degree, stretch)
    splats = replace(splats, positions=splats.positions / 2, log_scales=splats.log_scales / 3 - 2)
    camera = ring_of_cameras(3)["photo_01.png"]
    wanted = oracle.render([(splats, matrix)], camera, (0, 0, 0))
    assert psnr(oracle.render([(transformed(splats, matrix), np.eye(4))], camera, (0, 0, 0)), wanted) > 70


def test_no_splats_and_no_map():
    assert len(transformed(random_splats(0), affine(0, (1, 2, 3)))) == 0
    splats = random_splats(3)
    assert transformed(splats, np.eye(4)) is splats
