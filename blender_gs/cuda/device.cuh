// What the rasterizer's kernels start from: the job, and a thread's place in its warp.
#pragma once
#include "job.h"
#include "lane.cuh"
#include "scratch.h"
#include "tuning.cuh"

// In constant memory rather than arguments, so that a recorded graph can be replayed with another camera.
__constant__ Job job;
__constant__ Scratch scratch;

constexpr uint32_t WARP = 32, ALL_LANES = 0xFFFFFFFFu;
constexpr uint32_t HIDDEN = 0xFFFFFFFFu;  // the depth key of a splat that is not drawn
static_assert(BLOCK_SPLATS == WARP);

INLINE uint32_t lane_index() { return threadIdx.x % WARP; }
INLINE uint32_t warp_index() { return threadIdx.x / WARP; }
INLINE uint32_t thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
INLINE uint32_t count_lower_lanes(uint32_t lanes) { return __popc(lanes & ((1u << lane_index()) - 1)); }

INLINE uint32_t* counter(uint32_t number) { return scratch.counters + number * COUNTER_STRIDE; }
INLINE uint32_t* bin_counter(uint32_t bin) { return counter(TASK_LISTS + bin); }

// The shuffle shows the compiler that all lanes agree, which spares it checks for divergence.
template <uint32_t Warps>
INLINE uint32_t uniform_warp_index() { return Warps == 1 ? 0 : __shfl_sync(ALL_LANES, warp_index(), 0); }

// A splat's words in registers. Loading them all before the first use keeps the memory system full.
template <int Words>
struct LoadedRow {
    Word words[Words];
    INLINE void fetch(const uint32_t* first, int begin = 0, int end = Words) {
        UNROLL
        for (int word = begin; word < end; ++word) words[word] = first[word * BLOCK_SPLATS];
    }
    INLINE Word operator[](int word) const { return words[word]; }
};
