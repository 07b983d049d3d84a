import gc
from dataclasses import replace

import numpy as np
import pytest

from blender_gs.raster.backends import open_backend
from blender_gs.raster.layout import pack, unpack
from blender_gs.raster.renderer import Renderer
from blender_gs.viewing import thinning
from blender_gs.viewing.thinning import SHARES, ranked_blocks, thinned
from tests.synthetic import random_splats


def numbered(count):
    """Half of the splats are faint. Those on the left are a hundred times the size of the others."""
    splats = random_splats(count, 3, 0)
    splats.rotations[:, 0] = np.arange(count)
    splats.positions[:, 0] += np.where(np.arange(count) % 4 < 2, -100, 100)
    splats.log_scales[:] = np.where(splats.positions[:, :1] < 0, 0, -4.6)
    return replace(splats, opacity_logits=np.float32(np.where(np.arange(count) % 2, -2, 0.5)))


def test_each_share_is_whole_splats_from_everywhere_and_the_opaque_come_first():
    splats = numbered(10_301)
    packed = unpack(pack(splats), len(splats), 3)
    for share in SHARES:
        kept = unpack(ranked_blocks(pack(splats), len(splats)), int(share * 10_240), 3)
        numbers = kept.rotations[:, 0].astype(int)
        assert len(set(numbers)) == len(numbers)
        assert np.array_equal(pack(kept), pack(packed.take(numbers)))
        assert np.mean(kept.positions[:, 0] < 0) == pytest.approx(0.5, abs=0.02)
        assert np.sum(kept.opacity_logits > 0) > 0.95 * len(splats) / 2


def test_splats_that_are_not_finite_are_no_obstacle():
    splats = numbered(1024)
    splats.positions[:3, 1] = splats.log_scales[3:6, 0] = splats.opacity_logits[6:9] = np.nan, np.inf, -np.inf
    assert len(np.unique(ranked_blocks(pack(splats), 1024)[:, 6])) == 768


def test_a_stand_in_comes_after_a_few_frames_and_goes_with_its_model():
    renderer = Renderer(open_backend("cpu"))
    model = renderer.upload(numbered(25_600))
    for _ in range(thinning.PATIENCE):
        assert thinned(model, 1, renderer.backend) is model
        thinned(model, 1 / 2, renderer.backend)
    thinning._worker.submit(int).result()  # waits its turn
    assert [thinned(model, share, renderer.backend).count for share in SHARES] == [12_800, 16_000, 19_200]
    known = len(thinning._stand_ins)
    del model
    gc.collect()
    assert len(thinning._stand_ins) < known
