"""Training on from splats that the user brings."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from blender_gs.capture.reader import read_capture
from blender_gs.formats.splat_files import read_splats, write_splats
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.runs.run import train_capture
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.stereo.surfaces import Surfaces
from tests.synthetic import write_colmap_text, write_rendered_capture
from tests.training.room import arc_of_cameras, room_capture
from tests.training.test_runs import BUDGETED, Until, model

OFFSET = (500_000, 5_400_000, 300)


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    """A geo-referenced capture, and the splats that its photos show."""
    folder = tmp_path_factory.mktemp("far")
    return folder, replace(write_rendered_capture(folder, OFFSET), origin=np.array(OFFSET, float))


def train(far, folder, start, suffix=".ply", recipe=None, **options):
    write_splats(file := folder.with_suffix(suffix), start)
    return train_capture(far[0], folder, recipe, start=file, device="cpu", **options)


@pytest.mark.parametrize("suffix", [".spz", ".splat"])  # the second has no place for the origin
def test_any_splat_file_is_a_start(far, tmp_path, suffix):
    result = train(far, tmp_path / "run", far[1], suffix, refine=True, steps=5, hold_out=True)
    assert (result["splats"], result["steps"]) == (150, 5)
    assert result["psnr"] > 30
    assert read_splats(Path(result["ply"])).origin.tolist() == list(OFFSET)


def test_refinement_makes_up_for_a_reduction(far, tmp_path):
    brief, whole = (
        train(far, tmp_path / f"run{steps}", far[1], refine=True, budget=75, steps=steps, hold_out=True)
        for steps in (1, None)
    )
    assert (whole["splats"], whole["steps"]) == (75, 300)
    capture = read_capture(far[0])
    any_half = evaluate(far[1].take(slice(75)), capture.split()[1], open_backend("cpu"))
    assert whole["psnr"] > brief["psnr"] + 0.4 > any_half.psnr + 3


def test_what_was_cropped_does_not_grow_back(far, tmp_path):
    cropped = far[1].take(far[1].positions[:, 1] < 0)
    renderer, camera = Renderer(open_backend("cpu")), read_capture(far[0]).views[0].camera

    def coverage(splats):
        return renderer.render([Instance(renderer.upload(splats))], camera)[..., 3]

    emptied = (coverage(far[1]) > 0.5) & (coverage(cropped) < 0.05)
    kept, regrown = (
        train(far, tmp_path / f"{keeps}", cropped, recipe=BUDGETED, steps=150, keep_edits=keeps)
        for keeps in (True, False)
    )
    assert coverage(read_splats(Path(regrown["ply"])))[emptied].mean() > 0.5
    assert coverage(read_splats(Path(kept["ply"])))[emptied].mean() < 0.1


def test_a_resume_needs_the_start_no_more_but_can_take_another(far, tmp_path):
    cropped = far[1].take(far[1].positions[:, 1] < 0)
    unbroken = train(far, tmp_path / "unbroken", cropped, refine=True, steps=20)
    train(far, tmp_path / "run", cropped, refine=True, steps=20, observer=Until(4))
    (tmp_path / "run.ply").unlink()
    train_capture(far[0], tmp_path / "run", resume=True, device="cpu", observer=Until(8))
    shutil.copytree(tmp_path / "run", tmp_path / "edited")
    assert model(train_capture(far[0], tmp_path / "run", resume=True, device="cpu")) == model(unbroken)
    edited = train(far, tmp_path / "edited", cropped.take(slice(9)), resume=True)
    assert (edited["splats"], edited["splat_steps"]) == (9, 8 * len(cropped) + 12 * 9)


def test_edits_do_not_shorten_a_run_that_a_hard_capture_lengthened(tmp_path, monkeypatch):
    monkeypatch.setattr(Surfaces, "unsure_share", lambda _: 1.0)
    (tmp_path / "images").mkdir()
    capture = room_capture(tmp_path / "images", [each.resized(96, 72) for each in arc_of_cameras()])
    cameras = {view.name: view.camera for view in capture.views}
    write_colmap_text(tmp_path / "sparse/0", cameras, capture.points, capture.colors)
    recipe, run = replace(BUDGETED, stereo_photos=12, most_effort=2.0), tmp_path / "run"
    stopped = train_capture(tmp_path, run, recipe, device="cpu", observer=Until(70))
    edited = read_splats(Path(stopped["ply"])).take(slice(200))
    assert train((tmp_path,), run, edited, resume=True, observer=Until(80))["steps"] == 80
    assert train_capture(tmp_path, run, resume=True, device="cpu")["steps"] == 120
