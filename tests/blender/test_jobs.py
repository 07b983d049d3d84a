"""The worker's client. It needs no Blender."""

import re
import sys
from pathlib import Path

import pytest

from blender_gs.core.errors import UserError
from blender_gs.formats.ply import read_ply
from blender_gs.jobs import worker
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
