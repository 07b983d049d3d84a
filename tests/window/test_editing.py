"""The editing tools in a real window: a floor, a needle above it and two floaters."""

from pathlib import Path

import numpy as np
import pytest

from blender_gs.core.splats import joined
from blender_gs.formats.splat_files import write_splats
from tests.editing.scenes import shapes, wall
from tests.window.launch import needs_window, pixels, run_in_window

pytestmark = [needs_window, pytest.mark.long]

NEEDLE, FLOATERS = (
    shapes((0.4, 1.9, 0), (0.6, 0.02, 0.02), 0.99, (0, 0, 1)),
    shapes([(1, 0, 1), (-1, 2.6, 0.8)], 0.03),
)
SCENE = joined([NEEDLE, FLOATERS, wall(0, side=50)])
FLOOR = [(-0.5, -0.5, 0), (1, -0.5, 0), (0, 1, 0)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("editing", numbered=False)


@pytest.fixture(scope="module")
def seen(folder):
    write_splats(folder / "scene.ply", SCENE)
    job = {"ply": str(folder / "scene.ply"), "needle_tip": (1, 1.9, 0), "floor": FLOOR}
    return run_in_window(Path(__file__).with_name("editor.py"), folder, job, size=(1000, 850), seconds=600)


def test_a_box_on_a_needles_tip_selects_and_tints_it(seen, folder):
    assert seen["box"]["selected"] == seen["edit_mode"]["selected"] == [0]
    for name, is_tinted in (("start", False), ("box", True), ("edit_mode", True)):
        red, _, blue = pixels(folder / f"{name}.png")[tuple(seen[name]["tip_pixel"])]
        assert (red > blue) == is_tinted


def test_a_lasso_extends_and_x_deletes_until_undone(seen):
    first, *floor = seen["lasso"]["selected"]
    assert first == 0
    assert len(floor) > 100
    assert np.allclose(SCENE.positions[floor].mean(axis=0), (-0.7, -0.93, 0), atol=0.15)
    assert seen["deleted"]["count"] == len(SCENE) - 1 - len(floor)
    assert seen["undone"] == seen["lasso"]


def test_scaling_in_edit_mode_scales_shapes_through_undo_and_redo(seen):
    lengths = [max(seen[name]["first_scale"]) for name in ("scaled", "unscaled", "rescaled")]
    assert lengths == pytest.approx([1.2, 0.6, 1.2], rel=1e-3)


def test_three_clicks_level_and_two_scale(seen):
    def floor(name):
        return np.column_stack([FLOOR, np.ones(3)]) @ np.array(seen[name]["to_world"])[:3].T

    assert np.allclose([*floor("level")[0], *floor("level")[:, 2]], 0, atol=0.02)
    assert seen["level"]["to_world"][2][2] > 0.999
    assert np.linalg.norm(floor("real_scale")[1] - floor("real_scale")[0]) == pytest.approx(3, rel=0.02)


def test_the_background_jobs_arrive_as_undo_steps_and_a_crop_is_live(seen):
    floaters = seen["floaters"]["selected"]
    assert {1, 2} <= set(floaters) <= {0, 1, 2}
    assert seen["unreduced"]["count"] == len(SCENE) - len(floaters)
    assert seen["reduced"]["count"] == seen["unreduced"]["count"] // 2
    assert 0 < seen["cropping"]["count"] < seen["unreduced"]["count"] / 2
