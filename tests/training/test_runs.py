"""Runs that are stopped, resumed and replaced."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blender_gs.core.errors import Stopped, UserError
from blender_gs.core.progress import Observer
from blender_gs.formats.ply import read_ply
from blender_gs.training.runs.run import train_capture
from blender_gs.training.settings.presets import STANDARD
from blender_gs.training.settings.recipe import Recipe
from tests.cli.test_commands import files_in
from tests.synthetic import write_rendered_capture

# Each has every part of its schedule within 60 steps.
PAPER = Recipe(steps=60, warmup_steps=4, sh_interval=10, grow_from=5, grow_interval=10, grow_until=45)
PAPER = replace(PAPER, reset_interval=20, recovery_steps=15, max_splats=300, prune_size=0.5)
BUDGETED = replace(STANDARD.lasting(60), stereo_photos=0, least_budget=300, max_splats=300, average_steps=20)
BUDGETED = replace(BUDGETED, grow_interval=10, background_noise=0.5)


class Until(Observer):
    """Stops a run of at most 199 steps after a step."""

    def __init__(self, step):
        self.step, self.points, self.notes = step, [], []

    def note(self, message):
        self.notes.append(message)

    def measured(self, measurement):
        self.points.append(measurement.step)

    def should_stop(self):
        return self.step in self.points


@pytest.fixture
def train(rendered_capture, tmp_path):
    def run(name, recipe=None, capture=rendered_capture, **options):
        return train_capture(capture, tmp_path / name, recipe, device="cpu", **options)

    return run


def model(result):
    return Path(result["ply"]).read_bytes()


def curve(result, name):
    rows = csv.DictReader((Path(result["run"]) / "curves.csv").read_text().splitlines())
    return {int(row["step"]): float(row[name]) for row in rows if row[name]}


@pytest.mark.parametrize("recipe", [PAPER, BUDGETED], ids=["paper", "standard"])
def test_a_run_that_is_stopped_again_and_again_ends_in_the_same_bytes(train, recipe, tmp_path):
    unbroken = train("unbroken", recipe, seed=5, hold_out=True)
    assert train("broken", recipe, seed=5, observer=Until(3), test_at=[7, 33], save_at=[12])["steps"] == 3
    for step in (14, 20, 23, 47, 53):  # after a round, a growth, an opacity reset, and while averaging
        assert train("broken", resume=True, observer=Until(step))["stopped"]
    resumed = train("broken", resume=True)
    assert model(resumed) == model(unbroken)
    assert unbroken["splats"] > 100
    assert all(resumed[name] == unbroken[name] for name in ("psnr", "splat_steps", "stopped", "recipe"))
    assert curve(resumed, "loss") == pytest.approx(curve(unbroken, "loss"))
    assert not (tmp_path / "broken/checkpoint.npz").exists()
    assert model(train("other seed", recipe, seed=6, hold_out=True)) != model(unbroken)


def test_a_finished_run_is_left_alone_unless_asked_for_more(train, tmp_path):
    first = train("run", PAPER, hold_out=True, steps=50)
    before = files_in(tmp_path)
    assert train("run", resume=True, steps=50)["ply"] == first["ply"]
    assert files_in(tmp_path) == before
    longer = train("run", resume=True, steps=150)
    assert longer["psnr"] > first["psnr"] + 1
    assert list(curve(longer, "psnr")) == [50, 150]
    assert longer["total_seconds"] > first["total_seconds"]


def test_a_resume_that_cannot_be_right_is_refused_and_loses_nothing(train, rendered_capture, tmp_path):
    train("run", PAPER, observer=Until(9), seed=1)
    before = files_in(tmp_path / "run")
    poses = shutil.copytree(rendered_capture, tmp_path / "other") / "sparse/0/images.txt"
    poses.write_text(poses.read_text().replace(" 4.0 ", " 5.0 "))
    for options, message in (
        ({"seed": 2}, "began with seed 1"),
        ({"width": 32}, "began with width"),
        ({"hold_out": True}, "began with hold_out"),
        ({"depths": rendered_capture / "images"}, "without depth maps"),
        ({"steps": 5}, "has had 9 steps"),
        ({"capture": tmp_path / "other"}, "other cameras"),
        ({"overwrite": True}, "one of the two"),
    ):
        with pytest.raises(UserError, match=message):
            train("run", resume=True, **options)
        assert files_in(tmp_path / "run") == before
    moved = shutil.copytree(rendered_capture, tmp_path / "moved")
    assert train("run", resume=True, capture=moved, seed=1, steps=12)["steps"] == 12


def test_a_run_is_replaced_only_by_a_finished_one(train, tmp_path):
    train("run", PAPER, steps=9, save_at=[8])
    (tmp_path / "run/point_cloud/iteration_9/mine.txt").write_text("mine")
    before = files_in(tmp_path / "run")
    stopped = [train("run", PAPER, steps=5, overwrite=True, observer=Until(step)) for step in (1, 2)]
    assert files_in(tmp_path / "run").items() > before.items()
    assert all(len(read_ply(Path(each["ply"]))) == 50 for each in stopped)
    assert train("run", resume=True)["run"] == str(tmp_path / "run")
    assert {name for name in files_in(tmp_path / "run") if "/" in name} == {
        "point_cloud/iteration_5/point_cloud.ply",
        "point_cloud/iteration_9/mine.txt",
    }
    assert not (tmp_path / "run/unfinished").exists()


def test_two_trainings_cannot_share_a_folder(train):
    class Intruder(Observer):
        def progress(self, progress):
            for options in ({}, {"resume": True}, {"overwrite": True}):
                with pytest.raises(UserError, match="Another training"):
                    train("run", PAPER, **options)
            self.has_tried = True

    train("run", PAPER, steps=1, observer=(intruder := Intruder()))
    assert intruder.has_tried


def test_a_stop_before_the_first_step_leaves_nothing(train, tmp_path):
    class Impatient(Observer):
        def should_stop(self):
            return True

    with pytest.raises(Stopped):
        train("run", observer=Impatient())
    assert not files_in(tmp_path)


def test_a_geo_referenced_run_keeps_its_origin_through_a_checkpoint(train, tmp_path):
    write_rendered_capture(tmp_path / "far", offset=(500_000, 5_400_000, 300))
    box = (499_999, 5_399_999, 299, 500_001, 5_400_001, 301)
    train("run", PAPER, capture=tmp_path / "far", observer=Until(5), steps=10, box=box)
    splats = read_ply(Path(train("run", capture=tmp_path / "far", resume=True)["ply"]))
    assert splats.origin.tolist() == [500_000, 5_400_000, 300]
    assert np.abs(splats.positions).max() < 3


def test_curves_and_chosen_steps(train, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    observer = Until(None)
    result = train(
        "run", PAPER, steps=19, test_at=[10, 500], save_at=[10], tensorboard=True, observer=observer
    )
    assert any("before step 500" in note for note in observer.notes)
    short = train("short", PAPER, steps=10, hold_out=True, grow_until=0)
    saved = read_ply(tmp_path / "run/point_cloud/iteration_10/point_cloud.ply")
    assert len(saved) > short["splats"]  # it is from after that step's growth
    assert json.loads((tmp_path / "run/metrics.json").read_text())["tests"]["19"]["psnr"] == result["psnr"]
    assert curve(result, "sample_psnr")[19] == pytest.approx(result["psnr"], abs=2)
    log = events.EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    for name in ("loss", "psnr"):
        assert {event.step: event.value for event in log.Scalars(name)} == pytest.approx(curve(result, name))
    colors = {color for _, color in Image.open(tmp_path / "run/curves.png").getcolors(2**24)}
    assert colors > {(0x3D, 0x84, 0xD6), (0xE0, 0x78, 0x2A), (0x2F, 0x9E, 0x5B)}


@pytest.mark.parametrize("lost", ["photo_00.png", "photo_01.png"])
def test_a_resume_goes_on_whichever_photo_has_gone(train, rendered_capture, tmp_path, lost):
    capture = shutil.copytree(rendered_capture, tmp_path / "capture")
    train("run", PAPER, capture, steps=6, observer=Until(3))
    (capture / "images" / lost).unlink()
    assert train("run", capture=capture, resume=True)["steps"] == 6
