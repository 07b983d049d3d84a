// Blending for a frame with depth: writes its image and its depth, with a workgroup for each tile.
#pragma once
#include "blend.slang"

#include "deep_blending.h"

// A staged splat's rank at the tile's first pixel, its slopes across and down, and its thinness.
groupshared float4 staged_ranks[BATCH];
groupshared uint staged_keys[BATCH];

void stage_ranks(uint thread, uint count) {
    if (thread < count) {
        const float4 stored = reliefs_binding[staged_slots[thread]];
        const Relief relief = {stored.x, stored.y, stored.z, stored.w};
        const StagedSplat own = staged_splat(thread);
        staged_ranks[thread] =
            float4(relief.at(own.s0, own.v0), relief.rise(own.p, 0.0f), relief.rise(own.q, own.r), relief.thinness);
        staged_keys[thread] = places_binding[staged_slots[thread]].x;
    }
    barrier();
}

// What the kernel needs of both kinds of pixel.
interface IDeepPixel {
    [mutating] void start(View view, Real light, Real depth_limit);
    [mutating] void add(Real alpha, Real splat_rank, Real thinness, Vec3 colour, bool is_limited);
    Mask wants(View view, uint key);
    [mutating] Mask end_pass();
    Real depth(View view);
    Pixel result();
};
extension OrderedPixel : IDeepPixel {}
extension DeepPixel : IDeepPixel {
    [mutating] Mask end_pass() { return false; }
}

void blend_deep_tile<State : IDeepPixel>(inout State left, inout State right, uint3 group, uint thread) {
    const Job job = load_job();
    const Tile tile = tile_of_group(job, group, thread);
    if (!tile.has_work) return;
    clear_group_memory(thread);
    const uint pixel = pixel_index(job, tile.pixel);
    const bool is_limited = is_given(job.deep.limit);
    float2 limits = NO_DEPTH;
    UNROLL
    for (uint k = 0; k < THREAD_PIXELS; ++k) {
        if (is_limited && tile.has_pixel(job.view, k)) limits[k] = load(job.deep.limit + (pixel + k));
    }
    left.start(job.view, float(tile.has_pixel(job.view, 0)), limits.x);
    right.start(job.view, float(tile.has_pixel(job.view, 1)), limits.y);

    for (bool goes_on = true; goes_on;) {
        Walk walk = {};
        bool wants = true;
        for (uint count = BATCH; count == BATCH;) {
            count = walk.stage_batch(tile, thread, wants);
            stage_ranks(thread, count);
            for (uint index = 0; index < count && wants; ++index) {
                const StagedSplat splat = staged_splat(index);
                const float4 plane = staged_ranks[index];
                const float2 exponents = splat.exponents(tile.offset);
                const float rank = plane.x + plane.y * tile.offset.x + plane.z * tile.offset.y;
                UNROLL
                for (uint k = 0; k < THREAD_PIXELS; ++k) {
                    float alpha = alpha_of(exponents[k]);
                    Vec3 colour = splat.colour;
                    shade(job.deep.style, alpha, colour);
                    if (k == 0) left.add(alpha, rank, plane.w, colour, is_limited);
                    else right.add(alpha, rank + plane.y, plane.w, colour, is_limited);
                }
                wants = left.wants(job.view, staged_keys[index]) | right.wants(job.view, staged_keys[index]);
            }
        }
        goes_on = group_any(left.end_pass() | right.end_pass());
    }
    if (tile.has_pixel(job.view, 0)) {
        store(job.deep.depth + pixel, left.depth(job.view));
        store_pixel(job, pixel, left.result());
    }
    if (tile.has_pixel(job.view, 1)) {
        store(job.deep.depth + (pixel + 1), right.depth(job.view));
        store_pixel(job, pixel + 1, right.result());
    }
}

KERNEL(blend_tiles_deep, TILE_THREADS) {
    DeepPixel left = {}, right = {};
    blend_deep_tile(left, right, group, thread);
}

KERNEL(blend_tiles_ordered, TILE_THREADS) {
    OrderedPixel left = {}, right = {};
    blend_deep_tile(left, right, group, thread);
}
