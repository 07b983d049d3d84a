"""Trainings that are meddled with, killed and recovered, by clicks. meddler.py does them."""

import json
from pathlib import Path

import pytest

from tests.blender.trainings import has_ended, wait_for
from tests.window.launch import needs_window, run_in_window

pytestmark = [needs_window, pytest.mark.long]


@pytest.fixture(scope="module")
def starts(rendered_capture, tmp_path_factory):
    """What each of two starts saw, with the step that the run had saved once its worker was gone."""
    folder, script = tmp_path_factory.mktemp("faults", numbered=False), Path(__file__).with_name("meddler.py")

    def start(is_second):
        job = {"capture": str(rendered_capture), "is_second": is_second}
        seen = run_in_window(script, folder, job, size=(1400, 900), seconds=900)
        wait_for(lambda: all(map(has_ended, seen["workers"])))
        (metrics,) = folder.glob("profile/**/splat_runs/*/metrics.json")
        return seen | {"saved": json.loads(metrics.read_text())["steps"]}

    return start(False), start(True)


def test_the_start_up_cube_does_not_hide_the_capture(starts):
    assert not starts[0]["cube_is_shown"]


def test_a_double_click_trains_once(starts):
    assert starts[0]["after_two_clicks"] == [[["Training", False]], 1]


def test_a_killed_worker_leaves_the_last_result(starts):
    stopped, killed = starts[0]["stopped"], starts[0]["worker_killed"]
    assert len(stopped["results"]) == 1
    assert killed["results"] == stopped["results"]
    assert "Its last checkpoint is kept" in killed["said"][0]


def test_no_step_is_lost_to_a_kill_a_new_file_or_quitting(starts):
    first, second = starts
    assert all(seen["saved"] >= seen["step"] for seen in starts)
    assert second["recovered"]["results"] == [["001", first["saved"]]]
    assert second["new_file"] == {"said": [], "results": [], "workers": []}
    assert first["saved"] < second["recovered_again"]["results"][0][1] < second["saved"]
    assert not second["workers_when_disabled"]
