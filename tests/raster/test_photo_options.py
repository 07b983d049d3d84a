"""What a step can know of its photo: a mask, an exposure and a depth prior."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from blender_gs.kernels.constants import BLOCK_SPLATS, SH_DC_WORD, SPLAT_WORDS
from blender_gs.raster.optimizer import Rates
from tests.raster import oracle, oracle_training
from tests.raster.device import Training, read, render
from tests.raster.measures import relative_error
from tests.raster.scenes import FIELDS, random_photo, splats_in_view, tilted_camera

FROZEN = Rates(*[0.0] * 6)
CAMERA = tilted_camera(43, 27)
SPLATS = splats_in_view(CAMERA, 70, degree=1)
BACKGROUND = (0.3, 0.1, 0.6)
MASK = (np.indices((CAMERA.height, CAMERA.width)).sum(0) % 23 > 6).astype(np.uint8)


def clipped_photo():
    photo = random_photo(CAMERA)
    photo[5:20, 8:30, :2] = 255
    return photo


def first_moments(training):
    """Of the float32 words, a row for each splat."""
    words = read(training.moments, np.uint32, (-1, SPLAT_WORDS, BLOCK_SPLATS))
    return np.hstack((words << 16).view(np.float32)).T[: len(SPLATS), : SH_DC_WORD + 3]


def as_rows(gradients):
    return np.column_stack([*(gradients[name] for name in FIELDS[:-1]), gradients["sh"][:, 0]])


@pytest.mark.parametrize("correction", [None, (1.9, 1.4, 0.7, 0.03, 0.05, -0.02)])
def test_a_mask_and_a_correction_give_the_oracle_s_gradient(backend, correction):
    photo = clipped_photo()
    target = oracle.tensor(photo / 255)

    def loss(image):
        shown = image[..., :3]
        if correction:
            shown = shown * oracle.tensor(correction[:3]) + oracle.tensor(correction[3:])
            shown = torch.where((target == 1) & (shown > 1), target, shown)
        return oracle_training.loss(torch.where(torch.tensor(MASK > 0)[..., None], shown, target), photo)

    expected, gradients = oracle.gradients(SPLATS, CAMERA, loss, BACKGROUND)
    training = Training(backend, SPLATS)
    training.step(
        CAMERA, photo, FROZEN, background=BACKGROUND, mask=backend.upload(MASK), correction=correction
    )
    assert training.optimizer.flush().loss == pytest.approx(expected, rel=1e-3)
    assert relative_error(first_moments(training) / 0.1, as_rows(gradients)) < 0.01


def test_a_depth_prior_adds_the_oracle_s_gradient_to_the_moments(backend):
    photo, weight = random_photo(CAMERA), 30.0
    prior = np.where(MASK, np.random.default_rng(0).uniform(0.1, 0.4, MASK.shape), np.nan).astype(np.float32)
    prior[:3] = 0
    parameters = oracle.leaves(SPLATS)
    seen = oracle.project(parameters, CAMERA)
    drawn = oracle.blend([replace(seen, colors=(1 / seen.depths)[:, None].expand(-1, 3))], CAMERA)[..., 0]
    known = torch.tensor(prior > 0)
    (weight * (drawn[known] - oracle.tensor(prior)[known]).abs().sum() / prior.size).backward()
    expected = as_rows(
        {name: np.zeros(leaf.shape) if leaf.grad is None else leaf.grad for name, leaf in parameters.items()}
    )

    def moments(**options):
        training = Training(backend, SPLATS)
        training.step(CAMERA, photo, FROZEN, background=BACKGROUND, detailed=True, **options)
        assert training.optimizer.flush().steps == 1
        return first_moments(training)

    added = moments(inverse_depth=backend.upload(prior), depth_weight=weight) - moments()
    assert relative_error(added * 0.9 / 0.1, expected) < 0.02


def test_a_depth_prior_moves_the_surface_toward_it(cpu_backend):
    photo = (255 * render(cpu_backend, SPLATS, CAMERA)[..., :3].clip(0, 1)).astype(np.uint8)
    training, prior = Training(cpu_backend, SPLATS), cpu_backend.upload(np.full(MASK.shape, 0.5, np.float32))
    for _ in range(40):
        training.step(CAMERA, photo, Rates(0.03, 0, 0, 0, 0, 0), inverse_depth=prior, depth_weight=10.0)
    training.optimizer.flush()
    assert np.median(training.changes()["positions"] @ CAMERA.world_to_camera[2, :3]) < -0.3
