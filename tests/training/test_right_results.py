"""A run gives a right result or says that it has not, and its folder means that result."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from blender_gs import api
from blender_gs.capture.snapshot import read_snapshot
from blender_gs.core.errors import UserError
from blender_gs.training.runs import attempt
from blender_gs.training.runs.run import train_capture
from tests.capture.wrong_poses import FLIP
from tests.cli.test_commands import blender_gs
from tests.synthetic import write_colmap_text

from .room import arc_of_cameras, camera_at, room_capture
from .test_runs import PAPER, Until, model

QUICK = {"preset": "preview", "steps": 100, "width": 80, "device": "cpu"}


def write_room(folder, cameras, stored=None, **options):
    """`stored` are the cameras that the model has, if not those that took the photos."""
    capture = room_capture(folder / "images", cameras, **options)
    by_name = {view.name: camera for view, camera in zip(capture.views, stored or cameras, strict=True)}
    write_colmap_text(folder / "sparse/0", by_name, capture.points, capture.colors)
    return folder


@pytest.fixture
def train(rendered_capture, tmp_path):
    return lambda recipe=None, **options: train_capture(
        rendered_capture, tmp_path / "run", recipe, device="cpu", **options
    )


def test_training_resuming_scoring_and_importing_share_one_correction(tmp_path):
    cameras = arc_of_cameras(9)
    flipped = [replace(each, world_to_camera=FLIP @ each.world_to_camera) for each in cameras]
    capture, run = write_room(tmp_path / "room", cameras, flipped), tmp_path / "run"
    train_capture(capture, run, hold_out=True, observer=(observer := Until(20)), **QUICK)
    assert any("OpenGL" in note for note in observer.notes)
    result = train_capture(capture, run, resume=True, device="cpu")
    assert result["verdict"]["psnr"] > 22
    assert api.evaluate(run, capture, width=80)["psnr"] == pytest.approx(result["psnr"], abs=0.01)
    for flags, expected in (((), cameras), (("--no-check-poses",), flipped)):
        assert blender_gs("snapshot", capture, "-o", tmp_path / "capture.npz", *flags) == 0
        imported = read_snapshot(tmp_path / "capture.npz").views[3].camera
        assert np.allclose(imported.world_to_camera, expected[3].world_to_camera)


def test_another_captures_poses_are_refused_and_the_override_ends_in_a_poor_verdict(tmp_path, capsys):
    cameras = arc_of_cameras(9)
    capture = write_room(tmp_path / "room", cameras, [cameras[i] for i in (4, 8, 1, 6, 0, 7, 2, 5, 3)])
    command = ("train", capture, "-o", tmp_path / "run", "--preset=preview", "--steps=30", "--width=80")
    assert blender_gs(*command) == 1
    assert "--no-check-poses" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
    assert blender_gs(*command, "--no-check-poses") == 0
    assert "The result is poor" in capsys.readouterr().out


def test_the_verdict_names_the_photo_that_does_not_belong(tmp_path):
    capture = write_room(tmp_path / "room", arc_of_cameras(12))
    shutil.copy(capture / "images/00.png", capture / "images/07.png")
    result = api.train(capture, tmp_path / "run", **QUICK | {"steps": 200})
    verdict = json.loads((tmp_path / "run/metrics.json").read_text())["verdict"]
    assert verdict == result["verdict"]
    assert (verdict["fit"], verdict["bad_photos"]) == ("partial", ["07.png"])
    assert "07.png" in verdict["text"]


@pytest.mark.parametrize("place", [(0, 0, 0), (2, 0, -2)], ids=["at zero", "elsewhere"])
def test_a_turn_on_the_spot_trains_to_its_photos(tmp_path, place):
    cameras = [camera_at((2, 0, -2), 12 * index, 4 * (-1) ** index, (64, 48)) for index in range(8)]
    stored = [camera_at(place, 12 * index, 4 * (-1) ** index, (64, 48)) for index in range(8)]
    capture = write_room(tmp_path / "room", cameras, stored, has_points=False)
    verdict = api.train(capture, tmp_path / "run", **QUICK | {"steps": 200})["verdict"]
    assert verdict["fit"] == "good"
    assert verdict["psnr"] > 26


def test_a_broken_verdict_does_not_end_the_run(train, monkeypatch):
    monkeypatch.setattr(attempt, "judge_splats", lambda *_: 1 / 0)
    result = train(PAPER, steps=2, observer=(observer := Until(None)))
    assert ("verdict" in result, Path(result["ply"]).exists()) == (False, True)
    assert "the verdict" in observer.notes[-1]


def test_the_splats_of_a_stop_give_way_to_later_ones(train, tmp_path, caplog):
    run = tmp_path / "run"
    train(PAPER, steps=9, save_at=[4], observer=Until(2))
    api.read_splats(run)
    assert "unfinished" in caplog.text
    train(resume=True, observer=Until(4))
    train(resume=True, observer=Until(6))
    train(resume=True)
    assert {folder.name for folder in run.glob("point_cloud/*")} == {"iteration_4", "iteration_9"}


def test_a_folder_means_its_result_and_not_a_higher_step_that_was_given_up(train, tmp_path):
    run = tmp_path / "run"
    train(PAPER, save_at=[25], observer=Until(30))
    (run / "checkpoint.npz").unlink()
    result = train(resume=True, steps=3)
    assert len(api.read_splats(run)) == result["splats"] == 50
    assert len(api.read_splats(run / "point_cloud/iteration_25/point_cloud.ply")) > 50


def test_a_folder_with_a_stopped_overwrite_says_that_it_holds_two_runs(train, tmp_path):
    old = train(PAPER, steps=2)
    new = train(PAPER, overwrite=True, observer=Until(25))
    with pytest.raises(UserError, match="two runs") as caught:
        api.read_splats(tmp_path / "run")
    for result, path in ((old, old["ply"]), (new, new["run"])):
        assert path in str(caught.value)
        assert len(api.read_splats(path)) == result["splats"]


@pytest.mark.parametrize("hold_out", [False, True])
def test_more_steps_that_do_harm_keep_the_earlier_splats(train, hold_out):
    first = train(PAPER, steps=50, hold_out=hold_out)
    train(resume=True, steps=60, position_rate=0.3, observer=Until(55))
    longer = train(resume=True)
    assert (longer["steps"], longer["kept_step"], longer.get("psnr")) == (60, 50, first.get("psnr"))
    assert model(longer) == model(first)
