"""A pytest plugin that says which CUDA kernels no test has launched."""

from typing import Any

from blender_gs.cuda import backend, launches
from blender_gs.cuda.scratch import Shapes
from blender_gs.kernels.job import Stage
from kernel_build.elements import families

_launched: set[str] = set()


def rasterizer_kernels() -> set[str]:
    shapes, sizes = Shapes(*[4] * len(Shapes._fields_)), launches.Sizes(*[100] * len(launches.Sizes._fields))  # type: ignore[arg-type]
    kinds = [(sizes._replace(detailed=detailed), stage) for detailed in (False, True) for stage in Stage]
    return {launch.kernel for kind in kinds for launch in launches.stage_launches(shapes, *kind)}


def pytest_configure() -> None:
    def noted(launch: launches.Launch) -> launches.Launch:
        _launched.add(launch.kernel)
        return launch

    backend.stage_launches = lambda *given: map(noted, launches.stage_launches(*given))  # type: ignore[attr-defined]
    backend.element_launch = lambda *given: noted(launches.element_launch(*given))  # type: ignore[attr-defined]


def pytest_terminal_summary(terminalreporter: Any) -> None:
    elements = {f"launch_{kernel.function}" for family in families() for kernel in family.kernels}
    kernels = rasterizer_kernels() | elements
    missed = " ".join(sorted(kernels - _launched)) or "none"
    terminalreporter.write_line(f"Of {len(kernels)} kernels, not launched: {missed}")
