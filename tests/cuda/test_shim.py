"""What the shim can show beyond the rasterizer's own tests: memory errors, and other launch shapes."""

import os
import subprocess
import sys

import pytest

from kernel_build.paths import ROOT
from tests.raster import test_gradients, test_step_options
from tests.shim.driver import build_library, shim_backend

SANITIZED = """
from blender_gs.cuda import backend as cuda_backend
from tests.raster import test_far_views as far
from tests.raster.test_whole_runs import *
from tests.shim.driver import shim_backend

true_bytes = cuda_backend.scratch_bytes
cuda_backend.scratch_bytes = lambda *sizes: true_bytes(*sizes) | {planted_fault}
test_training_approaches_a_photo_of_the_true_splats(shim_backend(sanitize=True))
test_a_model_in_two_instances_draws_as_one(shim_backend(sanitize=True))
test_deep_frames_and_every_option_of_a_step_run(shim_backend(sanitize=True))
test_the_splats_shares_add_up_to_the_coverage(shim_backend(sanitize=True))
far.pipeline.LONG_BIN = 4096
limited = {{"depth_limit": far.LIMIT}}
far.test_a_far_view_is_the_cpu_s(shim_backend(sanitize=True), far.make_heap(), far.CAMERA, limited)
"""


@pytest.mark.parametrize("planted_fault", [{}, {"tail_sums": 8}])
def test_the_address_sanitizer_finds_only_a_planted_fault(planted_fault):
    build_library(sanitize=True)
    runtime = subprocess.check_output(["g++", "-print-file-name=libasan.so"], text=True).strip()
    result = subprocess.run(
        [sys.executable, "-c", SANITIZED.format(planted_fault=planted_fault)],
        cwd=ROOT,
        env=os.environ | {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
        check=False,
    )
    found = "heap-buffer-overflow" in result.stderr
    assert (found, result.returncode != 0) == (bool(planted_fault),) * 2, result.stderr


SMALL_BUFFERS = {"TASK_PAIRS": 32, "SORT_SHARED_PAIRS": 64, "LIST_LOADS": 1, "EARLY_CULL": 0}


@pytest.mark.parametrize("defines", [{"ROOMY": 1}, SMALL_BUFFERS], ids=["data centre", "small buffers"])
def test_other_tunings_give_the_right_gradients(defines):
    backend = shim_backend(defines)
    test_gradients.test_gradients_match_autograd(backend, "129x65")
    test_step_options.test_detailed_statistics_sum_each_pixel_s_own_gradient(backend)
