import re

import pytest

from benchmarks.launched import rasterizer_kernels
from blender_gs.cuda.driver import image_path
from kernel_build import cuda
from kernel_build.build import build
from kernel_build.elements import families

SMALLEST_SHARED_MEMORY = 48 * 1024  # what a thread block may have on every card


@pytest.fixture(scope="module")
def images():
    return {path.stem: path for path in build(backends=["cuda"]) if path.parent.name == "lib"}


@pytest.mark.parametrize("target", [target for target in cuda.TARGETS if target.startswith("sm_")])
def test_every_kernel_compiles_without_spills(images, target):
    report = images[target].with_suffix(".log").read_text()
    assert set(re.findall(r"entry function '(\w+)'", report)) == rasterizer_kernels()
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}
    assert max(map(int, re.findall(r"(\d+) bytes smem", report))) <= SMALLEST_SHARED_MEMORY
    assert "warning" not in report


@pytest.mark.parametrize("family", list(families()), ids=lambda family: family.name)
def test_element_kernels_compile_without_spills(images, family):
    for target in (target for target in cuda.TARGETS if target.startswith("sm_")):
        report = (images[target].parent / family.name / f"{target}.log").read_text()
        assert len(re.findall("entry function", report)) == len(family.kernels)
        assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}


def test_the_ptx_has_every_kernel(images):
    assert set(re.findall(r"\.entry (\w+)", images["compute_75"].read_text())) == rasterizer_kernels()


@pytest.mark.parametrize(
    ("capability", "target"),
    [((7, 5), "sm_75"), ((8, 0), "sm_80"), ((8, 9), "sm_86"), ((12, 1), "sm_120"), ((13, 0), "compute_75")],
)
def test_a_card_gets_an_image_that_runs_on_it(images, capability, target):
    assert image_path(*capability) == images[target]
