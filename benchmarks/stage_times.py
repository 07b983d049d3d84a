"""Each stage's time on any back end, by waiting for it."""

import time
from collections import defaultdict

from blender_gs.kernels.backend import Backend, Buffer
from blender_gs.kernels.element import ElementKernel
from blender_gs.kernels.grid import Grid
from blender_gs.kernels.job import Job, Stage

from .workloads import Workload


class _StageTimer(Backend):
    """Runs one stage at a time, and waits for each."""

    def __init__(self, inner: Backend) -> None:
        super().__init__()
        self._inner, self._probe = inner, inner.allocate(4)
        self.seconds: dict[Stage, float] = defaultdict(float)

    def allocate(self, nbytes: int) -> Buffer:
        return self._inner.allocate(nbytes)

    def _launch(self, kernel: ElementKernel, grid: Grid) -> None:
        self._inner.launch(kernel, (grid.depth, grid.height, grid.width))

    def run(self, job: Job, stages: tuple[Stage, ...]) -> None:
        for stage in stages:
            started = time.perf_counter()
            self._inner.run(job, (stage,))
            self._probe.read(4)
            self.seconds[stage] += time.perf_counter() - started


def stage_ms(backend: Backend, workload: Workload) -> dict[Stage, float]:
    timer = _StageTimer(backend)
    run = workload.round_on(timer)
    run()
    timer.seconds.clear()
    run()
    return {stage: 1e3 * seconds / len(workload.cameras) for stage, seconds in timer.seconds.items()}
