"""Each kind of footage, with no option, against its true cameras. The benchmark has larger versions."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks.pose_errors import errors, read_cameras
from blender_gs.capture.reader import read_capture
from blender_gs.capture.sfm import shot
from blender_gs.capture.sfm.reconstruct import reconstruct
from blender_gs.core.errors import UserError
from blender_gs.core.progress import Observer
from tests.capture import footage

SMALL = {"size": (400, 300), "focal": 296}


class Notes(Observer):
    text = ""

    def note(self, message):
        self.text += message


@pytest.fixture
def solved(tmp_path, monkeypatch):
    monkeypatch.setattr(shot, "MOST_ENLARGEMENT", 1)  # a quarter of the work

    def solve(made, worst=1.5):
        outcome = reconstruct([made.write(tmp_path / "footage")], tmp_path / "capture", notes := Notes())
        missed = errors(read_cameras(tmp_path / "capture"), made.cameras())
        assert outcome.placed == outcome.images
        assert missed.worst < worst
        assert missed.degrees < 2
        return missed, notes.text

    return solve


def hidden_in(capture, size):
    (name, *_) = sorted((capture / "masks").iterdir())
    return np.asarray(Image.open(name).resize(size)) < 128


def drawn_by(overlay, size):
    overlay(picture := Image.new("RGB", size))
    return np.asarray(picture).any(axis=2)


def test_matching_facades_do_not_fold_a_walk_and_nothing_is_masked(solved, tmp_path):
    assert abs(solved(footage.building(36, **SMALL))[0].focal) < 2
    assert not (tmp_path / "capture/masks").exists()


def test_a_straight_walk_keeps_a_likely_focal_length_and_says_so(solved):
    missed, notes = solved(footage.forward(10, **SMALL))
    assert abs(missed.focal) < 10
    assert "does not show its focal length" in notes


def test_a_turn_on_the_spot_gets_no_baseline(solved):
    with pytest.raises(UserError, match="turns on the spot"):
        solved(footage.spot(8, **SMALL))


def test_a_fisheye_is_known(solved, tmp_path):
    assert abs(solved(footage.fisheye(10, (400, 300)))[0].focal) < 2
    assert "FISHEYE" in read_capture(tmp_path / "capture").views[0].lens.model


def test_panoramas_are_known_and_their_pole_is_masked(solved, tmp_path):
    solved(made := footage.flat_360(8, (640, 320)))
    assert len(read_capture(tmp_path / "capture").views) == 6 * 8
    hidden, pole = hidden_in(tmp_path / "capture", made.size), drawn_by(footage.pole, made.size)
    assert hidden[pole].mean() > 0.97
    assert hidden[~pole].mean() < 0.05


def test_a_dashcam_gets_masks_and_metres(solved, tmp_path):
    made = footage.street(14, overlay=footage.bonnet_and_watermark, gps_error=0.7, **SMALL)
    solved(made)
    hidden, fixed = hidden_in(tmp_path / "capture", made.size), drawn_by(made.overlay, made.size)
    assert hidden[fixed].mean() > 0.97
    assert hidden[~fixed].mean() < 0.08
    first, *_, last = read_cameras(tmp_path / "capture").poses.values()
    np.testing.assert_allclose((last - first)[:3, 3], made.poses[-1][0] - made.poses[0][0], atol=2.5)
    assert first[2, 1] < -0.99  # the camera's down


def test_an_object_on_a_turntable_is_circled(solved, tmp_path):
    solved(replace(footage.turntable(12), size=(480, 360), focal=480), worst=3)
    hidden = hidden_in(tmp_path / "capture", (48, 36))
    assert hidden[:, :6].all()
    assert not hidden[14:26, 21:27].any()
