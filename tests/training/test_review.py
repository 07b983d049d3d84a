"""Faults of casual footage, planted in a ray-traced room whose true cameras are known."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from blender_gs import api
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.photos.photo import Photo
from blender_gs.training.review import reviewer
from blender_gs.training.review.adjustment import adjust, sighting_of
from blender_gs.training.review.alignment import Slides, corrected, correction_between
from blender_gs.training.review.comparison import Comparer
from blender_gs.training.runs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from blender_gs.training.runs.scores import score_file
from tests.synthetic import write_colmap_text, write_photo

from .devices import CPU
from .room import arc_of_cameras, room_capture, trace
from .test_preparation import STANDARD

CAMERAS = arc_of_cameras(16)
RECIPE = replace(STANDARD.lasting(200), least_budget=6000, coarse_size=0.6)
SETTINGS = {"steps": 250, "least_budget": 6000, "coarse_size": 0.6, "hold_out": True, "device": "cpu"}
BLURRED, VISITED, GLOSSY = 4, 9, 13


def misposed(cameras, degrees):
    turns = np.random.default_rng(0).normal(size=(len(cameras), 3))
    turns -= turns.mean(axis=0)
    turns *= np.radians(degrees) / np.linalg.norm(turns, axis=1).mean()
    return [
        corrected(camera, np.array([*turn, 0, 0, 0, 0]), 1)
        for camera, turn in zip(cameras, turns, strict=True)
    ]


def degrees_off(cameras):
    turns = [
        (own.world_to_camera @ true.camera_to_world)[:3, :3]
        for own, true in zip(cameras, CAMERAS, strict=True)
    ]
    return np.degrees(Rotation.from_matrix(turns).magnitude().mean())


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    trainer = Trainer(room_capture(tmp_path_factory.mktemp("clean"), CAMERAS), RECIPE, device=CPU)
    trainer.run()
    return trainer


def test_a_clean_capture_trains_exactly_as_without_reviews(clean):
    recipe = replace(RECIPE, refine_cameras=False, find_blur=False, find_transients=False)
    plain = Trainer(clean.prepared.capture, recipe, device=CPU)
    plain.run()
    assert clean.reviewer.findings.last_review > 0 > plain.reviewer.findings.last_review
    np.testing.assert_array_equal(clean.splats().positions, plain.splats().positions)


def test_cells_are_compared_as_scipy_would(device, clean):
    camera, renderer, gains = CAMERAS[3].resized(24, 15), Renderer(device), np.array([1.1, 0.9, 1])
    model, random = renderer.upload(clean.splats().take(slice(0, None, 8))), np.random.default_rng(0)
    colors, mask = random.integers(256, size=(3, 15, 24), dtype=np.uint8), np.full((15, 24), 255, np.uint8)
    mask[0, 0] = 0
    photo = Photo(device.array(colors), mask=device.array(mask))
    found = Comparer(device, model, (0, 0, 0)).against(photo, gains)(camera)

    def cells(planes):
        return np.reshape(planes, (-1, 5, 3, 8, 3)).transpose(0, 1, 3, 2, 4).reshape(-1, 5, 8, 9)

    frame = renderer.render_deep([Instance(model)], camera)
    render = ((frame.pixels[..., :3] + 0.055) * gains - 0.055).clip(0, 1).transpose(2, 0, 1)
    greens = render[1], colors[1] / 255
    slopes = [ndimage.sobel(green, axis, mode="nearest") / 8 for green in greens for axis in (1, 0)]
    error = ndimage.convolve(greens[0] - greens[1], np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")
    signals = cells([*slopes, error])
    signals -= signals.mean(axis=3, keepdims=True)
    np.testing.assert_allclose(found.covariances, (signals * signals[:, None]).mean(axis=4), atol=1e-6)
    np.testing.assert_allclose(found.render, cells(render).mean(axis=3), atol=1e-5)
    np.testing.assert_allclose(found.photo, cells(colors / 255).mean(axis=3), atol=1e-5)
    np.testing.assert_allclose(found.inverse_depths, cells(1 / frame.depth).mean(axis=3)[0], rtol=1e-4)
    is_usable = cells(frame.pixels[..., 3]).mean(axis=3)[0] > 0.5
    is_usable[:2, :2] = False
    np.testing.assert_array_equal(found.is_usable, is_usable)


def test_exact_slides_give_the_true_cameras_although_the_scene_has_drifted():
    given = [replace(each, fx=1.01 * each.fx, fy=1.01 * each.fy) for each in misposed(CAMERAS, 0.2)]
    sightings = []
    for camera, true in zip(given, CAMERAS, strict=True):
        points = trace(true.resized(40, 30))[1].reshape(-1, 3)
        drifted = Rotation.from_rotvec([0, 0.002, 0]).apply(points) + np.array([0.004, 0, 0])
        seen, wanted = (
            own.world_to_camera[:3, :3] @ each.T + own.world_to_camera[:3, 3:]
            for own, each in ((camera, drifted), (true, points))
        )
        slides = wanted[:2] / wanted[2] * [[true.fx], [true.fy]] - seen[:2] / seen[2] * [
            [camera.fx],
            [camera.fy],
        ]
        places, stiffness = (
            np.array([seen[0], seen[1], 3 + 0 * seen[2]]) / seen[2],
            np.outer([1e3, 0, 1e3], seen[0] ** 0),
        )
        sightings.append(sighting_of(Slides(camera, places, stiffness, 1e3 * slides), np.zeros(7), 3))
    own, lens, *_ = adjust(given, sightings)
    needed = [correction_between(camera, true, 3) for camera, true in zip(given, CAMERAS, strict=True)]
    np.testing.assert_allclose(own + lens, needed, atol=1e-3)


def test_blur_and_a_passer_by_but_not_sheen_are_found_and_kept_in_checkpoints(tmp_path):
    capture = room_capture(tmp_path, CAMERAS)
    blurred, visited = (np.array(Image.open(capture.views[index].photo)) for index in (BLURRED, VISITED))
    behind = visited[30:100, 20:45].copy()
    visited[30:100, 20:45] = 230, 40, 40
    glossy = np.array(Image.open(capture.views[GLOSSY].photo))
    glossy[20:60, 110:150] += 50
    write_photo(capture.views[GLOSSY].photo, glossy)
    write_photo(capture.views[VISITED].photo, visited)
    write_photo(capture.views[BLURRED].photo, ndimage.uniform_filter1d(blurred, 11, axis=1))
    trainer = Trainer(capture, RECIPE, device=CPU)
    trainer.run(should_stop=lambda: trainer.steps_done == 150)
    write_checkpoint(tmp_path / "checkpoint", Checkpoint(trainer.saved(), [], 0))
    resumed = Trainer(capture, RECIPE, device=CPU, saved=read_checkpoint(tmp_path / "checkpoint").trainer)
    trainer.run()
    resumed.run()
    found = resumed.reviewer.findings
    assert (list(found.sharp_widths), list(found.transients), found.corrections) == ([BLURRED], [VISITED], {})
    np.testing.assert_array_equal(resumed.splats().positions, trainer.splats().positions)
    render = Renderer(CPU).render([Instance(trainer.model())], CAMERAS[VISITED])
    assert np.abs(render[30:100, 20:45, :3] - behind / 255).mean() < 0.05


def write_misposed(folder):
    (folder / "images").mkdir()
    capture = room_capture(folder / "images", CAMERAS)
    given = dict(zip((view.name for view in capture.views), misposed(CAMERAS, 0.6), strict=True))
    write_colmap_text(folder / "sparse" / "0", given, capture.points, capture.colors)
    return given


def test_a_photo_that_goes_missing_before_the_new_start_does_not_end_the_training(tmp_path):
    write_misposed(tmp_path)
    trainer = Trainer(api.read_capture(tmp_path, check_poses=False), RECIPE, device=CPU)
    trainer.run(should_stop=lambda: trainer.reviewer.findings.new_start == "due")
    (tmp_path / "images" / "05.png").unlink()
    assert trainer.steps_done < RECIPE.steps
    trainer.step()
    assert trainer.reviewer.findings.new_start == "never"


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_failure_to_align_the_test_photos_does_not_end_the_training(tmp_path, monkeypatch, caplog, blocks):
    write_misposed(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(reviewer, "aligned_camera", lambda *_: 1 / 0)
    result = api.train(tmp_path, tmp_path / "run", **SETTINGS | {"steps": 100 * blocks, "blocks": blocks})
    assert not result["stopped"]
    assert "Could not make the test photos' cameras" in caplog.text


def test_wrong_poses_are_refined_for_every_later_use(tmp_path):
    given, run = write_misposed(tmp_path), tmp_path / "run"
    result = api.train(tmp_path, run, **SETTINGS)
    refined = api.read_cameras(run / "cameras.json")
    assert degrees_off([refined[name] for name in given]) < 0.15
    assert result["psnr"] > result["psnr_unaligned"] + 1
    assert api.evaluate(run, tmp_path, device="cpu")["psnr"] == pytest.approx(result["psnr"], abs=0.01)
    # Blender hands its splats over in a file that lies in no run.
    copy = Path(shutil.copy(result["ply"], tmp_path / "edited.ply"))
    assert score_file(copy, tmp_path, from_run=run)["psnr"] == pytest.approx(result["psnr"], abs=0.01)
    api.train(tmp_path, tmp_path / "next", start=copy, from_run=run, refine=True, steps=5, device="cpu")
    refined = api.read_cameras(tmp_path / "next" / "cameras.json")
    assert degrees_off([refined[name] for name in given]) < 0.15
    api.train(tmp_path, run, resume=True, steps=260, device="cpu")
    refined = api.read_cameras(run / "cameras.json")
    assert degrees_off([refined[name] for name in given]) < 0.15
