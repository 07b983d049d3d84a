"""Every kernel, run after run. Imports no torch, so that it starts quickly under compute-sanitizer."""

import numpy as np
import pytest

from blender_gs.raster.contribution import blend_weights, contributions
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster import device
from tests.raster.cases import case
from tests.raster.scenes import FIELDS, affine, changed, random_photo, selected


def test_training_approaches_a_photo_of_the_true_splats(backend):
    truth, camera = case("129x65")
    photo = (255 * device.render(backend, truth, camera)[..., :3].clip(0, 1)).round().astype(np.uint8)
    training = device.Training(backend, changed(truth, sh=0.8 * truth.sh), pair_capacity=64)
    losses = []
    for _ in range(2):
        for _ in range(3):
            training.step(camera, photo)
        losses.append(training.optimizer.flush().loss)
    assert losses[1] < 0.8 * losses[0]


def test_a_model_in_two_instances_draws_as_one(backend):
    whole, camera = case("many_visible")
    renderer = Renderer(backend)
    halves = [Instance(renderer.upload(selected(whole, rows)), affine()) for rows in np.s_[:5001, 5001:]]
    image = renderer.render(halves, camera)
    assert renderer.status.visible > 10_000
    assert np.array_equal(image, device.render(backend, whole, camera))
    assert device.gradients(backend, whole, camera, image).sh.any()


def test_deep_frames_and_every_option_of_a_step_run(backend):
    splats, camera = case("129x65")
    renderer, shape = Renderer(backend), (camera.height, camera.width)
    scene = [Instance(renderer.upload(splats))]
    whole = renderer.render_deep(scene, camera, per_pixel_order=True)
    front = renderer.render_deep(scene, camera, depth_limit=whole.depth)
    assert 0 < front.pixels[..., 3].sum() < whole.pixels[..., 3].sum()

    training = device.Training(backend, splats)
    mask, prior = backend.upload(np.ones(shape, np.uint8)), backend.upload(1 / whole.depth)
    options = {"mask": mask, "inverse_depth": prior, "depth_weight": 1.0}
    training.step(camera, random_photo(camera), correction=(1, 1, 1, 0, 0, 0), **options)
    assert training.optimizer.flush().steps == 1
    assert training.changes()["positions"].any()


def test_the_splats_shares_add_up_to_the_coverage(backend):
    splats, camera = case("129x65")
    renderer = Renderer(backend)
    model = renderer.upload(changed(splats, sh=0))
    coverage = renderer.render([Instance(model)], camera)[..., 3]
    weights = blend_weights(backend, model, camera, np.ones_like(coverage))
    assert weights.sum() == pytest.approx(coverage.sum(), rel=1e-3)
    assert contributions(backend, model, [camera])[0] == pytest.approx(weights, rel=1e-3, abs=1e-3)


def test_the_cpu_gives_the_same_bits_twice(cpu_backend):
    splats, camera = case("many_visible")

    def results():
        image = device.render(cpu_backend, splats, camera)
        gradients = device.gradients(cpu_backend, splats, camera, image)
        training = device.Training(cpu_backend, splats)
        for seed in range(3):
            training.step(camera, random_photo(camera, seed))
        arrays = [image, *(getattr(gradients, name) for name in FIELDS)]
        return training.optimizer.flush(), training.memory(), [array.tobytes() for array in arrays]

    assert results() == results()
