// Drops the hidden splats of a very long bin (kernels/occlusion.h), with a workgroup for each of its segments.
//
// These kernels are dispatched only once a frame has had such a bin.
#pragma once
#include "tile_walk.slang"

#include "occlusion.h"

// At first each segment's optical depth and farthest key. Then the first segment's place holds the pixels' Stops,
// and the second's how many splats each segment keeps.
RWStructuredBuffer<uint2> occlusion_binding;
uint segment_pixels(Segment segment, uint number) { return (segment.first_mark + number) * BIN_PIXELS; }

// The bins' lengths are about to change, so a bin ends where the next starts. The totals' last word is the pairs.
uint bin_start(Job job, uint bin) { return bins_binding_words[bin < bin_count(job) ? 4 * (1 + bin) : 3]; }

Segment own_segment(Job job, uint3 group) {
    const uint mark = group_number(group), pair = mark * BIN_PIXELS;
    if (pair >= bin_start(job, bin_count(job))) return {};
    uint low = 0, high = bin_count(job);
    while (high - low > 1) {
        const uint middle = (low + high) / 2;
        if (bin_start(job, middle) <= pair) low = middle;
        else high = middle;
    }
    return segment_at(job, mark, low, bin_start(job, low), bin_start(job, low + 1));
}

PixelBox box_of(Job job, Segment segment, uint slot) {
    float4 stored = 0.0f;
    if (needs_ranks(job)) stored = reliefs_binding[slot];
    const Relief relief = {stored.x, stored.y, stored.z, stored.w};
    return pixel_box(job.view, segment.bin, load_record(slot).footprint, relief);
}

groupshared Atomic<uint> pixel_depths[BIN_PIXELS], pixel_keys[BIN_PIXELS];

KERNEL(sum_optical_depths, GROUP_THREADS) {
    const Job job = load_job();
    const Segment segment = own_segment(job, group);
    if (!segment.exists) return;
    for (uint pixel = thread; pixel < BIN_PIXELS; pixel += GROUP_THREADS) {
        pixel_depths[pixel].store(0);
        pixel_keys[pixel].store(0);
    }
    barrier();
    for (uint pair = segment.begin + thread; pair < segment.end; pair += GROUP_THREADS) {
        const PixelBox box = box_of(job, segment, pairs_binding[pair].y);
        for (uint k = 0; k < box.count && box.is_small(); ++k) {
            const Touch touch = box.touch(job, k);
            if (touch.optical_depth == 0) continue;
            pixel_depths[touch.pixel].add(touch.optical_depth);
            if (touch.key != 0) pixel_keys[touch.pixel].max(touch.key);
        }
    }
    barrier();
    for (uint pixel = thread; pixel < BIN_PIXELS; pixel += GROUP_THREADS) {
        occlusion_binding[segment_pixels(segment, segment.number) + pixel] = uint2(pixel_depths[pixel].load(), pixel_keys[pixel].load());
    }
}

KERNEL(find_stops, GROUP_THREADS) {
    const Segment segment = own_segment(load_job(), group);
    if (!segment.exists) return;
    for (uint pixel = segment.number * GROUP_THREADS + thread; pixel < BIN_PIXELS; pixel += segment.siblings * GROUP_THREADS) {
        Stop stop = {NEVER_OPAQUE, 0};
        uint total = 0;
        for (uint number = 0; number < segment.siblings; ++number) {
            const uint2 sums = occlusion_binding[segment_pixels(segment, number) + pixel];
            stop.add(number, sums.x, sums.y, total);
        }
        occlusion_binding[segment_pixels(segment, 0) + pixel] = uint2(stop.last_segment, stop.farthest_key);
    }
}

// The kept pairs go to the start of the segment's place in `spare_pairs`, which the sort is done with.
KERNEL(keep_seen_pairs, GROUP_THREADS) {
    const Job job = load_job();
    const Segment segment = own_segment(job, group);
    if (!segment.exists) return;
    uint kept = 0;
    for (uint first = segment.begin; first < segment.end; first += GROUP_THREADS) {
        uint2 pair = 0;
        if (first + thread < segment.end) pair = pairs_binding[first + thread];
        bool is_seen = false;
        if (pair.x != 0) {
            const PixelBox box = box_of(job, segment, pair.y);
            is_seen = !box.is_small();
            for (uint k = 0; k < box.count && !is_seen; ++k) {
                const Touch touch = box.touch(job, k);
                const uint2 stored = occlusion_binding[segment_pixels(segment, 0) + touch.pixel];
                const Stop stop = {stored.x, stored.y};
                is_seen = stop.reaches(segment.number, touch);
            }
        }
        const Prefix prefix = group_prefix(thread, is_seen ? 1 : 0);
        if (is_seen) spare_pairs_binding[segment.begin + kept + prefix.before] = pair;
        kept += prefix.total;
    }
    if (thread == 0) occlusion_binding[segment_pixels(segment, 1) + segment.number] = uint2(kept, 0);
}

KERNEL(join_kept_pairs, GROUP_THREADS) {
    const Segment segment = own_segment(load_job(), group);
    if (!segment.exists) return;
    const uint counts = segment_pixels(segment, 1), kept = occlusion_binding[counts + segment.number].x;
    uint earlier = 0;
    for (uint number = thread; number < segment.number; number += GROUP_THREADS) earlier += occlusion_binding[counts + number].x;
    earlier = group_prefix(thread, earlier).total;
    for (uint k = thread; k < kept; k += GROUP_THREADS) pairs_binding[segment.bin_start + earlier + k] = spare_pairs_binding[segment.begin + k];
    if (thread == 0 && segment.number + 1 == segment.siblings) bins_binding_words[4 * (1 + segment.bin) + 1] = earlier + kept;
}
