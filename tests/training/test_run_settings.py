from dataclasses import fields

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blender_gs.cli.commands import parse
from blender_gs.core.errors import UserError
from blender_gs.jobs.worker import flags
from blender_gs.training.runs.run_folder import Record, read_record, save_record
from blender_gs.training.settings.box import Box
from blender_gs.training.settings.presets import BEST
from blender_gs.training.settings.recipe import Recipe
from blender_gs.training.settings.run_settings import RUN_FIELDS, RunSettings

CHOICES = {
    "preset": "best",
    "width": 320,
    "budget": 1234,
    "background": (0.25, 1.0, 0.0),
    "images": "my photos",
    "depths": "-глубина",
    "box": (-1e-3, -2.0, -3.0, 1.0, 2.0, 3.0),
    "start": "a.spz",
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
    choices = CHOICES | {setting.name: getattr(BEST, setting.name) for setting in fields(Recipe)}
    options = parse(["train", "capture", "-o", "run", *flags(choices)])
    settings = RunSettings().changed({name: getattr(options, name) for name in choices})
    assert settings == RunSettings().changed(choices)
    save_record(tmp_path, Record(settings, tmp_path, ""))
    assert read_record(tmp_path).settings == settings


@given(st.sets(st.integers(1, 10**6)), st.sampled_from([" ", ",", ", ", ";", "\t", " ,\n"]))
def test_steps_may_be_separated_in_any_way(steps, separator):
    text = separator.join(map(str, steps))
    assert RunSettings().changed({"save_at": f" {text}{separator}"}).save_at == tuple(sorted(steps))


@pytest.mark.parametrize("photos", [3, 200, 2000])
def test_a_given_length_is_not_rescaled_with_the_schedule(photos):
    recipe = RunSettings().changed({"grow_until": 333}).recipe(photos).for_photos(photos)
    assert recipe.grow_until == 333
    assert recipe.steps == RunSettings().recipe(photos).for_photos(photos).steps


@pytest.mark.parametrize("budget", [500, 5_000_000])
def test_the_budget_both_lowers_and_raises(budget):
    assert RunSettings().changed({"budget": budget}).recipe(100).budget(1e6, 100) == budget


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
        np.testing.assert_array_equal(box.contains(torch.from_numpy(points)), inside)
