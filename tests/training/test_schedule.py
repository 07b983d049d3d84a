import pytest

from blender_gs.core.errors import UserError
from blender_gs.core.progress import Pace
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.settings.recipe import Recipe
from blender_gs.training.settings.schedule import schedule_of

PAPER = PRESETS["paper"].recipe


def steps_where(recipe, event):
    return [step for step in range(1, recipe.steps + 1) if getattr(schedule_of(recipe).plan(step), event)]


def test_the_papers_schedule():
    assert steps_where(PAPER, "grows") == list(range(600, 15_000, 100))
    assert steps_where(PAPER, "resets_opacity") == [3000, 6000, 9000, 12_000]
    assert steps_where(PAPER, "prunes_large")[0] == 3001
    assert [schedule_of(PAPER).plan(step).downscale for step in (1, 250, 251, 500, 501)] == [4, 4, 2, 2, 1]
    assert [schedule_of(PAPER).plan(step).sh_degree for step in (999, 1000, 2999, 3000, 9000)] == [
        0,
        1,
        2,
        3,
        3,
    ]
    rates = [schedule_of(PAPER).plan(step).position_rate for step in (0, 15_000, 30_000, 40_000)]
    assert rates == pytest.approx([1.6e-4, 1.6e-5, 1.6e-6, 1.6e-6])


def test_fewer_steps_stop_the_same_schedule_early():
    assert all(
        schedule_of(Recipe(steps=7000)).plan(step) == schedule_of(PAPER).plan(step) for step in range(1, 7000)
    )


@pytest.mark.parametrize("steps", [3000, 3100])
def test_a_run_never_ends_on_a_growth_or_faded_by_a_reset(steps):
    assert steps_where(Recipe(steps=steps), "resets_opacity") == []
    assert steps_where(Recipe(steps=steps), "grows")[-1] == steps - 100


@pytest.mark.parametrize("setting", [{"steps": 0}, {"sh_degree": 4}, {"scale_rate": float("nan")}])
def test_settings_out_of_range_are_refused(setting):
    with pytest.raises(UserError, match=next(iter(setting))):
        Recipe(**setting)


def test_time_left_follows_the_recent_speed():
    pace = Pace(0, 0.0)
    assert pace.seconds_left(1000, 2000, 1.0) == 1
    left = [pace.seconds_left(1000 + step, 2000, 1.0 + step) for step in range(1, 201)]
    assert left[-1] == 800
