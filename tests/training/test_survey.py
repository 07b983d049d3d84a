"""Wide captures, and a box in them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.aerial import ALTITUDE, OVERLAP, TALLEST, write_survey
from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import UserError
from blender_gs.core.progress import Observer
from blender_gs.training import memory
from blender_gs.training.loop.photo_sampler import PhotoSampler
from blender_gs.training.photos.visibility import in_frame
from blender_gs.training.preparation import survey
from blender_gs.training.settings.box import Box
from blender_gs.training.settings.schedule import schedule_of

from .room import camera_at
from .test_preparation import STANDARD, prepared, start_of
from .test_standard import trained

BOX = Box.from_numbers([100, 100, -5, 150, 150, 30])
NO_STEREO = replace(STANDARD, stereo_photos=0, exposure=False)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    write_survey(folder := tmp_path_factory.mktemp("town"), 120, 64)
    return read_capture(folder)


def test_ground_is_the_photos_over_their_overlap(town):
    cameras, least = [view.camera for view in town.views], 120 * np.prod(np.subtract(1, OVERLAP))
    assert least < survey.ground(cameras, town.points, ALTITUDE) < 1.5 * least  # the rim is seen less often
    assert survey.ground(cameras[:1] * 50, town.points, ALTITUDE) == pytest.approx(1)


def test_steps_and_splats_keep_pace_with_the_ground():
    small, large = (STANDARD.for_photos(8 * ground, ground) for ground in (20, 80))
    assert large.steps == 4 * small.steps
    assert large.budget(10**5, 640, 80) == 4 * small.budget(10**5, 160, 20)
    assert large.for_photos(640, 80) == large
    assert STANDARD.for_photos(161, 1.7) == STANDARD


def test_stereo_finds_the_ground_without_points(town):
    preparation = prepared(replace(town, points=town.points[:0], colors=town.colors[:0]))
    assert preparation.calibration.distance == pytest.approx(ALTITUDE, rel=0.1)
    heights = start_of(preparation).positions[:, 2]
    assert ((heights > -5) & (heights < TALLEST + 5)).mean() > 0.9


def test_the_budget_keeps_within_the_free_memory(town, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 2000 * memory.BYTES_PER_SPLAT)
    preparation = prepared(town, recipe=NO_STEREO)
    assert preparation.budget(NO_STEREO) == 1000
    assert "1,000 splats" in preparation.notes[0]


@given(st.integers(0, 10**6))
@settings(max_examples=30, deadline=None, derandomize=True)
def test_a_camera_faces_a_box_if_it_frames_its_points(seed):
    random = np.random.default_rng(seed)
    box = Box.from_numbers(np.hstack([random.normal(size=(3, 3)), random.normal(0, 2, (3, 1))]).ravel())
    camera = camera_at(random.normal(0, 2, 3), *random.uniform(-180, 180, 2))
    inside = random.uniform(-1, 1, (20_000, 3))
    framed, near = (
        len(in_frame(camera, (size * inside @ box.to_capture[:3, :3].T + box.to_capture[:3, 3])).points)
        for size in (1, 1.5)
    )
    assert framed < 1000 or survey.faces(camera, box)
    assert near or not survey.faces(camera, box)


def test_a_box_takes_most_of_the_splats(town):
    assert BOX.contains(town.points).mean() < 0.1
    trainer = trained(town, 200, box=BOX)
    assert BOX.contains(trainer.splats().positions).mean() > 0.75
    assert trainer.splat_count == trainer.budget


def test_photos_that_miss_the_box_get_few_steps(town):
    sampler = PhotoSampler(
        prepared(town, recipe=NO_STEREO, box=BOX), NO_STEREO, np.random.default_rng(0), Observer()
    )
    targets = [
        sampler.next_target(schedule_of(NO_STEREO).plan(2000)).camera for _ in range(len(town.views) + 200)
    ]
    cameras = targets[-200:]  # the first epoch has every photo
    assert np.mean([survey.faces(camera, BOX) for camera in cameras]) == pytest.approx(0.85, abs=0.04)


def test_a_box_that_no_photo_shows_is_refused(town):
    with pytest.raises(UserError, match="No photo shows any of the box"):
        prepared(town, box=Box.from_numbers([0, 0, 200, 50, 50, 300]))


def test_sh_learn_slowly_from_few_photos_of_each_part(town):
    preparation = prepared(town, recipe=NO_STEREO)
    assert 0.1 < preparation.recipe.sh_rate / STANDARD.sh_rate < 0.25
    assert preparation.fitted(preparation.recipe) == preparation.recipe
