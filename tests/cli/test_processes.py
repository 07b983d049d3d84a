"""The commands as real processes: what each needs installed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.portable import write_transforms
from blender_gs.capture.reader import read_capture
from blender_gs.cli.protocol import worker_command
from blender_gs.formats.cameras_json import write_cameras
from blender_gs.formats.ply import write_ply
from tests.synthetic import random_splats, ring_of_cameras

ROOT = Path(__file__).parents[2]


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


def test_a_missing_library_stops_only_the_commands_that_need_it(start, rendered_capture, tmp_path):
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
    assert "scipy is not installed" in last_message("train", rendered_capture, "-o", "run")["message"]


def test_training_from_transforms_needs_no_pycolmap(rendered_capture, tmp_path):
    write_transforms(read_capture(rendered_capture), tmp_path / "capture")
    script = """if True:
        import sys
        from pathlib import Path
        from blender_gs.capture.reader import read_capture
        from blender_gs.training.scoring.evaluation import evaluate
        from blender_gs.training.loop.trainer import Recipe, Trainer
        trainer = Trainer(capture := read_capture(Path(sys.argv[1])), Recipe(steps=3))
        trainer.run()
        print(list(evaluate(trainer.splats(), capture.split()[1], trainer.backend).per_view))
    """
    command = [sys.executable, "-c", script, tmp_path / "capture"]
    output = subprocess.check_output(command, cwd=ROOT, env=without(["pycolmap", "bpy"], tmp_path))
    assert output.strip() == b"['photo_00.png', 'photo_08.png']"
