"""The worker's client. It needs no Blender."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import Stopped, UserError
from blender_gs.formats.ply import read_ply
from blender_gs.jobs import worker
from blender_gs.jobs.job import Job
from blender_gs.jobs.live import Live
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.settings.recipe import Recipe
from tests.blender.trainings import output_lines


class Watcher(Job):
    """Asks for the splats once, at the second progress, and stops at the second after they have come."""

    def __init__(self):
        super().__init__("Training")
        self.live, self.shown = Live(0), []

    def report(self, status, detail="", fraction=None):
        if fraction:
            self.last_progress = f"{status}: {detail}"
            self.shown.append(self.live.splats)
            if len(self.shown) == 2:
                self.live.watch()
            if len(list(filter(None, self.shown))) == 2:
                self.stop()


def test_a_training_shows_its_splats_when_asked_and_gives_them_when_stopped(rendered_capture, tmp_path):
    job, options = Watcher(), {"preset": "paper", "steps": 10**7, "grow_until": 0, "device": "cpu"}
    result = worker.train(job, None, rendered_capture, tmp_path, options, job.live)
    assert result["stopped"]
    assert len(read_ply(Path(result["ply"]))) == result["splats"]
    assert re.fullmatch(r"Step [\d,]+ of 10,000,000: .*[\d,]+ splats", job.last_progress)
    assert job.live.curve[-1].step == result["steps"]

    assert job.shown[:2] == [None, None]
    (shown,) = set(job.shown) - {None}
    trainer = Trainer(read_capture(rendered_capture), Recipe(steps=shown.step, grow_until=0), device="cpu")
    trainer.run()
    np.testing.assert_array_equal(shown.blocks, trainer.live_splats().blocks)


def test_a_stop_ends_a_process():
    job = Job("Waiting")
    lines = output_lines(job, [sys.executable, "-uc", "import time; print('started'); time.sleep(600)"])
    assert next(lines).strip() == "started"
    job.stop()
    with pytest.raises(Stopped):
        next(lines)


def test_a_crash_is_reported_with_its_last_words():
    program = "import sys; sys.stderr.write('noise\\n' * 100_000); sys.exit('out of luck')"
    with pytest.raises(UserError, match=r"status 1.\nnoise\nnoise\nout of luck$"):
        list(output_lines(Job("Crashing"), [sys.executable, "-c", program]))
