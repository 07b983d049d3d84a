"""Trainings without a process of their own, and the interface's jobs without a window."""

import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import bpy
import psutil
import pytest

from blender_gs.cli.commands import parse
from blender_gs.core.errors import UserError
from blender_gs.core.explain import explain
from blender_gs.core.progress import Observer
from blender_gs.jobs import unsaved_runs, worker
from blender_gs.jobs.process import running
from blender_gs.operators import background, training_job
from blender_gs.scene import preferences
from blender_gs.scene.splats import splat_objects
from blender_gs.scene.training import run_folders


class Steered(Observer):
    def __init__(self, job, control):
        self.job, self.control = job, control

    def measured(self, measurement):
        if measurement.step == self.control.stop_at:
            self.job.stop()
        if measurement.step == self.control.pause_at:
            self.control.paused.set()
            wait_for(lambda: self.job.stopping or self.control.pause_at is None)

    def should_stop(self):
        return self.job.stopping


@pytest.fixture
def commands(monkeypatch):
    """Runs the worker's commands in this process, which saves starting a Python for each."""
    control = SimpleNamespace(stop_at=None, pause_at=None, paused=threading.Event(), real_run=worker.run)

    def run(job, python, arguments, **_):
        control.options = options = parse(list(map(str, arguments)))
        try:
            return options.command.run(options, Steered(job, control))
        except OSError as error:
            raise UserError(explain(error)) from error

    monkeypatch.setattr(worker, "run", run)
    return control


@pytest.fixture
def unsaved_root(scene, rendered_capture, commands, monkeypatch):
    """A capture that trains for eight steps, in a file that was never saved."""
    for file in (preferences.user_folder() / unsaved_runs.FOLDER).glob("*"):
        file.unlink()
    run_folders.look_again()
    bpy.ops.gs.import_capture(filepath=str(rendered_capture))
    active().gs_training.preset, active().gs_training.steps = "paper", 8
    return active()


@pytest.fixture
def root(unsaved_root, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    return unsaved_root


@pytest.fixture
def interface(monkeypatch):
    """Operators start their jobs as a click does. The test stands in for Blender's timers."""
    monkeypatch.setattr(background, "is_interactive", lambda _: True)
    yield
    background.end_all()
    training_job.forget_training()


def active():
    return bpy.context.view_layer.objects.active


def splats():
    return [obj for obj in bpy.context.scene.objects if splat_objects.has_splats(obj)]


def output_lines(job, command, *, gentle=False):
    with running(job, command, gentle=gentle) as (_, output):
        yield from (line.decode() for line in output)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def finish_jobs():
    wait_for(lambda: background.watch() is None)
    training_job.follow()


def begin_training(commands, operator="train"):
    """Leaves it paused after its third step."""
    commands.pause_at = 3
    commands.paused.clear()
    getattr(bpy.ops.gs, operator)()
    assert commands.paused.wait(120)
