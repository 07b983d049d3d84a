"""The fused training step against autograd and a plain Adam."""

from dataclasses import astuple, replace
from functools import partial

import numpy as np
import pytest

from blender_gs.kernels.constants import (
    CENTRE_GRADIENT_WORD,
    GRADIENT_SUM_WORD,
    GRADIENT_WORDS,
    MAX_RADIUS_WORD,
    VIEW_COUNT_WORD,
)
from blender_gs.kernels.job import Stage
from blender_gs.raster.gradients import screen_radii
from blender_gs.raster.layout import block_count
from blender_gs.raster.optimizer import Rates
from tests.raster import oracle, oracle_training
from tests.raster.cases import BACKGROUND, case
from tests.raster.device import RATES, Training
from tests.raster.measures import relative_error
from tests.raster.scenes import affine, changed, random_photo, selected, splats_in_view

FROZEN = Rates(0, 0, 0, 0, 0, 0)
# Each parameter with its rate, and the axes over which one second moment serves.
GROUPS = {
    "position": ("positions", np.s_[:], ()),
    "log_scale": ("log_scales", np.s_[:], ()),
    "rotation": ("rotations", np.s_[:], ()),
    "opacity": ("opacity_logits", np.s_[:], ()),
    "sh_dc": ("sh", np.s_[:, :1], ()),
    "sh_rest": ("sh", np.s_[:, 1:], (1, 2)),
}


def loss_and_gradients(splats, camera, photo, background=(0, 0, 0), ssim_weight=0.2):
    objective = partial(oracle_training.loss, photo=photo, ssim_weight=ssim_weight)
    return oracle.gradients(splats, camera, objective, background)


def looking_away(camera):
    return replace(camera, world_to_camera=affine(translation=(0, 0, -100)) @ camera.world_to_camera)


def assert_follows_adam(training, cameras, epsilon=1e-15, **options):
    """Takes a step for each camera, and feeds a plain Adam the oracle's gradients at the same parameters."""
    adams = {
        group: oracle_training.Adam(getattr(RATES, group), axes, epsilon=epsilon, steps=training.steps_done)
        for group, (*_, axes) in GROUPS.items()
    }
    expected, clear = dict.fromkeys(GROUPS, 0), dict.fromkeys(GROUPS, True)
    for camera in cameras:
        photo = random_photo(camera)
        loss, gradients = loss_and_gradients(training.splats(), camera, photo, **options)
        training.step(camera, photo, epsilon=epsilon, **options)
        assert training.optimizer.flush().loss == pytest.approx(loss, rel=1e-3)
        for group, (name, part, _) in GROUPS.items():
            gradient = gradients[name][part]
            expected[group] += adams[group].change(gradient)
            # Adam makes a full step of a gradient so small that rounding decides its sign.
            clear[group] &= (gradient == 0) | (np.abs(gradient) > 0.01 * np.median(np.abs(gradient)))
    changes = training.changes()
    errors = {
        group: relative_error(changes[name][part][clear[group]], expected[group][clear[group]])
        for group, (name, part, _) in GROUPS.items()
    }
    assert all(error < 0.03 for error in errors.values()), str(errors)


@pytest.mark.parametrize("name", ["degree_1", "degree_2", "degree_3", "antialiased"])
def test_steps_follow_adam(backend, name):
    splats, camera = case(name)
    assert_follows_adam(Training(backend, splats), [camera] * 4)


def test_steps_with_another_background_loss_and_epsilon(backend):
    splats, camera = case("degree_3")
    options = {"background": BACKGROUND, "ssim_weight": 0.7, "epsilon": 1e-4}
    assert_follows_adam(Training(backend, splats), [camera] * 3, **options)


def test_image_size_changes_between_steps(backend):
    splats, camera = case("degree_3")
    sizes = [(19, 13), (131, 87), (5, 3), (75, 50)]
    assert_follows_adam(Training(backend, splats), [camera.resized(*size) for size in sizes])


def test_splats_make_up_the_steps_that_did_not_see_them(backend):
    splats, camera = case("degree_3")
    # Late in a run, so that the bias corrections of the missed steps are alike.
    training = Training(backend, splats, steps_done=2**16 - 4)
    assert_follows_adam(training, [camera, *[looking_away(camera)] * 6, camera])


def test_bands_above_the_trained_degree_are_left_alone(backend):
    splats, camera = case("degree_3")
    for degree, coefficients in enumerate((1, 4, 9)):
        training = Training(backend, splats)
        training.step(camera, random_photo(camera), sh_degree=degree)
        training.optimizer.flush()
        changes = training.changes()["sh"]
        assert changes[:, :coefficients].any(axis=0).all()
        assert not changes[:, coefficients:].any()


def test_updates_finer_than_half_precision_are_right_on_average(backend):
    splats, camera = case("many_visible")
    splats, photo = changed(splats, sh=0.6), random_photo(camera)  # halves are 4.9e-4 apart there
    training = Training(backend, splats)
    training.step(camera, photo, replace(FROZEN, sh_rest=1e-4))
    training.optimizer.flush()
    gradient = loss_and_gradients(splats, camera, photo)[1]["sh"][:, 1:]
    expected = oracle_training.Adam(1e-4, (1, 2)).change(gradient)
    found = training.splats().sh[:, 1:] - np.float16(0.6)
    assert (found * expected).sum() / (expected**2).sum() == pytest.approx(1, abs=0.05)


def test_growth_statistics(backend):
    camera = case("degree_3")[1]
    splats = splats_in_view(camera, 200, logits=(-2, 1), span=(0.05, 0.95))
    splats.positions[::5] -= 100 * camera.world_to_camera[2, :3].astype(np.float32)
    seen = np.arange(200) % 5 > 0
    training, lengths, radii = Training(backend, splats), 0, 0
    for view in (camera.resized(100, 40), looking_away(camera), camera):
        training.step(view, random_photo(view), FROZEN)
        centres = loss_and_gradients(splats, view, random_photo(view))[1]["centres"]
        lengths += np.linalg.norm(centres * (view.width / 2, view.height / 2), axis=1)
        covariances = oracle.project(oracle.leaves(splats), view).covariances.detach().numpy()
        if len(covariances):
            radii = np.maximum(radii, 3 * np.sqrt(np.linalg.eigvalsh(covariances)[:, 1]))
    report = training.optimizer.flush()
    statistics = training.statistics()
    assert (report.steps, report.visible, report.redone) == (3, 160, 0)
    assert not statistics[:, ~seen].any()
    assert (statistics[VIEW_COUNT_WORD, seen] == 2).all()
    assert relative_error(statistics[GRADIENT_SUM_WORD], lengths) < 0.01
    assert relative_error(statistics[MAX_RADIUS_WORD, seen], radii) < 1e-4


def test_a_step_that_overflows_updates_nothing_and_is_redone(backend):
    splats, camera = case("degree_3")
    tight, roomy = Training(backend, splats, pair_capacity=16), Training(backend, splats)
    before = tight.memory()
    # The views that need no pairs come before and after the one that needs too many.
    for view in (looking_away(camera), camera, looking_away(camera), camera):
        for training in (tight, roomy):
            training.step(view, random_photo(view))
    assert tight.memory() == before
    report, expected = tight.optimizer.flush(), roomy.optimizer.flush()
    assert (report.redone, expected.redone) == (3, 0)
    assert astuple(report)[:-1] == pytest.approx(astuple(expected)[:-1], rel=1e-4)
    assert relative_error(tight.statistics(), roomy.statistics()) < 1e-3
    for name, change in roomy.changes().items():
        assert relative_error(tight.changes()[name], change) < 0.01, name


def test_a_step_without_splats_reports_the_background_s_loss(backend):
    splats, camera = case("degree_3")
    training, photo = Training(backend, selected(splats, slice(0))), random_photo(camera)
    training.step(camera, photo, background=BACKGROUND)
    expected = oracle_training.loss(oracle.tensor(np.broadcast_to(BACKGROUND, photo.shape)), photo)
    assert training.optimizer.flush().loss == pytest.approx(expected.item(), rel=1e-3)


def test_radii_and_screen_gradients_are_those_that_a_step_counts(element_backend):
    backend, (splats, camera) = element_backend, case("degree_0")
    photo = np.zeros((camera.height, camera.width, 3), np.uint8)
    training, radii = Training(backend, splats), backend.zeros(len(splats))
    screen_radii(backend, training.model, camera, radii)
    training.step(camera, photo)
    training.optimizer.flush()
    np.testing.assert_allclose(radii.read(), training.statistics()[MAX_RADIUS_WORD], rtol=1e-4)

    pipeline, blocks = (
        training.optimizer.pipeline,
        backend.zeros((block_count(len(splats)), GRADIENT_WORDS, 32)),
    )
    original = Training(backend, splats).model
    pipeline.set_model(original, camera.world_to_camera)
    pipeline.job.gradients = blocks.data_ptr()
    backend.run(
        pipeline.job, (Stage.PROJECT, Stage.BIN, Stage.BLEND, Stage.BLEND_BACKWARD, Stage.WRITE_GRADIENTS)
    )
    by_x, by_y = np.hstack(blocks.read())[CENTRE_GRADIENT_WORD:, : len(splats)]
    lengths = np.hypot(by_x * camera.width / 2, by_y * camera.height / 2)
    assert relative_error(lengths, training.statistics()[GRADIENT_SUM_WORD]) < 1e-4
