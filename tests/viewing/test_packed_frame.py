"""Every back end packs a frame alike. tests/blender/test_viewport.py unpacks it with the shader."""

import numpy as np

from blender_gs.film.light import Vignette
from blender_gs.raster.pipeline import Pipeline
from blender_gs.raster.renderer import DeviceFrame
from blender_gs.viewing.packed_frame import packed
from tests.raster.conftest import element_backend  # noqa: F401


def test_six_bytes_a_pixel_of_normal_floats_hold_the_frame(element_backend):  # noqa: F811
    random = np.random.default_rng(0)
    levels = random.integers((512, 512, 512, 256), size=(9, 38, 4))
    levels[0, :2] = [(0, 0, 0, 0), (511, 511, 511, 255)]
    depth = np.where(random.random((9, 38)) < 0.3, np.inf, random.uniform(1, 9, (9, 38))).astype(np.float32)
    depth[0, :2] = 5  # the origin, which would make a zero
    frame = DeviceFrame(element_backend.array(levels / 255, np.float32), element_backend.array(depth))
    colours, pairs, origin = packed(Pipeline(element_backend), frame, Vignette(0, -1, 1, -1, 1), 5.0)

    assert colours.nbytes + pairs.nbytes == 6 * depth.size
    for floats in (colours, pairs):
        assert (np.isfinite(floats) & (abs(floats) > np.finfo(np.float32).tiny)).all()
    words, low_bits = colours[::-1].view(np.uint32) - 2**29, pairs[::-1].view(np.uint32)
    coverage = 32 * (words >> 27) + np.dstack([low_bits % 32, low_bits // 32 % 32]).reshape(depth.shape)
    assert np.array_equal(np.dstack([words % 512, (words >> 9) % 512, (words >> 18) % 512, coverage]), levels)
    nearer = depth.reshape(9, 19, 2).min(axis=2).clip(max=1e30)
    np.testing.assert_allclose(pairs[::-1], nearer - origin, rtol=2**-13, atol=1e-20)
