from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import expit

from blender_gs.core.constants import ARRAYS
from blender_gs.core.splats import joined
from blender_gs.lod.likeness import heirs, merged, partners
from tests.synthetic import random_splats


def moments(splats):
    """The covered area, and the mean, second moment and colour under it."""
    scales = np.exp(splats.log_scales.astype(float))
    axes = Rotation.from_quat(splats.rotations, scalar_first=True).as_matrix() * scales[:, None]
    covers = expit(splats.opacity_logits) * np.linalg.norm(scales * np.roll(scales, 1, axis=1), axis=1)
    seconds = axes @ axes.transpose(0, 2, 1) + splats.positions[:, :, None] * splats.positions[:, None]
    means = (np.average(each, axis=0, weights=covers) for each in (splats.positions, seconds, splats.sh))
    return covers.sum(), *means


@given(st.integers(0, 1000), st.sampled_from([1e-4, 1, 1e3]))
def test_a_merged_splat_has_the_moments_of_its_parts(seed, unit):
    splats, random = random_splats(30, degree=1, seed=seed), np.random.default_rng(seed)
    splats = replace(
        splats,
        positions=splats.positions * np.float32(unit),
        log_scales=splats.log_scales + np.float32(np.log(unit)),
        opacity_logits=splats.opacity_logits / 2 - 4,
    )
    kept, places = np.arange(0, 30, 3), random.integers(-1, 10, 30)
    places[kept] = range(10)
    result = merged(splats, kept, places)
    for place in range(10):
        for found, wanted in zip(
            moments(result.take(slice(place, place + 1))), moments(splats.take(places == place)), strict=True
        ):
            np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


@pytest.mark.parametrize("unit", [1e-5, 1, 1e4])
def test_a_splats_partner_is_its_twin_of_a_higher_score(unit):
    some = random_splats(500, degree=0)
    some = replace(
        some,
        positions=some.positions * np.float32(100 * unit),
        log_scales=some.log_scales / 4 + np.float32(np.log(unit)),
    )
    twins = replace(some, positions=some.positions + np.float32(0.01 * unit))
    partner, likeness = partners(joined([some, twins]), np.arange(1000.0))
    np.testing.assert_array_equal(partner, np.tile(np.arange(500, 1000), 2))
    np.testing.assert_allclose(likeness, np.repeat([1, 0], 500), atol=1e-3)
    assert not partners(joined([some, replace(twins, sh=some.sh + 3)]), np.arange(1000.0))[1].any()


def test_a_chain_ends_in_a_kept_splat_or_in_none():
    assert heirs(np.array([1, 2, 2, 4, 4, 2]), np.array([2, 5])).tolist() == [0, 0, 0, -1, -1, 1]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30, -200])
def test_a_broken_splat_spoils_no_other(value):
    splats = joined([random_splats(20, degree=1)] * 3)
    for row, name in enumerate(ARRAYS):
        getattr(splats, name)[row] = value
    kept = np.arange(40, 60)
    result = merged(splats, kept, heirs(partners(splats, np.arange(60.0))[0], kept))
    assert all(np.isfinite(getattr(result, name)).all() for name in ARRAYS)
