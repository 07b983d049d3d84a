from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from blender_gs.core.errors import UserError
from blender_gs.core.progress import SILENT
from blender_gs.kernels.constants import GRADIENT_SUM_WORD, OPACITY_WORD, VIEW_COUNT_WORD
from blender_gs.training.loop.growth import STRATEGIES, GrowthStart
from blender_gs.training.loop.splat_state import CELLS_PER_EXTENT, HostModel, SplatState
from blender_gs.training.settings.recipe import Recipe
from blender_gs.training.settings.schedule import schedule_of
from tests.synthetic import random_splats

EXTENT = 10  # so splats split above 0.1, and are pruned above 1


def make_state(device, sizes, opacities, gradients, **arrays):
    """Each splat's red is its index, and its moments are all ones."""
    count = len(sizes)
    splats = replace(random_splats(count), **arrays)
    splats.log_scales[:] = np.log(np.outer(sizes, (0.25, 1, 0.5)))
    splats.opacity_logits[:] = logit(opacities)
    splats.sh[:, 0, 0] = range(count)
    state = SplatState(device, HostModel.of(splats))
    state.moments.write(1)
    set_statistic(state, GRADIENT_SUM_WORD, np.multiply(gradients, 4))
    set_statistic(state, VIEW_COUNT_WORD, [4] * count)
    return state


def set_statistic(state, word, values):
    statistics = state.statistics.read().copy()
    statistics[:, word] = np.pad(values, (0, -state.count % 32)).reshape(-1, 32)
    state.statistics.write(statistics)


def splats_of(state):
    return state.host_model(3).splats()


def moments_of(state):
    return state.moments.read().transpose(0, 2, 1).reshape(-1, 37)[: state.count]


def grown(state, prune_large=False, recipe=None, budget=0, **settings):
    """The splats after a growth, and the parent of each."""
    recipe = replace(recipe or Recipe(), **settings)
    growth = STRATEGIES[recipe.growth](recipe, budget, EXTENT, None, 100, 0, SILENT)
    plan = schedule_of(recipe).plan(1)._replace(prunes_large=prune_large, grown=1)
    growth.grow(state, plan, 100, GrowthStart(0, 0))
    splats = splats_of(state)
    return splats, splats.sh[:, 0, 0].astype(int)


KINDS = {  # size, opacity, gradient: copies after, of them with moments kept, divisor of their scales
    (0.05, 0.5, 1e-4): (1, 1, 1),
    (0.05, 0.5, 3e-4): (2, 1, 1),
    (0.2, 0.5, 3e-4): (2, 0, 1.6),
    (0.05, 0.004, 3e-4): (0, 0, 1),
    (1.2, 0.5, 1e-4): (0, 0, 1),
    (1.2, 0.5, 3e-4): (2, 0, 1.6),
    (2.0, 0.5, 3e-4): (0, 0, 1),
}


@given(st.lists(st.sampled_from(list(KINDS)), max_size=100))
def test_clone_split_and_prune(device, kinds):
    kinds = [*kinds, (0.05, 0.5, 1e-4)]
    state = make_state(device, *zip(*kinds, strict=True))
    before = splats_of(state)
    after, parents = grown(state, prune_large=True)
    copies, with_moments, divisors = np.array([KINDS[kind] for kind in kinds]).T

    np.testing.assert_array_equal(np.bincount(parents), copies)
    np.testing.assert_array_equal(np.bincount(parents, moments_of(state).mean(axis=1)), with_moments)
    for name in ("rotations", "opacity_logits", "sh"):
        np.testing.assert_array_equal(getattr(after, name), getattr(before, name)[parents])
    shrunk = before.log_scales - np.log(divisors)[:, None]
    np.testing.assert_allclose(after.log_scales, shrunk[parents], atol=1e-6)
    has_moved = (after.positions != before.positions[parents]).any(axis=1)
    np.testing.assert_array_equal(has_moved, divisors[parents] > 1)
    assert not state.statistics.read().any()


def test_large_splats_stay_until_the_schedule_says(device):
    assert len(grown(make_state(device, [5], [0.5], [0]))[0]) == 1


def test_children_are_drawn_from_their_parent(device):
    count, quaternion = 20_000, np.array([1, 2, -1, 0.5], np.float32)
    arrays = {"positions": np.ones((count, 3), np.float32), "rotations": np.tile(quaternion, (count, 1))}
    children, _ = grown(make_state(device, [0.8] * count, [0.5] * count, [1] * count, **arrays))
    axes = Rotation.from_quat(quaternion, scalar_first=True).as_matrix() * (0.2, 0.8, 0.4)
    np.testing.assert_allclose(np.cov(children.positions.T), axes @ axes.T, atol=0.01)
    np.testing.assert_allclose(children.positions.mean(axis=0), 1, atol=0.01)


def test_the_budget_goes_to_the_highest_gradients(device):
    state = make_state(device, [0.05, 0.2, 0.2, 0.05, 0.05], [0.5, 0.5, 0.5, 0.5, 0.001], [3, 1, 4, 2, 9])
    splats, parents = grown(state, max_splats=6)
    assert sorted(parents) == [0, 0, 1, 2, 2, 3]
    assert np.exp(splats.log_scales[parents == 1]).max() == pytest.approx(0.2)


def test_splats_that_are_not_finite_are_pruned(device):
    positions = np.array([[0, 0, 0], [np.nan, 0, 0], [0, np.inf, 0]], np.float32)
    assert grown(make_state(device, [0.05] * 3, [0.5] * 3, [0] * 3, positions=positions))[1].tolist() == [0]


def test_nothing_left_is_an_error(device):
    with pytest.raises(UserError, match="faded"):
        grown(make_state(device, [0.05], [0.001], [0]))


def test_opacity_reset(device):
    state = make_state(device, [1, 1], [0.9, 0.006], [0, 0])
    state.reset_opacity(0.01)
    assert expit(splats_of(state).opacity_logits) == pytest.approx([0.01, 0.006], rel=1e-5)
    assert np.flatnonzero(moments_of(state)[0] == 0).tolist() == [OPACITY_WORD]


def test_morton_order_interleaves_the_cells_bits(device):
    cells = np.random.default_rng(0).integers(-(2**18), 2**18, (200, 3)) >> np.arange(200)[:, None] % 16
    cells = np.vstack([cells, -cells, [[0, 0, 0]]])  # their median is zero
    bits = [[f"{value + 2**19:020b}" for value in reversed(cell)] for cell in cells]
    codes = ["".join(map("".join, zip(*axes, strict=True))) for axes in bits]
    splats = replace(random_splats(len(cells)), positions=cells.astype(np.float32))
    ordered = splats_of(SplatState.in_morton_order(device, splats, CELLS_PER_EXTENT))
    np.testing.assert_array_equal(ordered.positions, cells[np.argsort(codes)])


def test_growth_leaves_neighbours_together(device):
    splats, _ = grown(make_state(device, [0.05] * 5000, [0.5] * 5000, [0] * 5000))
    assert np.linalg.norm(np.diff(splats.positions, axis=0), axis=1).mean() < 0.5  # unordered: 2.3
