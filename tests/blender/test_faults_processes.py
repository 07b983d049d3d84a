"""Processes that are killed, interrupted or left behind."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import bpy
import psutil
import pytest

from blender_gs.jobs import job, worker
from blender_gs.jobs.job import Job
from blender_gs.operators import background
from blender_gs.scene.training import run_folders
from kernel_build.paths import ROOT
from tests.blender.layouts import click, side_panel
from tests.blender.trainings import active, finish_jobs, has_ended, output_lines, splats, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these send signals")

SLEEP = "import time; time.sleep(600)"
# Like the worker, it takes a moment to save once its input has ended.
OBEDIENT = """import sys, time; sys.stdin.read(); time.sleep(0.1)
print('{"type": "error", "message": "", "stopped": true}')"""


@pytest.fixture
def started():
    """Gives the processes that this one has started since."""
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


@pytest.fixture
def stand_in(commands, monkeypatch):
    """Makes a program of the test's own the worker."""

    def use(program):
        monkeypatch.setattr(worker, "run", commands.real_run)
        monkeypatch.setattr(worker, "worker_command", lambda *_: [sys.executable, "-c", program])

    return use


@pytest.mark.parametrize("fault", ["Blender is killed", "Ctrl-C"])
def test_a_run_outlasts_the_blender_that_never_saved_its_file(unsaved_root, rendered_capture, fault):
    command = [sys.executable, "-u", "-m", "tests.blender.dying_script", rendered_capture]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as blender:
        step = int(
            next(line for line in blender.stdout if line.startswith("Step")).split()[1].replace(",", "")
        )
        (trainer,) = psutil.Process(blender.pid).children()
        if fault == "Ctrl-C":
            os.killpg(blender.pid, signal.SIGINT)  # as a terminal does
            assert "RuntimeError: Error: Training was interrupted" in blender.stdout.read()
            assert has_ended(trainer.pid)
        else:
            blender.kill()
    assert blender.returncode
    wait_for(lambda: has_ended(trainer.pid))

    bpy.ops.wm.read_homefile(use_empty=True)
    run_folders.look_again()
    click("gs.open_run")
    saved, run = active()["gs_step"], active()["gs_run"]
    assert saved >= step
    assert active().parent.gs_training.steps == 10**6
    bpy.ops.gs.continue_training(steps=saved + 2)
    assert [(obj["gs_run"], obj["gs_step"]) for obj in splats()] == [(run, saved + 2)]


def test_a_killed_worker_is_reported_and_its_checkpoint_offered(root, commands, interface, monkeypatch):
    commands.stop_at, in_process = 3, worker.run

    def killed_after_a_checkpoint(job, python, arguments, **options):
        folder = Path(in_process(Job(""), python, arguments)["run"])
        for file in (folder / "metrics.json", *folder.glob("point_cloud/*/*")):
            file.unlink()
        return commands.real_run(job, python, arguments, **options)

    program = """import os; os.write(1, b'{"type": "sta'); os.kill(os.getpid(), 9)"""
    monkeypatch.setattr(worker, "worker_command", lambda *_: [sys.executable, "-c", program])
    monkeypatch.setattr(worker, "run", killed_after_a_checkpoint)
    bpy.ops.gs.train()
    finish_jobs()
    text = side_panel(unfolded=True).text
    assert "Its last checkpoint is kept" in text
    assert "was killed" in text

    monkeypatch.setattr(worker, "run", in_process)
    commands.stop_at, root.gs_training.steps = None, 5  # a change since then counts
    click("gs.continue_training")
    finish_jobs()
    assert (active()["gs_run"][-3:], active()["gs_step"]) == ("001", 5)


def test_a_script_stops_if_its_worker_alone_was_interrupted(root, commands, monkeypatch):
    commands.stop_at, in_process = 3, worker.run
    monkeypatch.setattr(worker, "run", lambda _job, *given, **_: in_process(Job(""), *given))
    with pytest.raises(RuntimeError, match="interrupted"):
        bpy.ops.gs.train()
    assert active()["gs_step"] == 3


def test_a_worker_that_hangs_can_be_forced(root, stand_in, interface, started, monkeypatch):
    stand_in(SLEEP)
    bpy.ops.gs.train()
    wait_for(started)
    for _ in range(2):
        click("gs.stop")
    assert not any(each.is_forced for each in background.jobs)
    monkeypatch.setattr(job, "PATIENCE_SECONDS", 0)
    assert "Force Stop" in side_panel().text
    click("gs.stop")
    finish_jobs()
    assert not started()


def open_a_file():
    bpy.ops.wm.read_homefile()
    finish_jobs()


def disable():
    """Quitting does this too."""
    bpy.ops.preferences.addon_disable(module="blender_gs")
    bpy.ops.preferences.addon_enable(module="blender_gs")


@pytest.mark.parametrize("leave", [open_a_file, disable])
@pytest.mark.parametrize("work", ["train", "reconstruct"])
def test_leaving_ends_the_job_with_its_process_and_its_folders(
    root, rendered_capture, stand_in, interface, started, work, leave, tmp_path, monkeypatch
):
    stand_in(OBEDIENT)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    threads = set(threading.enumerate())
    getattr(bpy.ops.gs, work)(
        **{"filepath": str(rendered_capture / "images")} if work == "reconstruct" else {}
    )
    wait_for(started)
    leave()
    assert (started(), background.jobs, background.messages) == (set(), {}, [])
    assert set(threading.enumerate()) <= threads
    assert not [*scratch.iterdir(), *tmp_path.glob("splat_runs/*")]


def test_a_second_ctrl_c_gives_up_on_the_process(started, monkeypatch):
    lines = output_lines(Job(""), [sys.executable, "-uc", f"print(); {SLEEP}"], gentle=True)
    next(lines)
    (process,) = started()

    def interrupted(_process):
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess.Popen, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        lines.throw(KeyboardInterrupt)
    wait_for(lambda: has_ended(process.pid))
