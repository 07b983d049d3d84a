"""What only the portable back end must mind: a lesser card's limits, long submissions and other drivers."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from blender_gs.core.errors import OutOfMemory
from blender_gs.core.progress import SILENT
from blender_gs.cpu.backend import CpuBackend
from blender_gs.gpu import backend as gpu_backend
from blender_gs.gpu import queue
from blender_gs.gpu.adapters import adapters
from blender_gs.raster.optimizer import Optimizer, Step
from blender_gs.training.loop.average import Average
from blender_gs.training.loop.growth import GrowthStart, ThresholdGrowth
from blender_gs.training.loop.splat_state import SplatState
from blender_gs.training.settings.recipe import Recipe
from blender_gs.training.settings.schedule import schedule_of
from kernel_build import gpu, headers, slang
from kernel_build.paths import ROOT
from tests.raster import device
from tests.raster.cases import case
from tests.raster.conftest import open_named
from tests.raster.measures import relative_error
from tests.raster.scenes import FIELDS, changed, random_photo, splats_in_view, straight_camera

CAMERA = straight_camera(64, 40)


@pytest.fixture(scope="module")
def lesser_card():
    """WebGPU's default sizes over 512, so that 4,000 splats are to it as two million."""
    open_named("portable")
    return min(adapters(), key=lambda adapter: adapter.is_software).open(largest_binding=2**18)


def test_more_splats_than_one_buffer_holds_are_drawn_and_differentiated(lesser_card):
    splats = splats_in_view(CAMERA, 4000, pixels=(0.5, 1.5), logits=(-4, -1))
    images = [device.render(backend, splats, CAMERA) for backend in (lesser_card, CpuBackend())]
    assert relative_error(*images) < 1e-3
    found, expected = (
        device.gradients(each, splats, CAMERA, images[1]) for each in (lesser_card, CpuBackend())
    )
    assert relative_error(found.sh, expected.sh) < 1e-3
    with pytest.raises(OutOfMemory, match="in one piece"):
        device.render(lesser_card, splats_in_view(CAMERA, 9000), CAMERA)


def test_they_are_trained_grown_mended_and_averaged(lesser_card):
    splats = splats_in_view(CAMERA, 4000, pixels=(0.5, 1.5), logits=(-4, -1))
    splats = changed(splats, sh=np.where(np.arange(4000)[:, None, None] == 3333, np.nan, splats.sh))
    recipe = Recipe(max_splats=9000, grow_threshold=1e30, split_size=0, prune_opacity=0.03)

    def trained(backend):
        state = SplatState.in_morton_order(backend, splats, 5.0)
        assert state.mend()
        growth = ThresholdGrowth(recipe, 9000, 5.0, None, 1, 0, SILENT)
        growth.grow(state, schedule_of(recipe).plan(1), 1, GrowthStart(0, state.count))
        assert 3000 < state.count < 3800
        stays, parents = np.ones(state.count, np.float32), np.arange(0, state.count, 3, dtype=np.uint32)
        state.rearrange(backend.array(stays), state.count, backend.array(parents), 5.0)
        state.reset_opacity(0.2)
        average, optimizer = Average(state), Optimizer(backend)
        photo = device.planes(backend, random_photo(CAMERA))
        step = Step(
            1, state.model(3), state.moments, state.statistics, CAMERA, photo, device.RATES, epsilon=1e-6
        )
        for number in (1, 2):
            optimizer.step(replace(step, number=number))
            optimizer.flush()
            average.sample()
        average.apply()
        return state.host_model(3).splats()

    found, expected = trained(lesser_card), trained(open_named("portable"))
    for name in FIELDS:
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-3)


def test_work_is_cut_into_short_submissions_with_the_same_result(monkeypatch):
    card, (splats, camera) = open_named("portable"), case("many_visible")
    expected = device.render(card, splats, camera)
    limit, submitted, submit = 2e-4, [], queue.Queue.submit
    for module in (queue, gpu_backend):
        monkeypatch.setattr(module, "SUBMISSION_SECONDS", limit)
    monkeypatch.setattr(queue.Queue, "submit", lambda self: submitted.append(self._seconds) or submit(self))
    assert np.array_equal(device.render(card, splats, camera), expected)
    assert sum(submitted) > 10 * limit >= 10 * max(submitted)


def test_pictures_gradients_and_training_at_another_subgroup_width():
    """A subgroup of Mesa's software driver is one vector. The other tests have the processor's own."""
    if "llvmpipe" not in (usual := open_named("portable").description):
        pytest.skip("a real card has its own width")
    bits = 256 if "128 bits" in usual else 128
    script = (
        "import sys, pytest; from tests.raster.conftest import open_named; "
        f"assert '{bits} bits' in open_named('portable').description; sys.exit(pytest.main())"
    )
    files = [f"tests/raster/test_{name}.py" for name in ("images", "gradients", "whole_runs", "far_views")]
    command = [sys.executable, "-c", script, *files, "-q", "-k", "portable", "-p", "no:cacheprovider"]
    variables = os.environ | {"LP_NATIVE_VECTOR_WIDTH": str(bits)}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


@pytest.mark.parametrize(("language", "mark"), [("metal", "[[kernel]]"), ("hlsl", "[numthreads(")])
def test_every_kernel_translates(language, mark):
    if not find_spec("slangpy"):
        pytest.skip("Slang is not installed")
    headers.write_headers()
    for rule in gpu.rules():
        shaders = slang.translate(rule.inputs[0], language)
        assert shaders.keys() == json.loads(rule.output.read_bytes()).keys()
        assert all(mark in source and "2x16float" not in source for source in shaders.values())
