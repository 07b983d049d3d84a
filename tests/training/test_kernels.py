"""The trainer's kernels against numpy and Pillow, and a GPU's source against the CPU's."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from blender_gs.kernels.elements.photos import MapLevels
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.photos.photo import resample, resample_depth, resample_mean
from blender_gs.training.settings.box import Box
from blender_gs.training.sorting import highest, sorted_order, total

from .devices import CPU
from .room import arc_of_cameras, room_capture
from .test_cutouts import cut
from .test_depth_prior import write_depths
from .test_exposure import expose, random_stops
from .test_preparation import STANDARD, prepared, start_of

sides = st.integers(1, 70)


@pytest.mark.parametrize("count", [1, 257, 258, 9001])
def test_sorting_is_stable_and_takes_the_last_key_first(device, count):
    keys = np.random.default_rng(count).integers(2**32, size=(2, count), dtype=np.uint32)
    keys &= np.array([[0x01020408], [0x80402010]], np.uint32)  # many are equal, and every byte counts
    np.testing.assert_array_equal(sorted_order(device, *map(device.array, keys)).read(), np.lexsort(keys))


@pytest.mark.parametrize("count", [1, 2000, 4567])
def test_floats_of_either_sign_are_ranked_and_summed(device, count):
    values = np.random.default_rng(count).normal(size=count).astype(np.float32) ** 3
    order = highest(device, device.array(values), count // 2 + 1).read()
    np.testing.assert_array_equal(order, np.argsort(-values, kind="stable")[: count // 2 + 1])
    assert total(device, device.array(values)) == (
        pytest.approx(values.sum(dtype=float), rel=1e-4),
        (values > 0).sum(),
    )


@given(sides, sides, sides, sides)
@settings(max_examples=15)
def test_resampling_is_pillows(device, height, width, rows, columns):
    planes = np.random.default_rng(0).integers(256, size=(3, height, width), dtype=np.uint8)
    images, size = [Image.fromarray(plane.astype(np.float32)) for plane in planes], (rows, columns)
    expected = np.array([image.resize(size[::-1], Image.Resampling.BILINEAR) for image in images])
    np.testing.assert_allclose(resample(device, device.array(planes), size).read(), expected, atol=0.51)
    np.testing.assert_allclose(
        resample_mean(device, device.array(planes), size).read(), expected.mean(axis=0), atol=0.01
    )
    enlarged = resample_depth(device, device.array(planes[0], np.float32), (3 * height, 2 * width))
    np.testing.assert_array_equal(enlarged.read(), planes[0].repeat(3, axis=0).repeat(2, axis=1))


def test_levels_are_looked_up_in_their_channel_s_table(device):
    random = np.random.default_rng(0)
    levels, table = random.integers(256, size=(3, 5, 37)), random.integers(-9, 270, size=(3, 256))
    mapped = device.zeros(levels.shape, np.uint8)
    device.launch(
        MapLevels(device.array(levels, np.uint8), device.array(table, np.float32), mapped), levels.shape
    )
    np.testing.assert_array_equal(mapped.read(), table[np.arange(3)[:, None, None], levels].clip(0, 255))


@pytest.mark.parametrize("kind", ["mask", "alpha"])
def test_every_device_prepares_and_trains_as_the_cpu_does(device, tmp_path, kind):
    if device is CPU:
        pytest.skip("the other tests compare the CPU with the truth")
    capture = room_capture(
        tmp_path, [camera.resized(72, 54) for camera in arc_of_cameras()[3:9]], vignette=0.6
    )
    expose(capture.views, random_stops(6))
    depths = write_depths(capture, tmp_path / "depths")
    capture = cut(capture, kind, "intruders")
    recipe = replace(
        STANDARD.lasting(4), least_budget=300, grow_from=0, mask_meaning="auto" if kind == "mask" else "empty"
    )
    box = Box.from_numbers([-1, -1, -1, 1, 1, 1])
    own, usual = (
        prepared(capture, recipe=recipe, backend=each, depths=depths, box=box) for each in (device, CPU)
    )
    np.testing.assert_allclose(
        own.calibration.exposures.factors, usual.calibration.exposures.factors, atol=0.02
    )
    ours, theirs = (np.array([map.matched.read() for map in each.surfaces.maps]) for each in (own, usual))
    # Rounding may decide a tie between two planes, and that one cell then bends the refinement around it.
    assert np.isclose(ours, theirs, rtol=1e-3).mean() > 0.97
    assert np.isclose(ours, theirs, rtol=1e-2).mean(axis=(1, 2)).min() > 0.97
    ours, theirs = (np.array([part.read() for part in each.surfaces.support]) for each in (own, usual))
    assert theirs.any()
    assert (ours == theirs).mean() > 0.95
    start = start_of(usual, recipe)
    assert np.median(start_of(own, recipe).log_scales) == pytest.approx(np.median(start.log_scales), abs=0.1)
    trainers = [
        Trainer(capture, device=each.photos.backend, prepared=each, start=start, keep_edits=True)
        for each in (own, usual)
    ]
    for trainer in trainers:
        trainer.run()
    assert trainers[0].splat_count == trainers[1].splat_count > len(start)
    assert trainers[0].loss_sum == pytest.approx(trainers[1].loss_sum, rel=0.02)
