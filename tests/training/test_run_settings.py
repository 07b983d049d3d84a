from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_gs.cli.commands import parse
from blender_gs.core.errors import UserError
from blender_gs.jobs.worker import flags
from blender_gs.training.runs.run_folder import Record, read_record, save_record
from blender_gs.training.settings.box import Box
from blender_gs.training.settings.presets import BEST, PRESETS, STANDARD
from blender_gs.training.settings.recipe import RECIPE_FIELDS, Recipe
from blender_gs.training.settings.run_settings import RUN_FIELDS, RunSettings
from blender_gs.training.settings.schedule import LENGTHS, schedule_of

CHOICES = {
    "preset": "best",
    "width": 320,
    "budget": 1234,
    "blocks": 3,
    "check_poses": False,
    "background": (0.25, 1.0, 0.0),
    "images": "my photos",
    "depths": "-глубина",
    "box": (-1e-3, -2.0, -3.0, 1.0, 2.0, 3.0),
    "start": "a.spz",
    "from_run": "a run",
    "keep_edits": False,
    "refine": True,
    "hold_out": True,
    "test_at": (5, 70),
    "save_at": (9,),
    "tensorboard": True,
    "seed": 7,
}


def test_every_setting_survives_the_command_line_and_the_runs_file(tmp_path):
    assert CHOICES.keys() == RUN_FIELDS.keys()
    choices = CHOICES | {name: getattr(BEST, name) for name in RECIPE_FIELDS}
    options = parse(["train", "capture", "-o", "run", *flags(choices)])
    settings = RunSettings().changed({name: getattr(options, name) for name in choices})
    assert settings == RunSettings().changed(choices)
    save_record(tmp_path, Record(settings, tmp_path, ""))
    assert read_record(tmp_path).settings == settings


@given(st.sets(st.integers(1, 10**6)), st.sampled_from([" ", ",", ", ", ";", "\t", " ,\n"]))
def test_steps_may_be_separated_in_any_way(steps, separator):
    text = separator.join(map(str, steps))
    assert RunSettings().changed({"save_at": f" {text}{separator}"}).save_at == tuple(sorted(steps))


@pytest.mark.parametrize("name", [*LENGTHS, "stereo_photos"])
@pytest.mark.parametrize(("photos", "ground", "steps"), [(3, 1, 450), (200, 2, 2900), (647, 71, 17_040)])
def test_a_given_length_is_kept_and_the_steps_still_fit_the_capture(name, photos, ground, steps):
    given = getattr(STANDARD, name)
    recipe = RunSettings().changed({name: given}).recipe().for_photos(photos, ground)
    assert recipe.steps == steps
    assert recipe == replace(STANDARD.for_photos(photos, ground), **{name: given}, pinned=(name,))


@pytest.mark.parametrize("steps", [None, 40])
@pytest.mark.parametrize("preset", PRESETS)
def test_refining_ends_at_the_position_rate_that_a_training_ends_at(preset, steps):
    whole = PRESETS[preset].recipe
    refining = RunSettings().changed({"preset": preset, "refine": True, "steps": steps}).recipe()
    ends = [schedule_of(recipe).plan(recipe.steps) for recipe in (whole, refining)]
    assert ends[1].position_rate == pytest.approx(ends[0].position_rate)
    assert ends[1].depth_weight == pytest.approx(ends[0].depth_weight)


@pytest.mark.parametrize("recipe", [STANDARD, replace(Recipe(), splat_density=0)], ids=["standard", "paper"])
def test_settings_that_name_no_methods_mean_what_they_did_in_the_first_release(recipe):
    stored = {name: getattr(recipe, name) for name in RECIPE_FIELDS.keys() - {"growth", "schedule"}}
    assert Recipe.from_stored(stored) == recipe
    for preset in PRESETS:
        settings = RunSettings().changed({"preset": preset, "splat_density": recipe.splat_density})
        assert settings.recipe().growth == recipe.growth


@pytest.mark.parametrize("budget", [500, 5_000_000])
def test_the_budget_both_lowers_and_raises(budget):
    assert RunSettings().changed({"budget": budget}).recipe().budget(1e6, 100) == budget


@pytest.mark.parametrize(
    "choice", [{"colour": 1}, {"seed": -1}, {"width": 1.5}, {"background": "1,2"}, {"box": "0 0 0 1 0 1"}]
)
def test_a_bad_setting_is_named(choice):
    with pytest.raises(UserError, match=next(iter(choice))):
        RunSettings().changed(choice)


def test_a_box_holds_what_lies_between_its_corners():
    points, origin = np.random.default_rng(0).normal(size=(500, 3)), np.array([5e5, 5e6, 0])
    low, high = np.array([-1, 0, -2]), np.array([0.5, 2, 1])
    inside = ((low < points) & (points < high)).all(axis=1)
    for shift in (0, origin):
        box = Box.from_numbers([*(high + shift), *(low + shift)], origin)
        np.testing.assert_array_equal(box.contains(points), inside)
