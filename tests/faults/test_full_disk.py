"""No room on the disk. A limit on a file's size fails its writes in the same way."""

import json
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from blender_gs.core.errors import UserError
from blender_gs.training.photos import disk_cache, photo_set
from blender_gs.training.runs import saving
from tests.cli.test_commands import files_in
from tests.file_limit import limit_files
from tests.training.test_runs import BUDGETED, PAPER, Until, model

from .processes import log_to_full_disk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses RLIMIT_FSIZE")


class Filler(Until):
    """Fills the disk, and empties it at a status or a step."""

    def __init__(self, step=None, *, room=100, full_at=1, freed_at=None):
        super().__init__(step)
        self.room, self.full_at, self.freed_at = room, full_at, freed_at

    def measured(self, measurement):
        super().measured(measurement)
        self.status(measurement.step)

    def status(self, message):
        if message == self.full_at:
            limit_files(self.room)
        elif message == self.freed_at or (self.freed_at == "the wait" and "Waiting" in str(message)):
            limit_files(None)


@contextmanager
def filled(*given, **options):
    filler = Filler(*given, **options)
    try:
        yield filler
    finally:
        limit_files(None)


@pytest.mark.usefixtures("checkpoint_each_25_steps")
def test_training_goes_on_and_saves_once_there_is_room(train, run, unbroken):
    with filled(freed_at=40) as observer:
        seen = []
        observer.progress = lambda _: seen.append((run / "checkpoint.npz").exists())
        observer.wants_splats = lambda: True
        result = train(BUDGETED, save_at=[10, 45], observer=observer)
    assert model(result) == unbroken
    assert [note for note in observer.notes if "File too large" in note] == observer.notes[-1:]
    assert seen[-1]
    assert {folder.name for folder in run.glob("point_cloud/*")} == {"iteration_45", "iteration_60"}


def test_the_end_waits_for_room_if_more_than_a_minute_is_unsaved(train, unbroken, monkeypatch):
    monkeypatch.setattr(saving, "BEARABLE_LOSS_SECONDS", 0)
    monkeypatch.setattr(saving, "SECONDS_BETWEEN_TRIES", 0)
    with filled(freed_at="the wait") as observer:
        result = train(BUDGETED, observer=observer)
    assert model(result) == unbroken


def test_a_stop_ends_the_wait(train, monkeypatch):
    monkeypatch.setattr(saving, "BEARABLE_LOSS_SECONDS", 0)
    with filled(3) as observer, pytest.raises(UserError, match="Free some space"):
        train(BUDGETED, observer=observer)


def test_a_stop_keeps_the_splats_if_only_they_fit(train):
    train(PAPER, observer=Until(2))
    with filled(4, room=19_000) as observer:
        result = train(resume=True, observer=observer)
    assert result["steps"] == 4
    assert "go back to step 2" in " ".join(observer.notes)


@pytest.mark.parametrize("room", [10, 2000, 30_000])  # for nothing, for the settings, and for all small files
def test_a_failed_save_is_one_message_and_keeps_the_older_files(
    start, train, rendered_capture, run, unbroken, room
):
    train(BUDGETED, observer=Until(55))
    before = files_in(run)
    arguments = ["train", rendered_capture, "-o", run, "--resume"]
    status, output, errors = start("console", arguments, partial(limit_files, room)).finish()
    assert (status, output) == (1, [])
    assert [line for line in errors if "File too large" in line] == errors[-1:]
    assert errors[-1].startswith("Error: Cannot write")
    assert files_in(run) == before
    assert model(train(resume=True)) == unbroken


def test_photos_and_tensorboard_do_without_their_files(train, unbroken, monkeypatch):
    pytest.importorskip("tensorboard.compat.proto.event_pb2")
    monkeypatch.setattr(photo_set, "room_for_photos", lambda device: 0)
    monkeypatch.setattr(disk_cache, "SPARE_BYTES", 0)
    with filled(room=1000 + 3 * 64 * 48, full_at="Reading the photos", freed_at=59) as observer:
        observer.progress = lambda progress: progress.step == 1 and limit_files(100)
        result = train(BUDGETED, tensorboard=True, observer=observer)
    assert model(result) == unbroken


def test_a_full_log_does_not_end_the_run(start, rendered_capture, run):
    arguments = ["train", rendered_capture, "-o", run, "--preset", "paper", "--steps", 5]
    assert start("console", arguments, log_to_full_disk).wait() == 0
    assert json.loads(Path(run, "metrics.json").read_text())["steps"] == 5
