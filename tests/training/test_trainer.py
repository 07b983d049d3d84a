from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from blender_gs.capture.reader import read_capture
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.settings.recipe import Recipe
from tests.synthetic import write_rendered_capture

# Every part of the schedule, in a second or two.
SHORT = Recipe(steps=1500, warmup_steps=20, sh_interval=100, grow_from=50, grow_interval=50, grow_until=400)
SHORT = replace(SHORT, reset_interval=200, recovery_steps=100, max_splats=400, prune_size=0.5)


@pytest.fixture(scope="module")
def capture(rendered_capture):
    return read_capture(rendered_capture)


def trained(capture, recipe=SHORT, **options):
    trainer = Trainer(capture, recipe, views=capture.split()[0], **options)
    trainer.run()
    return trainer


def held_out_psnr(trainer, capture):
    return evaluate(trainer.splats(), capture.split()[1], trainer.backend).psnr


def test_training_predicts_photos_that_it_has_not_seen(capture):
    assert held_out_psnr(Trainer(capture, SHORT), capture) < 18
    trainer = trained(capture)
    assert held_out_psnr(trainer, capture) > 26  # without growth, under 20
    step, splats = trainer.result()
    assert (step, len(splats)) == (1500, 400)
    assert splats.sh[:, 15].any()


def test_a_geo_referenced_capture_trains_as_well(tmp_path):
    write_rendered_capture(tmp_path, offset=(500_000, 5_400_000, 300))
    capture = read_capture(tmp_path)
    trainer = trained(capture)
    assert held_out_psnr(trainer, capture) > 26
    assert trainer.splats().origin.tolist() == [500_000, 5_400_000, 300]


def test_the_seed_alone_decides_the_result_on_the_cpu(capture):
    recipe = replace(SHORT, steps=160)
    first, other_seed = (trained(capture, recipe, device="cpu", seed=seed).splats() for seed in (3, 4))
    again = Trainer(capture, recipe, views=capture.split()[0], device="cpu", seed=3)
    for _ in range(160):  # flushing at other times
        again.step()
        again.flush()
    np.testing.assert_equal(vars(again.splats()), vars(first))
    assert not np.array_equal(first.positions, other_seed.positions)


def test_a_stop_just_after_an_opacity_reset_keeps_the_model_from_before(capture):
    trainer = Trainer(capture, SHORT)
    trainer.run(should_stop=lambda: trainer.steps_done == 203)
    assert expit(trainer.splats().opacity_logits).max() < 0.05
    step, splats = trainer.result()
    assert step == 200
    assert expit(splats.opacity_logits).max() > 0.5


def test_training_goes_on_from_given_splats(capture):
    first = trained(capture, replace(SHORT, steps=400))
    second = trained(capture, Recipe(steps=5, warmup_steps=0), start=first.splats())
    assert second.splat_count == first.splat_count
    assert held_out_psnr(second, capture) > held_out_psnr(first, capture) - 3


def test_progress_ends_on_the_last_step(capture):
    reports = []
    Trainer(capture, replace(SHORT, steps=30)).run(reports.append)
    assert (reports[0].step, reports[-1].step, reports[-1].seconds_left) == (1, 30, 0)
    assert all(0 < report.loss < 1 for report in reports)
