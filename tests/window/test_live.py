"""A training as the viewport shows it. watcher.py takes the screenshots."""

from pathlib import Path

import numpy as np
import pytest

from blender_gs.formats.splat_files import write_splats
from blender_gs.raster.backends import open_backend
from blender_gs.raster.layout import unpack
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster.measures import psnr
from tests.synthetic import random_splats
from tests.window.launch import needs_window, run_in_window
from tests.window.screens import INSIDE, shown, viewport_camera

pytestmark = [needs_window, pytest.mark.long]


@pytest.fixture(scope="module")
def session(rendered_capture, tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("live", numbered=False), Path(__file__).with_name("watcher.py")
    job = {"capture": str(rendered_capture), "width": 64}
    return folder, run_in_window(script, folder, job, size=(640, 480), seconds=600)


@pytest.mark.parametrize("name", ["early", "late", "orbited", "undone"])
def test_the_viewport_shows_the_latest_splats_in_place_of_the_points(session, name):
    folder, seen = session
    renderer, saved = Renderer(open_backend("cpu")), np.load(folder / f"{name}.npz")
    model = renderer.upload(unpack(saved["blocks"], int(saved["count"]), int(saved["sh_degree"])))
    wanted = renderer.render(
        [Instance(model, np.array(seen["to_world"]))], viewport_camera(seen["views"][name])
    )
    assert wanted[..., :3].std() > 0.02
    assert psnr(shown(folder, seen, name)[INSIDE], wanted[..., :3].clip(0, 1)[INSIDE]) > 45


def test_the_picture_changes_with_training_and_with_the_view(session):
    early, late, orbited = (shown(*session, name) for name in ("early", "late", "orbited"))
    assert psnr(early, late) < 40
    assert psnr(late, orbited) < 30


def test_watching_adds_no_undo_step_and_keeps_one_model(session):
    _, seen = session
    assert seen["undo_took_the_empty"]
    assert seen["models_kept"] == seen["models_at_the_end"] == 1
    assert max(seen["megabytes"][6:]) < max(seen["megabytes"][:6]) + 20


def test_a_cameras_photo_shows_behind_points_and_never_over_splats(rendered_capture, tmp_path):
    write_splats(tmp_path / "a.ply", random_splats(30))
    job = {"capture": str(rendered_capture), "ply": str(tmp_path / "a.ply")}
    seen = run_in_window(Path(__file__).with_name("photographer.py"), tmp_path, job, size=(640, 480))

    def likeness(first, second):
        return psnr(*(shown(tmp_path, seen, name)[INSIDE] for name in (first, second)))

    assert max(likeness("points", "points_without"), likeness("hidden", "points_without")) < 25
    assert min(likeness(name, f"{name}_without") for name in ("splats", "training")) > 45
    assert seen["stored"]
    assert seen["idle_draws"] <= 2
