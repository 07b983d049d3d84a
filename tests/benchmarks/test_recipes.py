import json
import math
import sys

import numpy as np
import pytest

from benchmarks import recipes
from benchmarks.portable import write_transforms
from benchmarks.tuner import Tuner
from blender_gs.capture.reader import read_capture
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.settings.schedule import schedule_of
from tests.training.room import room_capture

STANDARD = PRESETS["standard"].recipe


def test_the_tuner_finds_a_planted_peak():
    strides = {"scale_rate": ("log", 0.5), "sh_rate": ("log", 0.5), "grow_until": ("linear", 200)}
    peak = {"scale_rate": STANDARD.scale_rate * math.e, "sh_rate": STANDARD.sh_rate, "grow_until": 1600}
    tuner, noise = Tuner(STANDARD, strides), np.random.default_rng(0)
    for _ in range(60):
        tried = tuner.ask()
        misses = [2 * math.log(tried[name] / peak[name]) for name in ("scale_rate", "sh_rate")]
        misses.append((tried["grow_until"] - peak["grow_until"]) / 200)
        tuner.tell(tried, 27 - 0.03 * np.square(misses).sum() + noise.normal(0, 0.005))
    assert tuner.best() == pytest.approx(peak, rel=0.12)


def test_a_trial_can_ask_for_an_amount_of_work():
    assert 1480 < schedule_of(recipes.recipe_of({"work": 1500})).work() <= 1500


def test_a_plan_outlives_a_failure_and_scores_as_eval_does(tmp_path, monkeypatch):
    folder = tmp_path / "capture"
    write_transforms(room_capture(tmp_path, vignette=0.6), folder)
    (tmp_path / "plan.toml").write_text(f"""
        base = {{scene = '{folder}', steps = 20}}
        trials = [{{name = "bad", sh_degree = 9}}, {{name = "good", sheet = true}}]
    """)
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "plan.toml"), "-o", str(tmp_path), "--device=cpu"])
    recipes.main()
    bad, good = map(json.loads, (tmp_path / "trials.jsonl").read_text().splitlines())
    assert "sh_degree" in bad["error"]

    capture = read_capture(folder)
    trainer = Trainer(capture, STANDARD.lasting(20), views=capture.split()[0], device="cpu")
    trainer.run()
    scores = evaluate(trainer.splats(), capture.split()[1], trainer.backend)
    expected = (scores.psnr, scores.psnr_without_vignette, scores.ssim)
    assert (good["psnr"], good["psnr_plain"], good["ssim"]) == pytest.approx(expected, abs=2e-3)
    assert (tmp_path / "sheet.png").is_file()
