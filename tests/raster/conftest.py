"""The back ends that every rasterizer test runs on. -k chooses: cpu, emulated, shim, cuda or portable."""

import sys
from functools import cache

import pytest

from blender_gs.core.errors import UserError
from blender_gs.cpu.backend import CpuBackend
from blender_gs.cpu.library import instruction_sets
from blender_gs.raster.cards.card import find_cards, open_card

CPU_BACKENDS = [f"cpu-{name}" for name in ("avx512", "avx2", "sse4", "neon")]


@cache
def open_named(name):
    if name == "shim":
        from tests.shim.driver import shim_backend

        return shim_backend()
    if name == "emulated-neon":
        from tests.cpu.emulated import neon_backend

        return neon_backend()
    if name in ("cuda", "portable"):
        try:  # with no self-test, which would hide what a test has to say of a fault
            cards = find_cards("cuda" if name == "cuda" else "gpu")
            return open_card(min(cards, key=lambda card: card.is_software))
        except UserError as error:
            pytest.skip(str(error))
    if name.removeprefix("cpu-") not in instruction_sets():
        pytest.skip(f"this processor cannot run {name}")
    return CpuBackend(name.removeprefix("cpu-"))


@pytest.fixture(autouse=True)
def one_torch_thread():
    """The oracle's operations are small: more threads only wait for each other."""
    torch = sys.modules.get("torch")  # some runs must not load it
    threads = torch and torch.get_num_threads()
    if torch:
        torch.set_num_threads(1)
    yield
    if torch:
        torch.set_num_threads(threads)


@pytest.fixture(params=[*CPU_BACKENDS, "emulated-neon", "shim", "cuda", "portable"])
def backend(request):
    return open_named(request.param)


@pytest.fixture(params=[*CPU_BACKENDS, "shim", "cuda", "portable"])
def element_backend(request):
    """Those that run element kernels."""
    return open_named(request.param)


@pytest.fixture(params=CPU_BACKENDS)
def cpu_backend(request):
    return open_named(request.param)
