"""A bug in a chart, a preview, TensorBoard or a score, and a bug in the training itself."""

import re
import tempfile
from pathlib import Path

import pytest

from blender_gs.cli.console import main
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.runs import attempt, callbacks, curves
from blender_gs.training.runs.chart import Line, chart
from blender_gs.training.scoring import evaluation
from tests.training.test_runs import BUDGETED, Until, model

pytestmark = pytest.mark.usefixtures("checkpoint_each_25_steps")


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def planted_bug(*_, **__):
    raise IndexError("planted")


def log_named_in(message):
    return Path(re.search(r"The details are in (.*\.log)", message)[1]).read_text()


def fail_after_step(monkeypatch, number):
    usual = Trainer.step
    monkeypatch.setattr(
        Trainer, "step", lambda self: (planted_bug if self.steps_done == number else usual)(self)
    )


@pytest.mark.parametrize("logarithmic", [False, True])
@pytest.mark.parametrize("points", [[], [(5, 1.0)], [(5, float("nan"))], [(0, 0.0), (9, 0.0)]])
def test_a_chart_takes_lines_with_nothing_to_draw(points, logarithmic):
    full, other = Line("full", "red", [(0, 1.0), (9, 2.0)]), Line("other", "blue", points)
    picture = chart([full, other], (200, 100), 10, (0, 0, 0), logarithmic=logarithmic)
    assert any(
        red > 200 and blue < 50 and alpha > 100 for _, (red, _, blue, alpha) in picture.getcolors(10**5)
    )
    assert chart([other], (200, 100), 10, (0, 0, 0), logarithmic=logarithmic).size == (200, 100)


@pytest.mark.parametrize(
    ("what", "owner", "name"),
    [
        ("the charts", curves, "chart"),
        ("the preview", Until, "show"),
        ("the TensorBoard events", curves.Events, "add"),
        ("the TensorBoard events", curves.Events, "__init__"),
        ("the PSNR curve", evaluation.Sample, "psnr"),
        ("the PSNR curve", evaluation.Sample, "__init__"),
    ],
)
def test_the_training_outlasts_a_broken_by_product(train, unbroken, monkeypatch, what, owner, name):
    monkeypatch.setattr(owner, name, planted_bug)
    observer = Until(None)
    observer.wants_splats = lambda: True
    assert model(train(BUDGETED, observer=observer, tensorboard=True)) == unbroken
    (note,) = (note for note in observer.notes if "Could not" in note)
    assert what in note
    assert "in planted_bug" in log_named_in(note)


def test_the_training_outlasts_broken_scores(train, run, monkeypatch):
    for module in (attempt, callbacks):
        monkeypatch.setattr(module, "evaluate", planted_bug)
    result = train(BUDGETED, observer=(observer := Until(None)), test_at=[30])
    assert (result["steps"], result["stopped"], "psnr" in result) == (60, False, False)
    assert (run / "metrics.json").exists()
    assert "the scores" in observer.notes[-1]


def test_work_is_saved_before_a_chart_is_drawn(train, run, monkeypatch):
    usual, seen = curves.picture, []

    def picture(points):
        seen.append({path.name for path in run.rglob("*")})
        return usual(points)

    monkeypatch.setattr(curves, "picture", picture)
    train(BUDGETED)
    assert "checkpoint.npz" in seen[0]
    assert {"point_cloud.ply", "metrics.json"} <= seen[-1]


def test_a_bug_in_the_training_leaves_a_checkpoint(train, unbroken, monkeypatch):
    with monkeypatch.context() as patch:
        fail_after_step(patch, 13)
        with pytest.raises(IndexError, match="planted"):
            train(BUDGETED, observer=(observer := Until(None)))
    assert "saved at step 13" in observer.notes[-1]
    assert model(train(resume=True)) == unbroken


def test_splats_that_a_bug_left_half_changed_are_not_saved(train, unbroken, monkeypatch):
    usual = Trainer._between_steps

    def follow(trainer, *arguments):
        if trainer.steps_done == 33:
            trainer.state.parameters.clear()
            planted_bug()
        usual(trainer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_between_steps", follow)
        with pytest.raises(IndexError, match="planted"):
            train(BUDGETED)
    assert model(train(resume=True)) == unbroken


def test_the_command_names_the_log_of_a_bug(rendered_capture, run, monkeypatch, capsys):
    fail_after_step(monkeypatch, 3)
    assert main(["train", str(rendered_capture), "-o", str(run), "--preset=paper", "--steps=9"]) == 1
    said = capsys.readouterr().err
    assert "Traceback" not in said
    assert "in planted_bug" in log_named_in(said)
