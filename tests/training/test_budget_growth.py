import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from blender_gs.core.errors import UserError
from blender_gs.kernels.constants import ABSOLUTE_GRADIENT_SUM_WORD, SENSITIVITY_SUM_WORD, SH_REST_WORD
from blender_gs.training.loop.average import Average
from blender_gs.training.loop.splat_state import HostModel, SplatState
from blender_gs.training.settings.presets import PRESETS
from tests.synthetic import random_splats

from . import test_growth
from .test_growth import make_state, moments_of, set_statistic, splats_of

STANDARD = PRESETS["standard"].recipe


def state_with(device, gradients, sensitivities=None, opacities=None):
    count = len(gradients)
    state = make_state(device, [0.1] * count, opacities or [0.5] * count, [0] * count)
    for word, values in ((ABSOLUTE_GRADIENT_SUM_WORD, gradients), (SENSITIVITY_SUM_WORD, sensitivities)):
        set_statistic(state, word, values or [1] * count)
    return state


def grown(state, target, turnover=0.0):
    return test_growth.grown(state, recipe=STANDARD, budget=target, turnover=turnover)


@given(st.permutations(range(1, 41)), st.integers(0, 100))
def test_the_highest_gradients_split_until_the_target_is_met(device, gradients, target):
    state = state_with(device, gradients)
    _, parents = grown(state, target)
    splits = np.array(gradients) > 80 - target
    np.testing.assert_array_equal(np.bincount(parents), 1 + splits)
    np.testing.assert_array_equal(moments_of(state).any(axis=1), ~splits[parents])


def test_splats_that_no_photo_saw_do_not_split(device):
    assert sorted(grown(state_with(device, [0, 2, 0]), 6)[1]) == [0, 1, 1, 2]


def test_the_least_useful_and_the_faint_make_room(device):
    state = state_with(device, [9, 1, 2, 3, 9], sensitivities=[1, 4, 4, 6, 8], opacities=[0.5] * 4 + [0.001])
    _, parents = grown(state, 5, turnover=0.2)
    assert sorted(parents) == [1, 2, 2, 3, 3]
    statistics = state.statistics.read()[0, :, :5]
    assert statistics[SENSITIVITY_SUM_WORD] == pytest.approx(np.array([1, 4, 4, 6])[parents] / np.e)
    assert not statistics[ABSOLUTE_GRADIENT_SUM_WORD].any()


def test_the_halves_lie_either_way_along_the_longest_axis(device):
    state = state_with(device, [1])
    parent = splats_of(state)
    halves, _ = grown(state, 2)
    longest = Rotation.from_quat(parent.rotations[0], scalar_first=True).apply((0, 0.1, 0))
    offsets = halves.positions - parent.positions
    expected = np.outer(np.sign(offsets @ longest), STANDARD.split_offset * longest)
    np.testing.assert_allclose(offsets, expected, atol=1e-6)
    np.testing.assert_allclose(offsets.sum(axis=0), 0, atol=1e-6)
    divisors = (STANDARD.split_narrowing, STANDARD.split_shrink, STANDARD.split_narrowing)
    np.testing.assert_allclose(np.exp(parent.log_scales - halves.log_scales), [divisors] * 2, rtol=1e-5)


def test_nothing_left_is_an_error(device):
    with pytest.raises(UserError, match="faded"):
        grown(state_with(device, [1], opacities=[0.001]), 2)


def test_the_average_is_of_every_parameter_and_leaves_the_step_numbers(device):
    samples = [random_splats(70, seed=seed) for seed in range(3)]
    state = SplatState(device, HostModel.of(samples[0]))
    average = Average(state)
    for number, splats in enumerate(samples):
        blocks = HostModel.of(splats).parameters
        blocks[:, SH_REST_WORD] |= 0x7E00 + number  # as a float16, not a number
        state.parameters.write(blocks)
        average.sample()
    average.apply()
    for name in ("positions", "log_scales", "rotations", "opacity_logits", "sh"):
        expected = np.mean([getattr(splats, name) for splats in samples], axis=0)
        np.testing.assert_allclose(getattr(splats_of(state), name), expected, atol=2e-3)
    assert (state.parameters.read()[:, SH_REST_WORD] & 0xFFFF == 0x7E02).all()
