"""Which kernels make up each stage, and the scratch memory that they need."""

from collections.abc import Iterator
from typing import NamedTuple, Self

from ..kernels.constants import BIN_HEIGHT, BIN_WIDTH, BLOCK_SPLATS, TILE_SIZE
from ..kernels.job import Job, Stage
from .scratch import (
    COUNTER_STRIDE,
    ELEMENT_THREADS,
    PIXEL_THREADS,
    SEGMENT_THREADS,
    SPARE_ENTRIES,
    TASK_LISTS,
    Shapes,
)

_WARP = 32
_BIN_PIXELS = BIN_WIDTH * BIN_HEIGHT  # and the pairs of a segment (kernels/occlusion.h)
_TILES_IN_BIN = _BIN_PIXELS // TILE_SIZE**2
_MOST_LIST_WARPS = 1024  # enough to fill any card; each then takes several tasks
_MOST_ELEMENT_BLOCKS = 16384  # likewise; each thread then takes several elements
# The kernels of the stages that consist of a single launch.
_PROJECTS = {Stage.PROJECT: "project_splats", Stage.PROJECT_DEEP: "project_splats_deep"}
_BLENDS = {
    Stage.BLEND: "blend_tiles",
    Stage.BLEND_DEEP: "blend_tiles_deep",
    Stage.BLEND_ORDERED: "blend_tiles_ordered",
}
_PIXEL_PASSES = {
    Stage.CORRECT: "correct_pixels",
    Stage.CORRECT_BACKWARD: "correct_pixels_backward",
    Stage.DEPTH_LOSS: "depth_loss",
}
_CULLING = ("sum_optical_depths", "find_stops", "keep_seen_entries", "join_kept_entries")
_UPDATES = {
    Stage.UPDATE: "update_splats",
    Stage.WRITE_GRADIENTS: "write_gradients",
    Stage.DEPTH_BACKWARD: "add_depth_gradients",
    Stage.TALLY: "tally_splats",
}


class Launch(NamedTuple):
    kernel: str
    blocks: int
    threads: int


class Sizes(NamedTuple):
    """All of a job that the launches depend on. The true counts stay on the device."""

    splats: int
    slots: int
    pairs: int
    bins: int
    width: int
    height: int
    detailed: bool
    first_instance: bool
    deep: bool
    has_long_bins: bool

    @classmethod
    def of(cls, job: Job) -> Self:
        view = job.view
        bins = view.bins_x * view.bins_y
        return cls(
            job.model.count,
            job.slot_count,
            job.pair_capacity,
            bins,
            view.width,
            view.height,
            bool(job.detailed),
            job.model.first_slot == 0,
            bool(job.deep.depth),
            bool(job.has_long_bins),
        )


def scratch_bytes(shapes: Shapes, sizes: Sizes) -> dict[str, int]:
    """Returns the size in bytes of each buffer of `Scratch`, by field name."""
    # A task emits some of the (splat, bin) pairs of one block of splats. A list has room for one task for
    # each of its blocks, and for all further tasks too, in case they all fall to that list.
    list_tasks = sizes.slots // BLOCK_SPLATS // TASK_LISTS + 1 + sizes.pairs // shapes.task_pairs
    return {
        "depth_keys": 4 * sizes.slots,
        "boxes": 8 * sizes.slots,
        "records": 32 * sizes.slots,
        "sums": 32 * sizes.slots,
        "tail_sums": (16 if sizes.detailed else 4) * sizes.slots,
        "tasks": 8 * TASK_LISTS * list_tasks,
        "loose_keys": 4 * sizes.pairs,
        "loose_entries": 8 * sizes.pairs,
        "guesses": 4 * sizes.pairs,
        "entries": 8 * (sizes.pairs + SPARE_ENTRIES),
        "counters": 4 * COUNTER_STRIDE * (TASK_LISTS + sizes.bins),
        "bin_starts": 4 * (sizes.bins + 1),
        "bin_order": 4 * sizes.bins,
        "reliefs": 16 * (sizes.slots if sizes.deep else 1),
        "occlusion": 8 * (sizes.pairs + _BIN_PIXELS if sizes.has_long_bins else 1),
    }


def stage_launches(shapes: Shapes, sizes: Sizes, stage: Stage) -> Iterator[Launch]:
    clear = _thread_each("clear_counters", TASK_LISTS + sizes.bins, shapes.place_threads)
    tile_threads = sizes.bins * _TILES_IN_BIN * _WARP
    match stage:
        case _ if stage in _PROJECTS:
            if sizes.first_instance:
                yield clear
            yield _thread_each(_PROJECTS[stage], sizes.splats, shapes.project_threads)
        case Stage.BIN:
            if not sizes.slots:  # with no splats, PROJECT has not run to clear the counters
                yield clear
            yield Launch("place_bins", 1, shapes.place_threads)
            list_warps = min(_blocks(sizes.pairs, shapes.task_pairs * TASK_LISTS), _MOST_LIST_WARPS)
            yield _thread_each("emit_pairs", TASK_LISTS * list_warps * _WARP, shapes.emit_threads)
            yield Launch("sort_bins", sizes.bins, shapes.sort_threads)
            if sizes.has_long_bins:
                segments = _blocks(sizes.pairs, _BIN_PIXELS)
                yield Launch("sort_long_bins", segments, shapes.sort_threads)
                yield from (Launch(kernel, segments, SEGMENT_THREADS) for kernel in _CULLING)
        case _ if stage in _BLENDS:
            yield _thread_each(_BLENDS[stage], tile_threads, shapes.blend_warps * _WARP)
        case _ if stage in _PIXEL_PASSES:
            yield _thread_each(_PIXEL_PASSES[stage], sizes.width * sizes.height, PIXEL_THREADS)
        case Stage.LOSS:
            patches = _blocks(sizes.width, shapes.loss_width) * _blocks(sizes.height, shapes.loss_height)
            yield Launch("photo_loss", 3 * patches, shapes.loss_threads)
        case Stage.BLEND_BACKWARD:
            kernel = "blend_tiles_backward_detailed" if sizes.detailed else "blend_tiles_backward"
            yield _thread_each(kernel, tile_threads, shapes.backward_warps * _WARP)
        case _:
            yield _thread_each(_UPDATES[stage], sizes.splats, shapes.update_threads)


def element_launch(function: str, count: int) -> Launch:
    """The blocks are rounded up to a power of two, so that a few recordings serve every count."""
    blocks = min(1 << (_blocks(count, ELEMENT_THREADS) - 1).bit_length(), _MOST_ELEMENT_BLOCKS)
    return Launch(f"launch_{function}", blocks, ELEMENT_THREADS)


def _thread_each(kernel: str, count: int, threads: int) -> Launch:
    return Launch(kernel, _blocks(count, threads), threads)


def _blocks(count: int, per_block: int) -> int:
    """At least one: CUDA refuses an empty grid."""
    return max(1, -(-count // per_block))
