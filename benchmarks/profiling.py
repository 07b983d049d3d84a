"""Each CUDA kernel's time, from torch's profiler."""

from collections import defaultdict

import numpy as np
import torch
from torch.autograd import DeviceType  # type: ignore[attr-defined]
from torch.profiler import ProfilerActivity, profile

from blender_gs.kernels.job import Stage

from .workloads import Round

# Any other kernel belongs to BIN. Copies belong to no stage.
KERNEL_STAGES = {
    "project": Stage.PROJECT,
    "backward": Stage.BLEND_BACKWARD,
    "blend": Stage.BLEND,
    "loss": Stage.LOSS,
    "update": Stage.UPDATE,
}

type KernelTimes = dict[str, list[float]]


def kernel_us(run: Round, items: int, device: str) -> KernelTimes:
    """Each kernel's mean microseconds in an item of the round: a value for each time that it is launched.

    Profiling slows later launches, so whatever is timed by the clock comes first.
    """
    if device != "cuda":
        return {}
    run()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        run()
        torch.cuda.synchronize()
    events = [event for event in profiler.events() or () if event.device_type == DeviceType.CUDA]
    launches = defaultdict(list)
    for event in sorted(events, key=lambda event: event.time_range.start):
        launches[event.name].append(event.time_range.elapsed_us())
    return {name: per_item(times, items) for name, times in launches.items()}


def start_profiler(device: str) -> None:
    """To be sure of seeing inside a CUDA graph, it must have started before the graph is made."""
    kernel_us(lambda: torch.ones(1, device=device), 1, device)


def per_item(times: list[float], items: int) -> list[float]:
    means = [sum(times) / items] if len(times) % items else np.reshape(times, (items, -1)).mean(axis=0)
    return [round(float(mean), 1) for mean in means]


def kernels_by_stage(kernels: KernelTimes) -> dict[Stage, float]:
    """In milliseconds."""
    totals: dict[Stage, float] = defaultdict(float)
    for name, times in kernels.items():
        if not name.startswith("Mem"):
            totals[next((s for word, s in KERNEL_STAGES.items() if word in name), Stage.BIN)] += (
                sum(times) / 1e3
            )
    return totals
