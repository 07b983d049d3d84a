// Counts the (splat, bin) pairs, gives them room, and emits them unsorted. Bins and masks follow HiGS (NVIDIA 2026).
//
// A warp shares out the pairs of one block of splats, a pair to a lane, so a splat that fills the screen holds
// no lane up. Splats in Morton order mostly share their bins, and lanes with the same bin share one atomic.
#pragma once
#include "overlap.h"
#include "records.cuh"
#include "scan.cuh"

INLINE uint32_t bin_count() { return job.view.bins_x * job.view.bins_y; }

struct Pair {
    bool exists;
    uint32_t owner;  // the lane that has the splat
    uint32_t bin_x, bin_y, bin;
    uint32_t peers;  // the lanes with the same bin
};

class BlockPairs {
  public:
    // `box` is as in scratch.boxes, and of no size for a hidden splat.
    INLINE explicit BlockPairs(uint2 box) : box(box) {
        const uint32_t own = (box.y & 0xFFFF) * (box.y >> 16), running = warp_running_sum(own);
        before = running - own;
        count = __shfl_sync(ALL_LANES, running, WARP - 1);
    }

    // Pair number `first` plus the lane's.
    INLINE Pair from(uint32_t first) const {
        const uint32_t number = first + lane_index();
        uint32_t owner = 0;
        UNROLL
        for (uint32_t stride = WARP / 2; stride > 0; stride /= 2) {
            if (__shfl_sync(ALL_LANES, before, owner + stride) <= number) owner += stride;
        }
        const uint32_t within = number - __shfl_sync(ALL_LANES, before, owner);
        const uint32_t corner = __shfl_sync(ALL_LANES, box.x, owner), width = __shfl_sync(ALL_LANES, box.y, owner) & 0xFFFF;
        // Exact for the 2^19 bins of the largest frame, and much quicker than dividing integers.
        const uint32_t row = (within + 0.5f) * reciprocal(max(width, 1u));
        const uint32_t x = (corner & 0xFFFF) + within - row * width, y = (corner >> 16) + row;
        const uint32_t bin = number < count ? y * job.view.bins_x + x : HIDDEN;
        return {number < count, owner, x, y, bin, __match_any_sync(ALL_LANES, bin)};
    }

    uint32_t count;

  private:
    const uint2 box;
    uint32_t before;
};

KERNEL(PLACE_THREADS) clear_counters() {
    if (thread_index() < TASK_LISTS + bin_count()) counter(thread_index())[0] = counter(thread_index())[1] = 0;
}

// Counts a block's pairs, and lists the tasks that will emit them.
INLINE void count_pairs(uint2 box, uint32_t first_slot) {
    const BlockPairs pairs(box);
    const uint32_t visible = __popc(__ballot_sync(ALL_LANES, box.y != 0)), tasks = divide_up(pairs.count, TASK_PAIRS);
    const uint32_t list = first_slot / BLOCK_SPLATS % TASK_LISTS;
    uint32_t first_task = 0;
    if (lane_index() == 0) {
        first_task = atomicAdd(counter(list), tasks);
        atomicAdd(counter(list) + 1, visible);
    }
    for (uint32_t first = 0; first < pairs.count; first += WARP) {
        const Pair pair = pairs.from(first);
        if (pair.exists && count_lower_lanes(pair.peers) == 0) atomicAdd(bin_counter(pair.bin), uint32_t(__popc(pair.peers)));
    }
    first_task = __shfl_sync(ALL_LANES, first_task, 0);
    // Tasks beyond this mean that the pairs overflow, and then none is read.
    const uint32_t room = job.slot_count / BLOCK_SPLATS / TASK_LISTS + 1 + job.pair_capacity / TASK_PAIRS;
    for (uint32_t task = lane_index(); task < tasks && first_task + task < room; task += WARP) {
        scratch.tasks[(first_task + task) * TASK_LISTS + list] = make_uint2(first_slot, task * TASK_PAIRS);
    }
}

// One thread block gives each bin its place in memory, and orders the bins longest first, so that no long one is left
// running alone at the end.
KERNEL(PLACE_THREADS) place_bins() {
    constexpr uint32_t CLASS_SHIFT = 20;  // a float's top bits are a logarithm: this leaves 8 classes to the octave
    static_assert(PLACE_THREADS >= 256);
    __shared__ uint32_t class_starts[PLACE_THREADS], met_long_bin;
    const auto length_class = [](uint32_t length) {
        return PLACE_THREADS - 1 - ((as_word(length + 1.0f) - as_word(1.0f)) >> CLASS_SHIFT);
    };
    const uint32_t run_length = divide_up(bin_count(), PLACE_THREADS);
    const uint32_t begin = threadIdx.x * run_length, end = min(begin + run_length, bin_count());
    static_assert(TASK_LISTS == WARP);
    const uint32_t visible = warp_running_sum(counter(lane_index())[1]);
    class_starts[threadIdx.x] = 0;
    if (threadIdx.x == 0) met_long_bin = 0;
    __syncthreads();
    uint64_t sum = 0;
    for (uint32_t bin = begin; bin < end; ++bin) {
        sum += *bin_counter(bin);
        if (*bin_counter(bin) > job.long_bin && !job.has_long_bins) atomicMax(&met_long_bin, 1u);
        atomicAdd(&class_starts[length_class(*bin_counter(bin))], 1u);
    }
    const Prefix<uint64_t> prefix = block_prefix(sum);
    class_starts[threadIdx.x] = block_prefix(class_starts[threadIdx.x]).before;
    __syncthreads();
    uint32_t start = prefix.before;
    for (uint32_t bin = begin; bin < end; ++bin) {
        const uint32_t length = *bin_counter(bin);
        scratch.bin_order[atomicAdd(&class_starts[length_class(length)], 1u)] = bin;
        scratch.bin_starts[bin] = *bin_counter(bin) = start;
        start += length;
    }
    if (threadIdx.x == TASK_LISTS - 1) {
        Status& status = *job.status;
        const uint32_t needed = prefix.total >> 32 ? 0xFFFFFFFFu : uint32_t(prefix.total);
        scratch.bin_starts[bin_count()] = status.pairs = needed;
        status.visible = visible;
        status.most_pairs = max(status.most_pairs, needed);
        status.met_long_bin |= met_long_bin;
        status.overflowed |= met_long_bin | (needed > job.pair_capacity);
    }
}

// A warp per task. The grid is a multiple of TASK_LISTS warps, so a warp stays with one list.
KERNEL(EMIT_THREADS) emit_pairs() {
    const uint32_t warp = blockIdx.x * (EMIT_THREADS / WARP) + uniform_warp_index<EMIT_THREADS / WARP>();
    const uint32_t tasks = job.status->overflowed ? 0 : *counter(warp % TASK_LISTS);
    for (uint32_t number = warp; number / TASK_LISTS < tasks; number += gridDim.x * (EMIT_THREADS / WARP)) {
        const uint2 task = scratch.tasks[number];
        const uint32_t own_key = scratch.depth_keys[task.x + lane_index()];
        const BlockPairs pairs(scratch.boxes[task.x + lane_index()]);
        for (uint32_t first = task.y; first < min(pairs.count, task.y + TASK_PAIRS); first += WARP) {
            const Pair pair = pairs.from(first);
            const uint32_t rank = count_lower_lanes(pair.peers), slot = task.x + pair.owner;
            uint32_t place = 0, mask = 0;
            if (pair.exists && rank == 0) place = atomicAdd(bin_counter(pair.bin), uint32_t(__popc(pair.peers)));
            if (pair.exists) mask = tile_mask(load_record(slot).footprint, pair.bin_x * BIN_WIDTH, pair.bin_y * BIN_HEIGHT);
            place = __shfl_sync(ALL_LANES, place, __ffs(pair.peers) - 1) + rank;
            const uint32_t key = __shfl_sync(ALL_LANES, own_key, pair.owner);
            if (pair.exists) {
                scratch.loose_keys[place] = key;
                scratch.loose_entries[place] = make_uint2(mask, slot);
            }
        }
    }
}
