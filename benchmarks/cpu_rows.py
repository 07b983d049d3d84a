"""What only the CPU is timed on: the first splats, thread counts and instruction sets."""

from collections.abc import Iterator
from pathlib import Path

from blender_gs.capture.reader import read_capture
from blender_gs.cpu.backend import CpuBackend
from blender_gs.cpu.library import instruction_sets
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.settings.recipe import Recipe

from .bench import Bench, Shot, held_out_shots
from .models import Stored
from .speed import measure
from .stage_times import stage_ms
from .workloads import Steps, Workload, standard_workloads


def _first_steps(bench: Bench, scene: Path) -> tuple[Steps, list[Shot]]:
    """On the splats that the paper's recipe starts from, at SH degree 0 as it does."""
    capture, width = read_capture(scene), bench.options.width
    state = Trainer(capture, Recipe(), views=capture.split()[0], width=width, device=bench.backend).state
    shots = held_out_shots(capture, width)
    steps = Steps(bench.backend, Stored(state.parameters.read(), state.count, sh_degree=0), shots)
    steps.name = f"step {scene.name}"
    return steps, shots


def first_steps(bench: Bench) -> None:
    for scene in bench.scenes:
        steps, shots = _first_steps(bench, scene)
        row = measure(bench.backend, steps, shots, bench.options.rounds)
        stages = {stage.name.lower(): ms for stage, ms in stage_ms(bench.backend, steps).items()}
        bench.emit(steps.name, **row, splats=steps.model.count, stage_ms=stages)


def _workloads(bench: Bench) -> Iterator[Workload]:
    yield _first_steps(bench, bench.scenes[0])[0]
    yield from standard_workloads(bench)


def threads(bench: Bench) -> None:
    most = CpuBackend().threads
    counts = sorted({2**power for power in range(most.bit_length())} | {most})
    for workload in _workloads(bench):
        stages = [stage_ms(CpuBackend(threads=count), workload) for count in (1, most)]
        times = [workload.time(CpuBackend(threads=count), bench.options.rounds)["ms"] for count in counts]
        # A stage that stays serial shows here long before it caps the whole.
        by_stage = {stage.name.lower(): ms / stages[1][stage] for stage, ms in stages[0].items()}
        bench.emit(workload.name, threads=counts, ms=times, speedup=times[0] / times[-1], by_stage=by_stage)


def instructions(bench: Bench) -> None:
    for workload in _workloads(bench):
        times = {name: workload.time(CpuBackend(name), bench.options.rounds) for name in instruction_sets()}
        bench.emit(workload.name, ms={name: row["ms"] for name, row in times.items()}, detail=times)
