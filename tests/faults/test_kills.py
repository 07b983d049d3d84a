"""A process that is killed, interrupted or orphaned."""

import json
import os
import random
import signal
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from blender_gs.cli.protocol import STOP
from blender_gs.formats.ply import read_ply
from blender_gs.training.runs import saving
from blender_gs.training.runs.checkpoint import read_checkpoint
from blender_gs.training.runs.curves import Curves
from tests.cli.test_commands import blender_gs, files_in
from tests.training.test_runs import BUDGETED, PAPER, Until, model

from .processes import at_call, checkpoint_often, send

if sys.platform == "win32":
    pytest.skip("these signals are POSIX's", allow_module_level=True)

ENDLESS = ("--preset", "paper", "--steps", "100000000", "--grow-until", "0")
SHORT = ("--steps", 60, "--budget", 400, "--stereo-photos", 8, "--eval", "--save-at", 30, "--device", "cpu")
KILL = partial(send, signal.SIGKILL)


class Killed(BaseException):
    pass


def moments(seed):
    """Functions, and which call of each. None lets the run finish."""
    up_to = partial(random.Random(seed).randint, 1)
    early = [("read_capture", 1), ("mkdir", 1), ("save_record", 1), ("PhotoSet._store", up_to(14))]
    stereo = [("find_depth", 2 + up_to(3)), ("Surfaces.pixels", 1), ("fit_exposures", 1)]
    steps = [("Trainer.step", 2 + up_to(4)) for _ in range(4)]
    saves = [("write_array", up_to(12)), ("fsync", 2), ("SplatState.rearrange", 2), ("picture", 2)]
    random.Random(seed).shuffle(loop := steps + saves)
    return [
        *early,
        *stereo,
        *loop,
        ("write_ply", 1),
        ("Average.sample", 1),
        ("evaluate", 1),
        ("write_point_cloud", 1),
        ("save_metrics", 1),
    ]


def test_a_worker_that_is_killed_twenty_times_ends_as_an_unbroken_one(start, rendered_capture, run, tmp_path):
    arguments = ["train", rendered_capture, *SHORT, "-o"]
    assert blender_gs(*arguments, tmp_path / "unbroken") == 0
    saved_steps = [0]
    for name, call in moments(9):
        sabotages = partial(checkpoint_often, 2 if saved_steps[-1] < 20 else 12), at_call(name, call, KILL)
        assert start("worker", [*arguments, run, "--resume"], *sabotages).finish()[0] == -signal.SIGKILL, name
        assert all(len(read_ply(file)) for file in run.glob("point_cloud/*/*.ply"))
        if (file := run / "checkpoint.npz").exists():
            saved_steps.append(read_checkpoint(file).trainer.totals.steps_done)
    assert saved_steps == sorted(saved_steps)
    assert len(set(saved_steps)) > 6
    assert start("worker", [*arguments, run, "--resume"]).finish()[0] == 0
    found, expected = files_in(run), files_in(tmp_path / "unbroken")
    assert found.keys() == expected.keys()
    assert all(found[name] == expected[name] for name in expected if name.endswith(".ply"))


def test_replacing_a_run_can_be_broken_off_at_any_move(train, run, monkeypatch):
    expected = model(train(PAPER, steps=2))
    train(resume=True, steps=3)
    (run / "notes.txt").write_text("mine")
    for last in count(1):
        calls = count(1)

        def breakable(usual, last=last, calls=calls):
            def method(path, *given, **options):
                if (run / ".moving_up").exists() and path.name != ".training.lock" and next(calls) == last:
                    raise Killed
                return usual(path, *given, **options)

            return method

        with monkeypatch.context() as patch:
            patch.setattr(Curves, "save", lambda _: None)  # drawing them would take most of the time
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, breakable(getattr(Path, name)))
            try:
                train(PAPER, steps=2, overwrite=True)
            except Killed:
                pass
            else:
                break
        assert model(train(resume=True)) == expected
        assert len(files_in(run)) == 7
        assert not list(run.glob(".*"))
    assert last > 10


def test_checkpoints_come_within_a_minute_of_training(train, monkeypatch):
    class Clock(Until):
        """A step takes 7 s, and a checkpoint 40."""

        now, trained, losses = 0.0, 0, []

        def measured(self, measurement):
            self.now += 7
            self.trained += 7

        def write(self, *_):
            self.losses.append(self.trained)
            self.now, self.trained = self.now + 40, 0

    clock = Clock(None)
    monkeypatch.setattr(saving.time, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(saving, "write_checkpoint", clock.write)
    train(PAPER, steps=30, observer=clock)
    assert clock.losses == [56, 56, 56]


@pytest.mark.parametrize("front", ["console", "worker"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_a_signal_in_the_loop_saves(start, rendered_capture, run, front, number):
    sabotage = at_call("Trainer.step", 5, partial(send, number))
    status, _, errors = start(front, ["train", rendered_capture, "-o", run, *ENDLESS], sabotage).finish()
    assert status == (130 if front == "console" else 0), errors
    assert len(read_ply(run / "point_cloud/iteration_5/point_cloud.ply")) == 50
    assert read_checkpoint(run / "checkpoint.npz").trainer.totals.steps_done == 5


@pytest.mark.parametrize("moment", ["parse", "read_capture", "PhotoSet._store", "find_depth"])
def test_a_signal_before_the_first_step_leaves_nothing(start, rendered_capture, run, tmp_path, moment):
    sabotage = at_call(moment, 1, partial(send, signal.SIGTERM))
    status, output, errors = start("console", ["train", rendered_capture, "-o", run], sabotage).finish()
    assert (status, output, errors[-1]) == (130, [], "Interrupted.")
    assert not files_in(tmp_path)


@pytest.mark.parametrize("times", [1, 2])
def test_signals_in_the_last_save_damage_nothing(start, train, rendered_capture, run, unbroken, times):
    train(BUDGETED, observer=Until(55))
    before = files_in(run)
    sabotage = at_call("copymode", 2, partial(send, *[signal.SIGINT] * times))  # the PLY's draft is open
    status, _, errors = start(
        "console", ["train", rendered_capture, "-o", run, "--resume"], sabotage
    ).finish()
    assert (status, errors[-1]) == [(0, "Saving"), (130, "Interrupted.")][times - 1]
    assert (files_in(run) == before) == (times == 2)
    assert model(train(resume=True)) == unbroken


@pytest.mark.parametrize("module", ["numpy", "scipy.spatial"])
def test_ctrl_c_during_the_imports_is_quiet(start, rendered_capture, run, module):
    script = f"""if True:
        import signal, sys
        from blender_gs.cli.console import main
        def interrupt(event, details):
            if event == "import" and details[0] == {module!r}:
                signal.raise_signal(signal.SIGINT)
                signal.raise_signal(signal.SIGINT)
        sys.addaudithook(interrupt)
        sys.exit(main())
    """
    command = [sys.executable, "-c", script, "train", rendered_capture, "-o", run]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (ended.returncode, ended.stderr.removeprefix("Starting\n")) == (130, "Interrupted.\n")
    assert not run.exists()


def test_a_closed_terminal_saves(start, rendered_capture, run):
    process = start("console", ["train", rendered_capture, "-o", run, *ENDLESS])
    assert any(b"Training on" in line for line in process.stderr)
    process.stderr.close()
    process.stdout.close()
    os.kill(process.pid, signal.SIGHUP)
    assert process.wait() == 130
    assert json.loads((run / "metrics.json").read_text())["stopped"]


def test_stop_keeps_the_result_so_far(start, rendered_capture, run):
    worker = start("worker", ["train", rendered_capture, "-o", run, *ENDLESS])
    assert worker.until("progress").keys() == {"type", "step", "steps", "splats", "loss", "seconds_left"}
    worker.stdin.write(STOP)
    worker.stdin.flush()
    result = worker.until("result")
    assert result["stopped"]
    assert np.isfinite(read_ply(Path(result["ply"])).positions).sum() == 3 * result["splats"]
    assert worker.wait() == 0


@pytest.mark.parametrize("moment", ["status", "progress"])
def test_the_worker_ends_when_its_parent_is_gone(start, rendered_capture, run, moment):
    worker = start("worker", ["train", rendered_capture, "-o", run, *ENDLESS])
    worker.until(moment)
    for stream in (worker.stdin, worker.stdout, worker.stderr):
        stream.close()
    assert worker.wait() in {0, 1}
    assert not list(run.glob(".*"))
    assert moment == "status" or json.loads((run / "metrics.json").read_text())["stopped"]
