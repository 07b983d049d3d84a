"""The worker's client and the installer. They need no Blender."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from blender_gs.core.errors import UserError
from blender_gs.formats.ply import read_ply
from blender_gs.jobs import worker
from blender_gs.jobs.environment import Environment, trainer_requirements
from blender_gs.jobs.job import Job, Stopped
from blender_gs.jobs.process import output_lines


class StopsAtFirstProgress(Job):
    def report(self, status, detail="", fraction=None):
        super().report(status, detail, fraction)
        if fraction:
            self.last_progress = f"{status}: {detail}"
            self.stop()


def test_a_stopped_training_gives_its_splats(rendered_capture, tmp_path):
    job = StopsAtFirstProgress("Training")
    result = worker.train(job, Path(sys.executable), rendered_capture, tmp_path, {"steps": 10**7})
    assert result["stopped"]
    assert len(read_ply(Path(result["ply"]))) == result["splats"]
    assert re.fullmatch(r"Step [\d,]+ of 10,000,000: .*[\d,]+ splats", job.last_progress)


def test_a_stop_ends_a_process():
    job = Job("Waiting")
    lines = output_lines(job, [sys.executable, "-uc", "import time; print('started'); time.sleep(600)"])
    assert next(lines) == "started\n"
    job.stop()
    with pytest.raises(Stopped):
        next(lines)


def test_a_crash_is_reported_with_its_last_words():
    program = "import sys; sys.stderr.write('noise\\n' * 100_000); sys.exit('out of luck')"
    with pytest.raises(UserError, match=r"status 1.\nnoise\nnoise\nout of luck$"):
        list(output_lines(Job("Crashing"), [sys.executable, "-c", program]))


def test_the_trainer_needs_torch_and_what_the_zip_bundles():
    assert all(
        any(line.startswith(name) for line in trainer_requirements()) for name in ("torch", "pycolmap")
    )


def test_a_failed_install_is_completed_by_the_next(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", tmp_path.as_uri())
    environment = Environment(tmp_path / "the trainer's окружение", ("stand-in==1.0",))
    with pytest.raises(UserError, match="stand-in"):
        environment.install(Job("Install"))
    assert not environment.is_ready

    with zipfile.ZipFile(tmp_path / "stand_in-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("stand_in.py", "print('installed')")
        wheel.writestr(
            "stand_in-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: stand-in\nVersion: 1.0\n"
        )
        wheel.writestr(
            "stand_in-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("stand_in-1.0.dist-info/RECORD", "")
    environment.install(Job("Install"))
    assert environment.is_ready
    assert subprocess.check_output([environment.python, "-m", "stand_in"], text=True) == "installed\n"
    assert not Environment(environment.folder, ("stand-in==2.0",)).is_ready
