"""Long bins, which a GPU sorts in slices and rids of hidden splats. Imports no torch."""

from dataclasses import replace

import numpy as np
import pytest

from blender_gs.core.camera import Camera
from blender_gs.cpu.backend import CpuBackend
from blender_gs.cuda.backend import CudaBackend
from blender_gs.raster import pipeline
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster import device
from tests.raster.conftest import open_named
from tests.raster.scenes import changed, random_photo, splats_in_view

COUNT = 14_000
# The heap lies on the edge between two bins, so that the second's pairs start at no round number.
CAMERA = Camera(90, 24, 30.0, 30.0, 63.0, 12.0, np.eye(4))


@pytest.fixture(params=["shim", "cuda", "portable"])
def card(request, monkeypatch):
    monkeypatch.setattr(pipeline, "LONG_BIN", 4096)  # the least, which keeps the scenes small
    return open_named(request.param)


@pytest.fixture(scope="module")
def heap():
    return make_heap()


def make_heap():
    """Specks in a few pixels, some at equal depths, and a few wide and faint splats among them."""
    random = np.random.default_rng(0)
    splats = splats_in_view(CAMERA, COUNT, logits=(-3, 3), degree=0)
    depths = np.where(random.random(COUNT) < 0.1, 100, random.uniform(97, 103, COUNT))
    across = random.uniform(-8, 8, (COUNT, 2))
    is_wide = random.random((COUNT, 1)) < 0.001
    return changed(
        splats,
        positions=np.column_stack([across, depths]),
        log_scales=np.where(is_wide, 3.5, random.uniform(-2, 0.5, (COUNT, 3))),
        opacity_logits=np.where(is_wide[:, 0], -3, splats.opacity_logits),
    )


def frames(backend, heap, camera, options):
    renderer = Renderer(backend)
    frame = renderer.render_deep([Instance(renderer.upload(heap))], camera, **options)
    return frame, renderer.pipeline.job.has_long_bins


LIMIT = np.tile(np.array([50, 99, 120, np.inf, 0], np.float32), (CAMERA.height, CAMERA.width // 5))
LIMIT[::3] = 101


@pytest.mark.parametrize(
    ("camera", "options"),
    [
        (CAMERA, {}),
        (CAMERA, {"depth_limit": LIMIT, "for_blender": True}),
        (CAMERA, {"per_pixel_order": True}),
        (replace(CAMERA, fx=0.3, fy=0.3, orthographic=True), {"style": "ellipsoids"}),
    ],
    ids=["plain", "limit", "per-pixel order", "ellipsoids"],
)
def test_a_far_view_is_the_cpu_s(card, heap, camera, options):
    if "per_pixel_order" in options and "llvmpipe" in card.description:
        # That driver ends a thread's loops after 65,535 rounds in all. A wider heap takes fewer.
        heap = changed(heap, positions=heap.positions * (5, 4, 1))
    (found, has_long_bins), (expected, _) = (
        frames(each, heap, camera, options) for each in (card, CpuBackend())
    )
    assert has_long_bins
    assert expected.pixels[..., 3].max() > 0.98
    np.testing.assert_allclose(found.pixels, expected.pixels, atol=5e-3)
    np.testing.assert_allclose(1 / found.depth, 1 / expected.depth, rtol=2e-3)


def kept_in_longest_bin(card, bins):
    if isinstance(card, CudaBackend):
        starts = card._scratch["bin_starts"].fetch(0, 4 * bins).view(np.uint32)
        ends = card._scratch["counters"].fetch(4 * 32 * 32, 4 * 32 * bins).view(np.uint32)[::32]
        return (ends - starts).max()
    return card._scratch["bins"].fetch(16, 16 * bins).view(np.uint32)[1::4].max()


def test_hidden_splats_are_dropped_and_no_bit_changes(card, heap, monkeypatch):
    culled, kept = device.render(card, heap, CAMERA), kept_in_longest_bin(card, 2)
    monkeypatch.setattr(pipeline, "LONG_BIN", COUNT)
    assert np.array_equal(culled, device.render(card, heap, CAMERA))
    assert kept < kept_in_longest_bin(card, 2) / 2


def test_a_training_that_meets_a_long_bin_loses_no_step(card, heap):
    reports, changes = [], []
    for backend in (card, CpuBackend()):
        training = device.Training(backend, heap, pair_capacity=3 * COUNT)
        for _ in range(2):
            training.step(CAMERA, random_photo(CAMERA))
        reports.append(training.optimizer.flush())
        changes.append(training.changes()["opacity_logits"])
    assert [(report.steps, report.redone) for report in reports] == [(2, 2), (2, 0)]
    assert reports[0].loss == pytest.approx(reports[1].loss, rel=1e-4)
    assert np.mean(np.sign(changes[0]) != np.sign(changes[1])) < 0.002 < np.mean(changes[1] != 0)
