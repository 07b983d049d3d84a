"""Lenses, shutters and the mean of their samples."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_gs.film.exposure import Sample, draw, expose
from blender_gs.film.lens import Lens
from blender_gs.film.quality import Quality, supersampling_for
from blender_gs.film.shutter import shutter_times
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Renderer
from tests.synthetic import random_splats, ring_of_cameras

CAMERAS = list(ring_of_cameras(4).values())


@pytest.fixture(scope="module")
def renderer():
    return Renderer(open_backend("cpu"))


@pytest.fixture(scope="module")
def instances(renderer):
    splats = random_splats(40, degree=0)
    return [Instance(renderer.upload(replace(splats, log_scales=0.3 * splats.log_scales - 1.5)))]


@given(count=st.integers(8, 200), blades=st.sampled_from([0, 3, 6]), focus=st.floats(0.5, 50))
def test_pinholes_fill_the_aperture_and_agree_on_the_plane_of_focus(count, blades, focus):
    camera, lens = replace(CAMERAS[0], world_to_camera=np.eye(4)), Lens(0.2, focus, blades)
    pinholes = [lens.pinhole(camera, index, count) for index in range(count)]
    for pinhole in pinholes:
        np.testing.assert_allclose(pinhole.world_to_camera @ (1, -2, focus, 1), (1, -2, focus, 1))
    eyes = np.array([pinhole.position for pinhole in pinholes])
    np.testing.assert_allclose(eyes.mean(axis=0), 0, atol=1e-12)
    # The polar moment of a disc, or of a regular polygon.
    moment = 0.2**2 * (2 + np.cos(2 * np.pi / blades if blades else 0)) / 6
    variance = np.square(eyes).sum(axis=1).mean() + 2 * pinholes[0].aperture_sigma ** 2
    assert variance == pytest.approx(moment, rel=0.3 if blades else 0.01)
    assert np.abs(np.corrcoef(np.arange(count), eyes[:, :2].T)[0, 1:]).max() < (0.25 if count > 20 else 0.7)


def test_shutter_times_follow_the_curve():
    np.testing.assert_allclose(shutter_times([1, 1], 4), [1 / 8, 3 / 8, 5 / 8, 7 / 8])
    np.testing.assert_allclose(shutter_times([0, 0], 2), [1 / 4, 3 / 4])
    ramp = (np.arange(200) + 0.5) / 200
    np.testing.assert_allclose(shutter_times(ramp, 4), np.sqrt([1 / 8, 3 / 8, 5 / 8, 7 / 8]), atol=1e-3)


def test_an_exposure_ends_as_soon_as_it_is_told_to(renderer, instances):
    samples = iter([Sample(instances, camera) for camera in CAMERAS])
    assert expose(renderer, samples, Quality(), None, lambda done: done < 1) is None
    assert len(list(samples)) == 2


@pytest.mark.parametrize("supersampling", [1, 2])
def test_a_depth_limit_has_its_bottom_row_first(renderer, instances, supersampling):
    sample, quality = Sample(instances, CAMERAS[0]), Quality(supersampling)
    whole = draw(renderer, sample, quality, None).pixels.copy()
    limit = np.full((48, 64), np.inf, np.float32)
    limit[:10] = 0.01
    cut = draw(renderer, replace(sample, depth_limit=limit), quality, None).pixels
    assert whole[:10].max() > 0.2
    assert cut[:8].max() < 0.01
    np.testing.assert_allclose(cut[12:], whole[12:], atol=2e-3)


def test_supersampling_keeps_a_background_brighter_than_white(renderer):
    pixels = draw(renderer, Sample([], CAMERAS[0]), Quality(supersampling=2), (5, 5, 5)).pixels
    np.testing.assert_allclose(pixels[..., :3], (5.055 / 1.055) ** 2.4, rtol=1e-4)


def test_an_absurd_photo_size_asks_for_no_absurd_frame():
    assert supersampling_for(CAMERAS[0], 10**6) * CAMERAS[0].width == 4096
