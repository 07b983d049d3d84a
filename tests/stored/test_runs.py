"""Runs and checkpoints of every release."""

import json

import pytest

from blender_gs import api
from tests.stored.releases import stored  # noqa: F401


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def test_a_finished_run_scores_as_it_did_and_trains_on(stored):  # noqa: F811
    run, capture = stored / "finished", stored / "capture"
    then = metrics(run)
    assert len(api.read_splats(run)) == then["splats"]
    assert len(api.read_cameras(run / "cameras.json")) == 16
    assert api.evaluate(run, capture)["psnr"] == pytest.approx(then["psnr"], abs=0.02)
    longer = api.train(capture, run, resume=True, steps=then["steps"] + 20)
    assert longer["steps"] == then["steps"] + 20
    assert longer["psnr"] > then["psnr"] - 0.5


def test_a_checkpoint_goes_on_from_its_step(stored):  # noqa: F811
    run, steps = stored / "stopped", []
    then, unbroken = metrics(run), metrics(stored / "finished")

    def progress(stage, done, _):
        if stage == "Training":
            steps.append(done)

    result = api.train(stored / "capture", run, resume=True, progress=progress)
    assert 0 < then["steps"] <= steps[0] < unbroken["steps"] == result["steps"]
    assert result["psnr"] == pytest.approx(unbroken["psnr"], abs=0.5)
