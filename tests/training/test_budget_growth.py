import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from blender_gs.core.errors import UserError
from blender_gs.kernels.constants import ABSOLUTE_GRADIENT_SUM_WORD, SENSITIVITY_SUM_WORD, SH_REST_WORD
from blender_gs.training.loop.average import Average
from blender_gs.training.loop.budget_growth import grow_to
from blender_gs.training.loop.state import State
from blender_gs.training.settings.presets import PRESETS
from tests.synthetic import random_splats

from .test_growth import DEVICE, EXTENT, make_state, moments_of, splats_of

STANDARD = PRESETS["standard"].recipe


def state_with(gradients, sensitivities=None, opacities=None):
    count = len(gradients)
    state = make_state([0.1] * count, opacities or [0.5] * count, [0] * count)
    for word, values in ((ABSOLUTE_GRADIENT_SUM_WORD, gradients), (SENSITIVITY_SUM_WORD, sensitivities)):
        state.write_statistic(word, torch.tensor(values or [1] * count, dtype=torch.float32, device=DEVICE))
    return state


def grown(state, target, turnover=0.0):
    """The splats after a growth, and the parent of each."""
    grow_to(state, target, STANDARD, EXTENT, memory=0.5, turnover=turnover)
    splats = splats_of(state)
    return splats, splats.sh[:, 0, 0].astype(int)


@given(st.permutations(range(1, 41)), st.integers(0, 100))
def test_the_highest_gradients_split_until_the_target_is_met(gradients, target):
    state = state_with(gradients)
    _, parents = grown(state, target)
    splits = np.array(gradients) > 80 - target
    np.testing.assert_array_equal(np.bincount(parents), 1 + splits)
    np.testing.assert_array_equal(moments_of(state).any(axis=1), ~splits[parents])


def test_splats_that_no_photo_saw_do_not_split():
    assert sorted(grown(state_with([0, 2, 0]), 6)[1]) == [0, 1, 1, 2]


def test_the_least_useful_and_the_faint_make_room():
    state = state_with([9, 1, 2, 3, 9], sensitivities=[1, 4, 4, 6, 8], opacities=[0.5] * 4 + [0.001])
    _, parents = grown(state, 5, turnover=0.2)
    assert sorted(parents) == [1, 2, 2, 3, 3]
    assert state.read_statistic(SENSITIVITY_SUM_WORD).tolist() == [(0, 2, 2, 3)[index] for index in parents]
    assert not state.read_statistic(ABSOLUTE_GRADIENT_SUM_WORD).any()


def test_the_halves_lie_either_way_along_the_longest_axis():
    state = state_with([1])
    parent = splats_of(state)
    halves, _ = grown(state, 2)
    longest = Rotation.from_quat(parent.rotations[0], scalar_first=True).apply((0, 0.1, 0))
    offsets = halves.positions - parent.positions
    expected = np.outer(np.sign(offsets @ longest), STANDARD.split_offset * longest)
    np.testing.assert_allclose(offsets, expected, atol=1e-6)
    np.testing.assert_allclose(offsets.sum(axis=0), 0, atol=1e-6)
    divisors = (STANDARD.split_narrowing, STANDARD.split_shrink, STANDARD.split_narrowing)
    np.testing.assert_allclose(np.exp(parent.log_scales - halves.log_scales), [divisors] * 2, rtol=1e-5)


def test_nothing_left_is_an_error():
    with pytest.raises(UserError, match="faded"):
        grown(state_with([1], opacities=[0.001]), 2)


def test_the_average_is_of_every_parameter_and_leaves_the_step_numbers():
    samples = [random_splats(70, seed=seed) for seed in range(3)]
    state = State(samples[0], DEVICE, 70)
    average = Average(state)
    for number, splats in enumerate(samples):
        state.parameters.copy_(State(splats, DEVICE, 70).parameters)
        state.parameters[:, SH_REST_WORD] |= 0x7E00 + number  # as a float16, not a number
        average.sample()
    average.apply()
    for name in ("positions", "log_scales", "rotations", "opacity_logits", "sh"):
        expected = np.mean([getattr(splats, name) for splats in samples], axis=0)
        np.testing.assert_allclose(getattr(splats_of(state), name), expected, atol=2e-3)
    assert (state.parameters[:, SH_REST_WORD] & 0xFFFF == 0x7E02).all()
