"""A GPU that fails or cannot be used. The errors are planted: none of this needs one."""

import json
from functools import partial
from pathlib import Path

import pytest

from blender_gs.core.errors import DeviceFailure, UserError
from blender_gs.raster import backends
from blender_gs.raster.cards import survey
from blender_gs.raster.cards.examiner import Listing
from blender_gs.training.runs.run import train_capture
from tests.cli.test_commands import blender_gs, files_in
from tests.training.test_runs import BUDGETED, Until, model

from .processes import at_call, checkpoint_often, lose_gpu, restart_as

SHORT = ("--preset", "paper", "--steps", 12, "--device", "cpu")
AGAIN = (
    "import sys; sys.path[0] = {root!r}; {setup}; from blender_gs.cli.{front} import main; sys.exit(main())"
)
ALWAYS_FAILS = (
    "from unittest.mock import Mock; from blender_gs.cli import process, train; "
    "process.RECOVERY_SECONDS = 0; "
    "from blender_gs.core.errors import DeviceFailure; "
    "train.run = Mock(side_effect=DeviceFailure('It failed.'))"
)


def again(front, setup="pass", **options):
    script = AGAIN.format(root=str(Path(__file__).parents[2]), front=front, setup=setup)
    return partial(restart_as, script, **options)


@pytest.fixture(scope="module")
def expected(rendered_capture, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert blender_gs("train", rendered_capture, "-o", folder, *SHORT) == 0
    return files_in(folder / "point_cloud")


@pytest.mark.parametrize("can_replace", [True, False], ids=["posix", "windows"])
def test_the_worker_resumes_on_the_same_pipes(start, rendered_capture, run, expected, can_replace):
    sabotages = (
        again("worker", can_replace=can_replace),
        partial(checkpoint_often, 5),
        at_call("Trainer.step", 8, lose_gpu),
    )
    status, output, errors = start(
        "worker", ["train", rendered_capture, "-o", run, *SHORT], *sabotages
    ).finish()
    messages = [json.loads(line) for line in output]
    assert (status, errors, messages[-1]["stopped"]) == (0, [], False)
    assert sum("unspecified launch failure" in message.get("message", "") for message in messages) == 1
    last_start = max(index for index, message in enumerate(messages) if message["type"] == "device")
    assert next(each["step"] for each in messages[last_start:] if each["type"] == "progress") == 6
    assert files_in(run / "point_cloud") == expected


def test_the_command_line_begins_again_if_it_has_no_checkpoint(start, train, rendered_capture, run, expected):
    train(BUDGETED, steps=1)
    arguments = ["train", rendered_capture, "-o", run, "--overwrite", *SHORT]
    status, output, _ = start(
        "console", arguments, again("console"), at_call("PhotoSet._store", 3, lose_gpu)
    ).finish()
    assert (status, output[-1]) == (0, str(run / "point_cloud/iteration_12/point_cloud.ply"))
    assert files_in(run / "point_cloud") == expected


@pytest.mark.parametrize("can_replace", [True, False], ids=["posix", "windows"])
def test_restarts_that_get_nowhere_come_to_an_end(start, rendered_capture, run, can_replace):
    sabotages = again("console", ALWAYS_FAILS, can_replace=can_replace), at_call("Trainer.step", 3, lose_gpu)
    status, _, errors = start("console", ["train", rendered_capture, "-o", run, *SHORT], *sabotages).finish()
    assert (status, sum("resumes in a moment" in line for line in errors)) == (1, 3)
    assert errors[-1].startswith("Error: It failed. That happened 4 times")


def test_a_script_hears_of_the_failure_and_can_resume(train, unbroken, monkeypatch, checkpoint_each_25_steps):
    observer = Until(None)
    observer.should_stop = lambda: 30 in observer.points and lose_gpu()
    with pytest.raises(DeviceFailure, match=r"launch failure\.$"):
        train(BUDGETED, observer=observer)
    assert model(train(resume=True)) == unbroken


@pytest.fixture
def reason(monkeypatch):
    """Why the card cannot be used. tests/cuda has all such reasons."""
    message = "The NVIDIA driver is too old."
    monkeypatch.setattr(survey, "listing", lambda kind, anew: Listing([], message))
    monkeypatch.setattr(backends, "has_nvidia_driver", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return message


def test_the_cpu_is_used_and_the_run_and_doctor_say_why(rendered_capture, run, reason, capsys):
    observer, heard = Until(None), []
    observer.device = heard.append
    result = train_capture(rendered_capture, run, BUDGETED, steps=1, observer=observer)
    assert (result["device"], heard[0].name, heard[0].reason) == ("cpu", "cpu", result["device_reason"])
    assert result["device_reason"].endswith(reason)
    assert blender_gs("doctor") == 0
    assert capsys.readouterr().out.rstrip().endswith(f"on cpu. {heard[0].reason}")
    with pytest.raises(UserError, match=reason):
        train_capture(rendered_capture, run, BUDGETED, device="cuda", overwrite=True)
