from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

from benchmarks.casual import with_stops
from blender_gs.kernels.elements.photos import CLIPPED_LEVEL
from blender_gs.training.photos import exposure
from blender_gs.training.photos.exposure import STOP
from blender_gs.training.photos.pair_fit import fit_pairs
from blender_gs.training.scoring.evaluation import evaluate
from tests.synthetic import write_photo

from .room import arc_of_cameras, room_capture, trace
from .test_preparation import prepared
from .test_standard import STANDARD, trained


def expose(views, stops):
    for view, each in zip(views, stops, strict=True):
        with_stops(Image.open(view.photo), each).save(view.photo)


def random_stops(count):
    stops = np.random.default_rng(0).uniform(-1, 1, (count, 3))
    return stops - stops.mean(axis=0)


@pytest.mark.parametrize("seed", range(3))
def test_pairs_give_the_planted_exposures_and_falloff_despite_mismatches(seed):
    random = np.random.default_rng(seed)
    exposures, photos = random.normal(0, 0.3, (20, 3)), random.integers(20, size=(2, 4000))
    radii = random.random((2, 4000))
    levels = random.random((4000, 3)) + exposures[photos] - 0.4 * radii[..., None]
    levels[0, ::5] += random.normal(0.5, 1, (800, 3))
    fit = fit_pairs(photos, radii, levels, 20, 0.05)
    np.testing.assert_allclose(fit.exposures, exposures - exposures.mean(axis=0), atol=0.005)
    assert fit.falloff == pytest.approx(0.4, abs=0.005)


@pytest.mark.parametrize("has_points", [True, False])
def test_planted_gains_are_found_and_leave_the_vignette_as_it_was(tmp_path, has_points):
    capture, stops = room_capture(tmp_path, vignette=0.6, has_points=has_points), random_stops(12)
    expose(capture.views, stops)
    preparation = prepared(capture)
    np.testing.assert_allclose(
        np.log([preparation.calibration.gains(index) for index in range(12)]) / STOP, stops, atol=0.06
    )
    assert preparation.calibration.vignette == pytest.approx(0.6, rel=0.1)


def test_photos_of_one_exposure_are_left_alone(tmp_path):
    assert (prepared(room_capture(tmp_path, vignette=0.6)).calibration.exposures.factors == 1).all()


def test_sheen_is_not_taken_for_exposure(tmp_path, monkeypatch):
    cameras = [camera.resized(96, 72) for camera in arc_of_cameras(30)]
    capture = room_capture(tmp_path, cameras)
    for view in capture.views:
        gloss = 0.08 + 0.6 * np.sin(5 * trace(view.camera)[1]).sum(axis=-1, keepdims=True)
        shone = np.asarray(Image.open(view.photo)) * (1 + 0.6 * gloss * view.camera.world_to_camera[2, 0])
        write_photo(view.photo, shone.clip(0, 255).astype(np.uint8))
    recipe = replace(STANDARD, stereo_photos=0)
    assert (prepared(capture, recipe=recipe).calibration.exposures.factors == 1).all()
    monkeypatch.setattr(exposure, "SHEEN", 0)
    assert (prepared(capture, recipe=recipe).calibration.exposures.factors != 1).any()


def test_gains_cost_little_and_leave_no_cast(tmp_path):
    capture = room_capture(tmp_path, [camera.resized(96, 72) for camera in arc_of_cameras()])
    views, test_views = [*capture.views[:5], *capture.views[6:]], [capture.views[5]]

    def score(recipe):
        trainer = trained(capture, 120, recipe, views)
        return evaluate(trainer.splats(), test_views, trainer.backend).psnr

    clean = score(STANDARD)
    expose(views, random_stops(11))
    assert score(STANDARD) > clean - 0.5 > score(replace(STANDARD, exposure=False)) + 1


def test_clipped_highlights_are_not_taken_for_a_tone_curve():
    random = np.random.default_rng(0)
    logs = random.uniform(-STOP, STOP, (2, 50_000, 1)).repeat(3, axis=2)
    seen = random.uniform(0.2, 1, (50_000, 1)) * np.exp(random.normal(0, 0.1, (2, 50_000, 1)))
    colors = exposure.exposed(seen, np.exp(logs))
    kept = colors.max(axis=(0, 2)) < CLIPPED_LEVEL / 255
    bend = exposure._bend(colors[:, kept], (logs[0] - logs[1])[kept], np.zeros(kept.sum()))
    assert abs(bend) < 0.05


def test_photos_from_a_tone_curve_are_evened_out_without_dimming_white(tmp_path):
    capture, stops = room_capture(tmp_path), random_stops(12)
    plain = np.array([np.asarray(Image.open(view.photo)) for view in capture.views]) / 255
    plain[:, 0, 0] = 1
    for view, values, gains in zip(capture.views, plain, 2**stops, strict=True):
        light = ((values + 0.055) / 1.055) ** 2.4
        toned = gains * light / (1 - light + gains * light)  # the curve of Reinhard et al. 2002
        write_photo(view.photo, np.rint(255 * (1.055 * toned ** (1 / 2.4) - 0.055)).astype(np.uint8))
    preparation = prepared(capture)
    assert preparation.calibration.exposures.rolls_off
    evened = (
        np.array([preparation.photos[index].colors.read().transpose(1, 2, 0) for index in range(12)]) / 255
    )
    assert np.abs(evened - plain).mean() < 0.005
    assert (evened[:, 0, 0] == 1).all()


@pytest.mark.parametrize("flare", [0, 0.08])
def test_flare_that_comes_with_a_change_of_exposure_is_taken_out(tmp_path, flare):
    capture = room_capture(tmp_path)
    plain = np.array([np.asarray(Image.open(view.photo)) for view in capture.views]) / 255
    for view, values, lift in zip(capture.views, plain, flare * np.resize([-1, 0, 1, 0], 12), strict=True):
        write_photo(view.photo, np.rint(255 * (values + 3 * lift * (0.45 - values))).astype(np.uint8))
    expose(capture.views, random_stops(12) / 2)
    preparation = prepared(capture)
    assert bool(preparation.calibration.exposures.tone_errors) == bool(flare)
    undone = partial(preparation.calibration.exposures.undone, np.arange(12)[:, None, None])
    given = np.array([np.asarray(Image.open(view.photo)) for view in capture.views])
    shown = np.array([preparation.photos[index].colors.read().transpose(1, 2, 0) for index in range(12)])
    before, after = (np.abs(undone(each / 255) - plain).mean() for each in (given, shown))
    assert after < 0.6 * before if flare else after == before
