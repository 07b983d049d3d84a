// Sorts a very long bin in slices, and drops its hidden splats (kernels/occlusion.h), with a thread block per segment.
//
// These kernels are launched only once a frame has had such a bin.
#pragma once
#include "occlusion.h"
#include "pairs.cuh"
#include "sort.cuh"

// Each slice reads its whole bin, so without a limit the work would grow with the bin's length squared.
constexpr uint32_t MOST_SLICES = 256, SEGMENTS_IN_SLICE = 2;

INLINE Segment own_segment() {
    const uint32_t pair = blockIdx.x * BIN_PIXELS;
    if (job.status->overflowed || pair >= job.status->pairs) return {};
    uint32_t low = 0, high = bin_count();
    while (high - low > 1) {
        const uint32_t middle = (low + high) / 2;
        if (scratch.bin_starts[middle] <= pair) low = middle;
        else high = middle;
    }
    return segment_at(job, blockIdx.x, low, scratch.bin_starts[low], scratch.bin_starts[low + 1]);
}

KERNEL(SORT_THREADS, 1) sort_long_bins() {
    const Segment segment = own_segment();
    const uint32_t slices = min(segment.siblings / SEGMENTS_IN_SLICE, MOST_SLICES);
    if (!segment.exists || segment.number >= slices) return;
    sort_entries<true>(segment.bin_start, segment.bin_end - segment.bin_start, segment.number, slices);
}

INLINE PixelBox box_of(const Segment& segment, uint32_t slot) {
    const float4 stored = needs_ranks(job) ? __ldg(scratch.reliefs + slot) : float4{};
    return pixel_box(job.view, segment.bin, load_record(slot).footprint, {stored.x, stored.y, stored.z, stored.w});
}

// At first each segment's optical depth and farthest key. Then the first segment's place holds the pixels' Stops,
// and the second's how many splats each segment keeps.
INLINE uint2* segment_pixels(const Segment& segment, uint32_t number) {
    return scratch.occlusion + uint64_t(segment.first_mark + number) * BIN_PIXELS;
}

KERNEL(SEGMENT_THREADS) sum_optical_depths() {
    __shared__ uint32_t depths[BIN_PIXELS], keys[BIN_PIXELS];
    const Segment segment = own_segment();
    if (!segment.exists) return;
    for (uint32_t pixel = threadIdx.x; pixel < BIN_PIXELS; pixel += SEGMENT_THREADS) depths[pixel] = keys[pixel] = 0;
    __syncthreads();
    for (uint32_t pair = segment.begin + threadIdx.x; pair < segment.end; pair += SEGMENT_THREADS) {
        const PixelBox box = box_of(segment, scratch.entries[pair].y);
        for (uint32_t k = 0; k < box.count && box.is_small(); ++k) {
            const Touch touch = box.touch(job, k);
            if (touch.optical_depth == 0) continue;
            atomicAdd(&depths[touch.pixel], touch.optical_depth);
            if (touch.key) atomicMax(&keys[touch.pixel], touch.key);
        }
    }
    __syncthreads();
    for (uint32_t pixel = threadIdx.x; pixel < BIN_PIXELS; pixel += SEGMENT_THREADS) {
        segment_pixels(segment, segment.number)[pixel] = make_uint2(depths[pixel], keys[pixel]);
    }
}

KERNEL(SEGMENT_THREADS) find_stops() {
    const Segment segment = own_segment();
    if (!segment.exists) return;
    const uint32_t first = segment.number * SEGMENT_THREADS + threadIdx.x;
    for (uint32_t pixel = first; pixel < BIN_PIXELS; pixel += segment.siblings * SEGMENT_THREADS) {
        Stop stop = {NEVER_OPAQUE, 0};
        uint32_t total = 0;
        _Pragma("unroll 8")  // for several reads in flight
        for (uint32_t number = 0; number < segment.siblings; ++number) {
            const uint2 sums = segment_pixels(segment, number)[pixel];
            stop.add(number, sums.x, sums.y, total);
        }
        segment_pixels(segment, 0)[pixel] = make_uint2(stop.last_segment, stop.farthest_key);
    }
}

// The kept entries go to the start of the segment's place in `loose_entries`, which the sort is done with.
KERNEL(SEGMENT_THREADS) keep_seen_entries() {
    const Segment segment = own_segment();
    if (!segment.exists) return;
    uint32_t kept = 0;
    for (uint32_t first = segment.begin; first < segment.end; first += SEGMENT_THREADS) {
        uint2 entry = {};
        if (first + threadIdx.x < segment.end) entry = scratch.entries[first + threadIdx.x];
        bool is_seen = false;
        if (entry.x != 0) {
            const PixelBox box = box_of(segment, entry.y);
            is_seen = !box.is_small();
            for (uint32_t k = 0; k < box.count && !is_seen; ++k) {
                const Touch touch = box.touch(job, k);
                const uint2 stored = segment_pixels(segment, 0)[touch.pixel];
                is_seen = Stop{stored.x, stored.y}.reaches(segment.number, touch);
            }
        }
        const Prefix<uint32_t> prefix = block_prefix(uint32_t(is_seen));
        if (is_seen) scratch.loose_entries[segment.begin + kept + prefix.before] = entry;
        kept += prefix.total;
        __syncthreads();
    }
    if (threadIdx.x == 0) segment_pixels(segment, 1)[segment.number].x = kept;
}

KERNEL(SEGMENT_THREADS) join_kept_entries() {
    const Segment segment = own_segment();
    if (!segment.exists) return;
    const uint2* counts = segment_pixels(segment, 1);
    uint32_t earlier = 0;
    for (uint32_t number = threadIdx.x; number < segment.number; number += SEGMENT_THREADS) earlier += counts[number].x;
    const uint32_t start = segment.bin_start + block_prefix(earlier).total, kept = counts[segment.number].x;
    for (uint32_t k = threadIdx.x; k < kept; k += SEGMENT_THREADS) scratch.entries[start + k] = scratch.loose_entries[segment.begin + k];
    if (threadIdx.x == 0 && segment.number + 1 == segment.siblings) *bin_counter(segment.bin) = start + kept;
}
