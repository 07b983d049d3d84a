"""Which kernels make up each stage, and the scratch memory that they need."""

from collections.abc import Iterator
from typing import NamedTuple

from ..kernels.constants import BIN_HEIGHT, BIN_WIDTH
from ..kernels.job import Job, Output, Stage
from .shapes import (
    COUNTER_WORDS,
    GROUP_THREADS,
    GROUPS_IN_BIN,
    LOSS_HEIGHT,
    LOSS_WIDTH,
    MERGED_RUNS,
    SORT_CHUNK,
)

# With each kernel goes the most that a weak laptop GPU might need for it: 0.3 TFLOPS and 20 GB/s, when every
# splat covers all of its bins. These estimates, from counts of operations, cut the work into submissions.
_SPLAT_SECONDS, _PAIR_SECONDS, _PIXEL_SECONDS = 40e-9, 30e-9, 10e-9
_BLENDS = {  # and the seconds for a pair
    Stage.BLEND: ("blend_tiles", 130e-9),
    Stage.BLEND_DEEP: ("blend_tiles_deep", 300e-9),
    Stage.BLEND_ORDERED: ("blend_tiles_ordered", 3000e-9),
    Stage.BLEND_BACKWARD: ("blend_tiles_backward", 400e-9),
}
_PIXEL_PASSES = {
    Stage.CORRECT: "correct_pixels",
    Stage.CORRECT_BACKWARD: "correct_pixels_backward",
    Stage.DEPTH_LOSS: "depth_loss",
}
_CULLING = ("sum_optical_depths", "find_stops", "keep_seen_pairs", "join_kept_pairs")
_SEGMENT_PAIRS = BIN_WIDTH * BIN_HEIGHT  # see kernels/occlusion.h
_UPDATES = {
    Stage.UPDATE: "update_splats",
    Stage.WRITE_GRADIENTS: "write_gradients",
    Stage.DEPTH_BACKWARD: "add_depth_gradients",
    Stage.TALLY: "tally_splats",
}


class Dispatch(NamedTuple):
    kernel: str
    groups: int
    seconds: float = 0.0
    variant: bool = False  # the shaders' constant of that name
    number: int = 0  # for the kernel's own use
    is_over_splats: bool = False  # of job.model, a thread each


def scratch_bytes(job: Job, stages: tuple[Stage, ...]) -> dict[str, int]:
    """Returns the size in bytes of each scratch buffer, by its name in dispatch.slang.

    Unused ones get zero.
    """
    bins, slots = job.view.bins_x * job.view.bins_y, job.slot_count
    return {
        "places": 16 * slots,
        "records": 32 * slots,
        "reliefs": 16 * slots * bool(job.deep.depth),
        "sums": 48 * slots * (job.output == Output.PLANES),
        "pairs": 8 * job.pair_capacity,
        "spare_pairs": 8 * job.pair_capacity,
        "occlusion": 8 * (job.pair_capacity + _SEGMENT_PAIRS) * job.has_long_bins,
        "counters": 4 * COUNTER_WORDS * (1 + bins),
        "bins": 16 * (1 + bins),
        "partials": 36 * job.view.width * job.view.height * (Stage.LOSS in stages),
    }


def stage_dispatches(job: Job, stage: Stage) -> Iterator[Dispatch]:
    view, splats = job.view, job.model.count
    bins, pixels = view.bins_x * view.bins_y, view.width * view.height
    pair_seconds, pixel_seconds = job.pair_capacity * _PAIR_SECONDS, pixels * _PIXEL_SECONDS
    clear = Dispatch("clear_counters", _groups(1 + bins))
    match stage:
        case Stage.PROJECT | Stage.PROJECT_DEEP:
            if job.model.first_slot == 0:
                yield clear
            seconds = splats * (_SPLAT_SECONDS + pair_seconds / max(job.slot_count, 1))
            is_deep = stage == Stage.PROJECT_DEEP
            yield Dispatch("project_splats", _groups(splats), seconds, is_deep, is_over_splats=True)
        case Stage.BIN:
            if not job.slot_count:  # with no splats, PROJECT has not run to clear the counters
                yield clear
            yield Dispatch("place_bins", 1)
            yield Dispatch("emit_pairs", _groups(job.slot_count), pair_seconds)
            chunks, run_length = job.pair_capacity // SORT_CHUNK + bins, SORT_CHUNK
            yield Dispatch("sort_chunks", chunks, pair_seconds)
            longest_bin = min(job.slot_count, job.pair_capacity if job.has_long_bins else job.long_bin)
            while run_length < longest_bin:
                yield Dispatch("merge_runs", chunks, pair_seconds, number=run_length)
                run_length *= MERGED_RUNS
            if job.has_long_bins:
                segments = _groups(job.pair_capacity, _SEGMENT_PAIRS)
                yield from (Dispatch(kernel, segments, pair_seconds) for kernel in _CULLING)
        case _ if stage in _BLENDS:
            kernel, seconds = _BLENDS[stage]
            yield Dispatch(
                kernel, GROUPS_IN_BIN * bins, job.pair_capacity * seconds + pixel_seconds, bool(job.detailed)
            )
        case _ if stage in _PIXEL_PASSES:
            yield Dispatch(_PIXEL_PASSES[stage], _groups(pixels), pixel_seconds)
        case Stage.LOSS:
            patches = 3 * _groups(view.width, LOSS_WIDTH) * _groups(view.height, LOSS_HEIGHT)
            yield Dispatch("find_ssim_partials", patches, pixel_seconds)
            yield Dispatch("find_loss_gradient", patches, pixel_seconds)
        case _:
            yield Dispatch(_UPDATES[stage], _groups(splats), splats * _SPLAT_SECONDS, is_over_splats=True)


def _groups(count: int, per_group: int = GROUP_THREADS) -> int:
    """At least one: a step with no splats is still counted."""
    return max(1, -(-count // per_group))
