"""Values that turn to NaN."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from plyfile import PlyData

from blender_gs.core.errors import UserError
from blender_gs.raster.optimizer import Optimizer
from blender_gs.training.loop.splat_state import HostModel, SplatState
from blender_gs.training.loop.trainer import Trainer
from tests.synthetic import random_splats
from tests.training.devices import device  # noqa: F401
from tests.training.test_runs import BUDGETED, Until, model

pytestmark = pytest.mark.usefixtures("checkpoint_each_25_steps")
ALL_ONES = -1  # NaN as a float32, and as two of either 16-bit kind


def set_words(array, place, bits):
    words = array.read().view(np.int32).copy()
    words[place] |= bits
    array.view(np.int32).write(words)


def spoil(monkeypatch, step, array, place, times=1):
    usual, left = Trainer.step, [times]

    def spoiling(trainer):
        usual(trainer)
        if trainer.steps_done == step and left[0]:
            left[0] -= 1
            trainer.flush()
            set_words(getattr(trainer.state, array), place, ALL_ONES)

    monkeypatch.setattr(Trainer, "step", spoiling)


def values_in(file):
    return PlyData.read(file)["vertex"].data.view("<f4")


@pytest.mark.parametrize(
    ("step", "array", "words"),
    [(7, "parameters", 0), (33, "moments", 0), (49, "parameters", 20), (58, "parameters", 11)],
)
def test_a_passing_fault_is_undone(train, unbroken, monkeypatch, step, array, words):
    spoil(monkeypatch, step, array, np.s_[:, words])
    result = train(BUDGETED, observer=(observer := Until(None)))
    assert f"NaN. Going on from step {step // 25 * 25}." in observer.notes[-1]
    assert model(result) == unbroken


def test_a_loss_that_stays_nan_gets_lower_rates(train, monkeypatch):
    usual = Optimizer.step

    def step(optimizer, step):
        is_wild = step.number == 30 and step.rates.opacity > BUDGETED.opacity_rate / 2
        usual(optimizer, replace(step, l2_weight=np.nan) if is_wild else step)

    monkeypatch.setattr(Optimizer, "step", step)
    result = train(BUDGETED, observer=(observer := Until(None)))
    assert "from step 25, at 50% of the rates" in observer.notes[-1]
    assert (result["steps"], result["splats"]) == (60, 300)
    assert np.isfinite(values_in(result["ply"])).all()


def test_a_hopeless_run_keeps_its_good_checkpoint(train, run, unbroken, monkeypatch):
    with monkeypatch.context() as patch:
        spoil(patch, 26, "parameters", np.s_[:, 20], times=99)
        with pytest.raises(UserError, match="no longer finite"):
            train(BUDGETED, save_at=[27])
    assert not list(run.glob("point_cloud/*/*"))
    assert model(train(resume=True)) == unbroken


def test_one_broken_splat_is_mended_without_going_back(train, monkeypatch):
    spoil(monkeypatch, 56, "parameters", np.s_[1, 20, 3])
    result = train(BUDGETED, observer=(observer := Until(None)))
    assert not any("NaN" in note for note in observer.notes)
    assert np.isfinite(values_in(Path(result["ply"]))).all()


@pytest.mark.parametrize("array", ["parameters", "moments", "statistics"])
def test_every_word_is_watched(device, array):  # noqa: F811
    state = SplatState(device, HostModel.of(random_splats(150)))
    set_words(state.parameters, np.s_[:, 14], 0x7FFF)  # a step's number may look like NaN
    assert not state.mend()
    for word in range(getattr(state, array).shape[1]):
        others = state.parameters[:4].read().copy()
        set_words(getattr(state, array), np.s_[4, word, word % 22], ALL_ONES)
        assert state.mend()
        assert not state.mend()
        np.testing.assert_array_equal(state.parameters[:4].read(), others)
