"""What a step can do beyond the paper's: an L2 term, other betas and the detailed statistics."""

import numpy as np
import pytest
import torch

from blender_gs.kernels.constants import (
    ABSOLUTE_GRADIENT_SUM_WORD,
    SENSITIVITY_SUM_WORD,
    SH_REST_WORD,
    SPLAT_WORDS,
)
from blender_gs.kernels.elements.seams import NarrowAtWalls
from blender_gs.raster.layout import pack, unpack
from blender_gs.raster.optimizer import Rates
from blender_gs.raster.renderer import Renderer
from blender_gs.training.blocks.partition import Cell
from tests.raster import oracle, oracle_training
from tests.raster.cases import case
from tests.raster.device import Training, read
from tests.raster.measures import relative_error
from tests.raster.scenes import random_photo
from tests.synthetic import random_splats

FROZEN = Rates(*[0.0] * 6)
L2_WEIGHT = 5.0


def loss_with_l2(image, photo):
    squares = (image[..., :3] - oracle.tensor(photo / 255)) ** 2
    return oracle_training.loss(image, photo) + L2_WEIGHT * squares.mean()


def small_scene():
    splats, camera = case("degree_1")
    camera = camera.resized(13, 9)
    return splats, camera, random_photo(camera)


def test_detailed_statistics_sum_each_pixel_s_own_gradient(backend):
    splats, camera, photo = small_scene()
    seen = oracle.project(oracle.leaves(splats), camera)
    image = oracle.blend([seen], camera)
    loss = loss_with_l2(image, photo)
    shares = (torch.autograd.grad(loss, image, retain_graph=True)[0] * image).sum(-1)
    pulls, squares = np.zeros((len(splats), 2)), np.zeros(len(splats))
    for share in shares.ravel():
        by_centre, by_opacity = torch.autograd.grad(share, [seen.centres, seen.opacities], retain_graph=True)
        pulls[seen.indices] += by_centre.abs().numpy()
        squares[seen.indices] += (by_opacity * seen.opacities.detach() * photo.size).square().numpy()

    training = Training(backend, splats)
    for detailed in (True, False, True):
        training.step(camera, photo, FROZEN, l2_weight=L2_WEIGHT, detailed=detailed)
    assert training.optimizer.flush().loss == pytest.approx(loss.item(), rel=1e-3)
    statistics = training.statistics()
    lengths = np.linalg.norm(pulls * (camera.width / 2, camera.height / 2), axis=1)
    assert relative_error(statistics[ABSOLUTE_GRADIENT_SUM_WORD], 2 * lengths) < 0.01
    assert relative_error(statistics[SENSITIVITY_SUM_WORD], 2 * squares) < 0.01


def test_other_betas_follow_adam(backend):
    splats, camera, _ = small_scene()
    rate, betas = 1e-4, (0.6, 0.8)
    training, adam, expected = Training(backend, splats), oracle_training.Adam(rate, (), betas, 1e-6), 0
    for seed in range(4):
        photo = random_photo(camera, seed)
        options = {"beta1": betas[0], "beta2": betas[1], "epsilon": 1e-6, "detailed": True}
        training.step(camera, photo, Rates(0, 0, 0, 0, rate, 0), l2_weight=L2_WEIGHT, **options)
        gradients = oracle.gradients(splats, camera, lambda image, photo=photo: loss_with_l2(image, photo))[1]
        expected += adam.change(gradients["sh"][:, 0])
    training.optimizer.flush()
    assert relative_error(training.changes()["sh"][:, 0], expected) < 0.02


def test_size_power_scales_each_splat_s_move(backend):
    splats, camera, photo = small_scene()

    def moves(size_power):
        training = Training(backend, splats)
        training.step(camera, photo, Rates(0.01, 0, 0, 0, 0, 0), size_power=size_power)
        training.optimizer.flush()
        return training.changes()["positions"]

    sizes = np.exp(np.sort(splats.log_scales)[:, 1:].mean(axis=1, keepdims=True))
    assert relative_error(moves(0.5), moves(0.0) * np.sqrt(sizes)) < 1e-3


@pytest.mark.parametrize("depth_weight", [0.0, 0.5])
def test_surroundings_count_in_the_picture_but_are_not_trained(element_backend, depth_weight):
    splats, camera = case("degree_1")
    camera, count = camera.resized(40, 27), len(splats) // 2
    depth = element_backend.upload(np.full((camera.height, camera.width), 0.3, np.float32))
    options = {"inverse_depth": depth, "depth_weight": depth_weight, "detailed": True}
    surroundings = Renderer(element_backend).upload(splats.take(slice(count, None)))
    before = surroundings.parameters.read(surroundings.parameters.nbytes).tobytes()
    whole, part = Training(element_backend, splats), Training(element_backend, splats.take(slice(count)))
    for _ in range(2):  # The second step would show any sums that the first has left behind.
        whole.step(camera, random_photo(camera), FROZEN, **options)
        part.step(camera, random_photo(camera), FROZEN, surroundings=surroundings, **options)

    assert part.optimizer.flush().loss == pytest.approx(whole.optimizer.flush().loss, rel=1e-5)
    assert relative_error(part.statistics(), whole.statistics()[:, :count]) < 1e-3
    moments = [np.hstack(read(each.moments, np.int32, (-1, SPLAT_WORDS, 32))) for each in (part, whole)]
    means = [(each[:SH_REST_WORD, :count] << 16).view(np.float32) for each in moments]
    assert relative_error(*means) < 0.01
    part.step(camera, random_photo(camera), surroundings=surroundings)
    part.optimizer.flush()
    assert part.changes()["positions"].any()
    assert surroundings.parameters.read(surroundings.parameters.nbytes).tobytes() == before


def test_no_splat_reaches_far_across_a_wall(element_backend):
    random = np.random.default_rng(0)
    splats = random_splats(70)
    splats.positions[:] = random.uniform(-8, 8, (70, 3))
    splats.log_scales[:] = random.uniform(-3, 2, (70, 3))
    cell = Cell(np.eye(3), np.array([1, -np.inf, -np.inf]), np.full(3, np.inf))
    blocks, walls = element_backend.array(pack(splats)), element_backend.array(cell.walls(), np.float32)
    element_backend.launch(NarrowAtWalls(blocks, walls, 2, 0.5, (0, 0, 0), 3, 0.1), (len(blocks), 32))

    margins = np.maximum(0.5, 0.1 * (np.linalg.norm(splats.positions, axis=1) - 3))
    limits = np.log((abs(splats.positions[:, 0] - 1) + margins) / 2)[:, None]
    assert (splats.log_scales > limits).any()
    narrowed = unpack(blocks.read(), 70, 3).log_scales
    np.testing.assert_allclose(narrowed, np.minimum(splats.log_scales, limits), atol=1e-4)


def test_a_loss_on_coverage_joins_the_photo_s(element_backend):
    splats, camera, photo = small_scene()
    weights = np.random.default_rng(0).normal(0, 0.01, (camera.height, camera.width)).astype(np.float32)

    def loss(image):
        return oracle_training.loss(image, photo) + (oracle.tensor(weights) * image[..., 3]).sum()

    training = Training(element_backend, splats)
    # With so large an epsilon, Adam's first step is the gradient times the rate.
    options = {"epsilon": 1.0, "coverage_gradient": element_backend.array(weights)}
    training.step(camera, photo, Rates(0, 0, 0, 1, 0, 0), **options)
    training.optimizer.flush()
    expected = oracle.gradients(splats, camera, loss)[1]["opacity_logits"]
    assert relative_error(training.changes()["opacity_logits"], -expected / (1 + np.abs(expected))) < 0.02
