"""Photos that vanish or are cut short."""

import shutil

import pytest

from blender_gs.core.errors import UserError
from blender_gs.training.photos import disk_cache, photo_set
from tests.training.test_runs import BUDGETED, Until, model


def cut_short(photo):
    photo.write_bytes(photo.read_bytes()[:200])


def remove(photo):
    photo.unlink()


@pytest.fixture
def capture(rendered_capture, tmp_path):
    return shutil.copytree(rendered_capture, tmp_path / "capture")


def spoiling(capture, spoil, numbers, step=None):
    """An observer that spoils these photos after the fifth step."""
    observer = Until(step)
    usual = observer.measured

    def measured(measurement):
        usual(measurement)
        for number in numbers if measurement.step == 5 else ():
            spoil(capture / f"images/photo_{number:02}.png")

    observer.measured = measured
    return observer


def test_one_that_is_missing_from_the_start_is_named(train, capture):
    remove(capture / "images/photo_03.png")
    assert not train(BUDGETED, capture, steps=2, observer=(observer := Until(None)))["stopped"]
    assert "photo_03.png" in observer.notes[0]


def test_those_that_were_read_are_not_missed(train, capture, unbroken):
    assert model(train(BUDGETED, capture, observer=spoiling(capture, remove, range(16)))) == unbroken


@pytest.mark.parametrize("spoil", [remove, cut_short])
def test_training_and_scores_go_on_without_them(train, capture, monkeypatch, spoil):
    monkeypatch.setattr(photo_set, "room_for_photos", lambda device: 0)
    monkeypatch.setattr(disk_cache, "SPARE_BYTES", 2**62)
    observer = spoiling(capture, spoil, [3, 8])
    result = train(BUDGETED, capture, test_at=[20], observer=observer)
    assert (result["steps"], list(result["per_view"])) == (60, ["photo_00.png"])
    assert all(any(name in note for note in observer.notes) for name in ("photo_03.png", "photo_08.png"))


def test_a_resume_goes_on_without_them(train, capture):
    train(BUDGETED, capture, hold_out=True, observer=spoiling(capture, remove, [0, 3, 8], step=9))
    result = train(capture=capture, resume=True, observer=(observer := Until(None)))
    assert (result["steps"], "psnr" in result) == (60, False)
    assert any("goes on without" in note and "photo_03.png" in note for note in observer.notes)


@pytest.mark.parametrize(
    ("spoil", "numbers", "message"), [(remove, range(8), "Too many photos"), (cut_short, [3], "photo_03.png")]
)
def test_a_refused_resume_waits_for_them(train, capture, rendered_capture, unbroken, spoil, numbers, message):
    train(BUDGETED, capture, observer=spoiling(capture, spoil, numbers, step=9))
    with pytest.raises(UserError, match=message):
        train(capture=capture, resume=True)
    assert model(train(capture=rendered_capture, resume=True)) == unbroken


def test_one_that_comes_back_does_not_join_a_begun_run(train, capture, rendered_capture):
    remove(capture / "images/photo_03.png")
    expected = model(train(BUDGETED, capture, steps=20))
    stopped = train(BUDGETED, capture, steps=20, overwrite=True, observer=Until(9))
    assert stopped["stopped"]
    assert model(train(capture=rendered_capture, resume=True)) == expected
