"""The presets with a dense start and a budget, from the schedule to whole runs."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from blender_gs.formats.ply import read_ply, write_ply
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.settings.schedule import schedule_of
from tests.synthetic import write_photo

from .room import camera_at, room_capture, trace

STANDARD = PRESETS["standard"].recipe
BUDGETED = [name for name in PRESETS if name != "paper"]


def trained(capture, steps=150, recipe=STANDARD, views=None, **options):
    recipe = replace(recipe.lasting(steps), least_budget=6000)
    trainer = Trainer(capture, recipe, views=views or capture.split()[0], device="cpu", **options)
    trainer.run()
    return trainer


@given(st.sampled_from(BUDGETED), st.integers(1, 1500))
@settings(max_examples=40, deadline=None)
def test_a_schedule_of_any_length_ends_sharp_settled_and_grown(name, steps):
    recipe = PRESETS[name].recipe.lasting(steps)
    plans = [schedule_of(recipe).plan(step) for step in range(1, steps + 1)]
    assert (plans[-1].downscale, plans[-1].grows) == (1, False)
    assert plans[-1].position_rate == pytest.approx(
        recipe.position_rate * recipe.position_decay * recipe.settle_shape
    )
    for before, after in pairwise(plans):
        assert after.downscale <= before.downscale
        assert after.position_rate <= before.position_rate
        assert after.grown >= before.grown
    growths = [step for step, plan in enumerate(plans) if plan.grows]
    averaged = [step for step, plan in enumerate(plans) if plan.is_averaged]
    assert not growths or plans[growths[-1]].grown == 1
    assert not growths or not averaged or growths[-1] < averaged[0]


def test_twice_the_steps_stretch_the_same_schedule():
    longer = STANDARD.lasting(2 * STANDARD.steps)
    for step in range(1, STANDARD.steps + 1, 7):
        short, long = schedule_of(STANDARD).plan(step), schedule_of(longer).plan(2 * step)
        assert long._replace(is_averaged=short.is_averaged, grown=short.grown) == pytest.approx(short)


def test_steps_follow_the_photo_count_unless_they_are_given():
    few, usual, many = (STANDARD.for_photos(count).steps for count in (5, 161, 2000))
    assert few < usual == STANDARD.steps < many
    assert [STANDARD.lasting(700).for_photos(count).steps for count in (1, 2000)] == [700, 700]
    assert PRESETS["paper"].recipe.for_photos(5000) == PRESETS["paper"].recipe


def test_it_beats_the_papers_recipe_and_its_file_keeps_its_score(tmp_path):
    capture = room_capture(tmp_path, vignette=0.7)
    views, test_views = [view for view in capture.views if view.name != "05.png"], [capture.views[5]]
    trainer = trained(capture, views=views)
    write_ply(tmp_path / "room.ply", trainer.splats())
    splats = read_ply(tmp_path / "room.ply")
    assert splats.antialiased
    assert len(splats) == trainer.budget
    scores = evaluate(splats, test_views, trainer.backend)
    paper = trained(capture, recipe=replace(PRESETS["paper"].recipe, warmup_steps=0), views=views)
    assert scores.psnr > evaluate(paper.splats(), test_views, trainer.backend).psnr + 3
    assert scores.psnr > scores.psnr_without_vignette + 0.5


def test_test_photos_never_touch_training(tmp_path):
    capture = room_capture(tmp_path, vignette=0.5)
    first = trained(capture, 40).splats()
    for view in capture.split()[1]:
        view.photo.write_bytes(b"no longer a photo")
    np.testing.assert_equal(vars(trained(capture, 40).splats()), vars(first))


@pytest.mark.parametrize("has_points", [True, False])
@pytest.mark.parametrize("photos", [1, 2, 3])
def test_a_few_photos_are_enough_to_train(tmp_path, photos, has_points):
    cameras = [camera_at((0.3 * index, 0, -3), 0, size=(48, 36)) for index in range(photos)]
    capture = room_capture(tmp_path, cameras, has_points=has_points)
    trainer = trained(capture, 100, views=capture.views)
    assert evaluate(trainer.splats(), capture.views, trainer.backend).psnr > 21


@pytest.mark.parametrize("steps", [1, 2, 3, 7])
def test_the_shortest_runs_end(tmp_path, steps):
    cameras = [camera_at((0.3 * index, 0, -3), 0, size=(16, 3)) for index in range(3)]
    assert np.isfinite(trained(room_capture(tmp_path, cameras), steps).splats().positions).all()


def test_transparent_photos_give_splats_that_suit_any_background(tmp_path):
    capture = room_capture(tmp_path, has_points=False)
    for view in capture.views:
        on_ball = np.linalg.norm(trace(view.camera)[1], axis=-1) < 1
        write_photo(view.photo, np.dstack([np.asarray(Image.open(view.photo)) // 4, np.uint8(255) * on_ball]))
    trainer = trained(capture)
    view = capture.split()[1][1]
    renderer = Renderer(trainer.backend)
    coverage = renderer.render([Instance(renderer.upload(trainer.splats()))], view.camera)[..., 3]
    assert np.abs(coverage - np.asarray(Image.open(view.photo))[..., 3] / 255).mean() < 0.01
    assert evaluate(trainer.splats(), [view], trainer.backend, background=(1, 1, 1)).psnr > 28
