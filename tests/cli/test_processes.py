"""The commands as real processes: the worker's protocol, stopping, and what each command needs installed."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.portable import write_transforms
from blender_gs.capture.reader import read_capture
from blender_gs.cli.protocol import STOP, worker_command
from blender_gs.formats.cameras_json import write_cameras
from blender_gs.formats.ply import read_ply, write_ply
from tests.synthetic import random_splats, ring_of_cameras

ROOT = Path(__file__).parents[2]
ENDLESS = ("--preset", "paper", "--steps", "100000000", "--grow-until", "0")


def without(packages, folder):
    """An environment in which these cannot be imported."""
    for name in packages:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.fixture
def start(tmp_path):
    started = []

    def popen(command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path} | options
        started.append(subprocess.Popen(command, **options))
        return started[-1]

    yield popen
    for process in started:
        with process:
            process.kill()


def read_until(worker, kind):
    return next(message for message in map(json.loads, worker.stdout) if message["type"] == kind)


def test_stop_keeps_the_result_so_far(start, rendered_capture, tmp_path):
    worker = start(worker_command(sys.executable, ["train", rendered_capture, "-o", "run", *ENDLESS]))
    assert read_until(worker, "progress").keys() == {
        "type",
        "step",
        "steps",
        "splats",
        "loss",
        "seconds_left",
    }
    worker.stdin.write(STOP)
    worker.stdin.flush()
    result = read_until(worker, "result")
    assert result["stopped"]
    assert len(read_ply(Path(result["ply"]))) == result["splats"]
    assert worker.wait(60) == 0


def test_the_worker_saves_and_ends_when_its_parent_is_gone(start, rendered_capture, tmp_path):
    worker = start(worker_command(sys.executable, ["train", rendered_capture, "-o", "run", *ENDLESS]))
    read_until(worker, "progress")
    worker.stdout.close()
    worker.stdin.close()
    assert worker.wait(60) == 0
    assert json.loads((tmp_path / "run/metrics.json").read_text())["stopped"]


@pytest.mark.skipif(os.name == "nt", reason="Ctrl-C cannot be sent to one process there")
@pytest.mark.parametrize(("name", "closes_log"), [("SIGINT", False), ("SIGINT", True), ("SIGHUP", True)])
def test_ctrl_c_or_a_closed_terminal_saves(start, rendered_capture, tmp_path, name, closes_log):
    command = [sys.executable, "-m", "blender_gs.cli", "train", rendered_capture, "-o", tmp_path, *ENDLESS]
    process = start(command, cwd=ROOT, stderr=subprocess.PIPE)
    shown = b""
    while b" left" not in shown:
        more = process.stderr.read1()
        assert more
        shown += more
    if closes_log:  # as when Ctrl-C ends a tee too
        process.stderr.close()
    process.send_signal(getattr(signal, name))
    output = process.stdout.read()
    assert process.wait(60) == 130 or closes_log  # Python has a status of its own for an unwritten log
    assert len(read_ply(Path(output.decode().splitlines()[-1]))) == 50


@pytest.mark.skipif(os.name == "nt", reason="a terminated process has no say there")
def test_being_terminated_before_the_first_step_leaves_nothing(start, rendered_capture, tmp_path):
    command = [sys.executable, "-m", "blender_gs.cli", "train", rendered_capture, "-o", tmp_path]
    process = start(command, cwd=ROOT, stderr=subprocess.PIPE)
    assert any(b"Finding surfaces" in line for line in process.stderr)
    process.terminate()
    output, errors = process.communicate(timeout=60)
    assert (output, errors.splitlines()[-1]) == (b"", b"Interrupted.")
    assert not list(tmp_path.iterdir())


def test_only_training_needs_the_train_extra(start, rendered_capture, tmp_path):
    write_ply(tmp_path / "a.ply", random_splats(9))
    write_cameras(tmp_path / "cameras.json", ring_of_cameras(2))
    environment = without(["torch", "scipy", "tqdm", "bpy"], tmp_path)

    def last_message(*arguments):
        worker = start(worker_command(sys.executable, arguments), env=environment)
        message = json.loads(worker.stdout.readlines()[-1])
        assert worker.wait(60) == (message["type"] == "error")
        return message

    assert last_message("snapshot", rendered_capture, "-o", "a.npz")["images"] == 16
    assert last_message("info", "a.ply")["splats"] == 9
    assert last_message("render", "a.ply", "--cameras", "cameras.json", "-o", "frames")["images"] == 2
    assert len(last_message("eval", "a.ply", rendered_capture)["per_view"]) == 2
    assert last_message("doctor").items() >= {"ok": True, "can_train": False}.items()
    assert 'pip install ".[train]"' in last_message("train", rendered_capture, "-o", "run")["message"]


def test_training_from_transforms_needs_no_pycolmap(rendered_capture, tmp_path):
    write_transforms(read_capture(rendered_capture), tmp_path / "capture")
    script = """if True:
        import sys
        from pathlib import Path
        from blender_gs.capture.reader import read_capture
        from blender_gs.training.evaluation import evaluate
        from blender_gs.training.trainer import Recipe, Trainer
        trainer = Trainer(capture := read_capture(Path(sys.argv[1])), Recipe(steps=3))
        trainer.run()
        print(list(evaluate(trainer.splats(), capture.split()[1], trainer.backend).per_view))
    """
    command = [sys.executable, "-c", script, tmp_path / "capture"]
    output = subprocess.check_output(command, cwd=ROOT, env=without(["pycolmap", "bpy"], tmp_path))
    assert output.strip() == b"['photo_00.png', 'photo_08.png']"
