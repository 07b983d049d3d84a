"""Parameter gradients against autograd on the float64 oracle, and against gsplat's golden data."""

from functools import cache

import numpy as np
import pytest

from blender_gs.raster.gradients import splat_gradients
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster import device, golden, oracle
from tests.raster.cases import BACKGROUND, CASES, case
from tests.raster.measures import relative_error
from tests.raster.scenes import FIELDS, affine, changed, selected, splats_in_view

# Colours are blended in half precision, whose rounding is 2e-4 of a value.
TOLERANCE = 3e-3


def frame_gradient(camera):
    return np.random.default_rng(1).normal(0.3, 1, (camera.height, camera.width, 4))


def autograd(splats, camera, dL_dframe, *arguments, **options):
    weights = oracle.tensor(dL_dframe)
    return oracle.gradients(splats, camera, lambda rgba: (rgba * weights).sum(), *arguments, **options)[1]


def assert_same_gradients(found, expected):
    # Among many thousand splats, a few have a pixel within rounding of the 1/255 limit.
    misses = np.abs(found.opacity_logits - expected["opacity_logits"])
    kept = np.argsort(misses)[: len(found) - len(found) // 3000]
    errors = {name: relative_error(getattr(found, name)[kept], expected[name][kept]) for name in FIELDS}
    assert all(error < TOLERANCE for error in errors.values()), str(errors)


@cache
def expected_gradients(name):
    splats, camera = case(name)
    return autograd(splats, camera, frame_gradient(camera), BACKGROUND)


@pytest.mark.parametrize("name", CASES)
def test_gradients_match_autograd(backend, name):
    splats, camera = case(name)
    found = device.gradients(backend, splats, camera, frame_gradient(camera), BACKGROUND)
    assert_same_gradients(found, expected_gradients(name))


@pytest.mark.parametrize("name", golden.CASES)
def test_gradients_match_gsplat(backend, name):
    splats, camera, _, dL_dframe, expected = golden.load_case(name)
    # The golden data leaves out what a position changes through the direction that it is seen from.
    whole, part = (autograd(splats, camera, dL_dframe, moving_view=moving) for moving in (True, False))
    expected["positions"] = expected["positions"] + whole["positions"] - part["positions"]
    assert_same_gradients(device.gradients(backend, splats, camera, dL_dframe), expected)


@pytest.mark.parametrize(
    ("name", "stretch", "shear"), [("degree_3", (0.8, -0.8, 0.8), 0), ("degree_0", (0.6, -1.3, 0.9), 0.4)]
)
def test_gradients_of_a_transformed_instance(backend, name, stretch, shear):
    splats, camera = case(name)
    transform = affine((0.1, 0.3, -0.3), (0.2, 0.1, -0.3), stretch, shear)
    instance, dL_dframe = Instance(Renderer(backend).upload(splats), transform), frame_gradient(camera)
    found = splat_gradients(backend, instance, camera, dL_dframe)
    assert_same_gradients(found, autograd(splats, camera, dL_dframe, object_to_world=transform))


def test_the_last_splats_of_a_crowded_tile_get_their_gradient(backend):
    splats, camera = case("crowded_tile")
    last = np.argsort(splats.positions @ camera.world_to_camera[2, :3])[-200:]
    found = device.gradients(backend, splats, camera, frame_gradient(camera), BACKGROUND)
    assert relative_error(found.sh[last], expected_gradients("crowded_tile")["sh"][last]) < 0.02


def test_splats_that_are_not_drawn_get_no_gradient(backend):
    splats, camera = case("degree_3")
    behind = splats_in_view(camera, 70, depths=(-5, 0.1))
    for unseen in (selected(splats, slice(0)), behind, changed(splats, opacity_logits=-5.6)):
        device.gradients(backend, splats, camera, frame_gradient(camera))  # leaves its traces in every buffer
        found = device.gradients(backend, unseen, camera, frame_gradient(camera))
        assert len(found) == len(unseen)
        assert not any(getattr(found, name).any() for name in FIELDS)
