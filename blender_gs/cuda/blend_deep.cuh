// A warp per tile: a deep frame's image and depth.
#pragma once
#include "blend.cuh"
#include "deep_blending.h"

template <bool Ordered>
INLINE void blend_deep_tile() {
    constexpr uint32_t ROUND = Ordered ? 1 : BLEND_ROUND;  // a window's code is too long to repeat
    __shared__ WarpStage stages[BLEND_WARPS];
    __shared__ float4 all_ranks[BLEND_WARPS][WARP];  // at the tile's first pixel, and their slopes across and down
    const uint32_t warp = uniform_warp_index<BLEND_WARPS>();
    WarpStage& stage = stages[warp];
    float4* ranks = all_ranks[warp];
    const Tile tile = numbered_tile(blockIdx.x * BLEND_WARPS + warp);
    if (tile.left >= job.view.width || tile.top >= job.view.height || job.status->overflowed) return;

    DeepPixel<Ordered> pixels[LANE_PIXELS];
    float transmittance[LANE_PIXELS] = {float(tile.has_pixel(0)), float(tile.has_pixel(1))};
    const float x = tile.lane_x() - tile.left, y = tile.lane_y() - tile.top;
    const uint32_t index = pixel_index(tile.lane_x(), tile.lane_y());
    UNROLL
    for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
        const float limit = job.deep.limit && tile.has_pixel(k) ? job.deep.limit[index + k] : NO_DEPTH;
        pixels[k].start(job.view, limit, transmittance[k]);
    }
    walk_tile<ROUND, false>(tile, stage, transmittance, [&](uint32_t first) {
        if (first == 0) {  // new splats have been staged
            const uint32_t slot = stage.slots[lane_index()];
            const float4 stored = slot == HIDDEN ? float4{} : __ldg(scratch.reliefs + slot);
            const Relief relief = {stored.x, stored.y, stored.z};
            const StagedSplat own = stage.splat(lane_index());
            ranks[lane_index()] =
                make_float4(relief.at(own.s0, own.v0), relief.rise(own.p, 0.0f), relief.rise(own.q, own.r), 0.0f);
            __syncwarp();
        }
        UNROLL
        for (uint32_t offset = 0; offset < ROUND; ++offset) {
            const StagedSplat splat = stage.splat(first + offset);
            const float4 plane = ranks[first + offset];
            LoweredExponent exponents[LANE_PIXELS];
            splat.exponents(exponents);
            UNROLL
            for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
                const float rank = plane.x + plane.y * (x + k) + plane.z * y;
                pixels[k].add(job.deep.style, alpha_of(exponents[k]), rank, splat.colour, transmittance[k]);
            }
        }
    });
    UNROLL
    for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
        if (!tile.has_pixel(k)) continue;
        job.deep.depth[index + k] = pixels[k].finish(job.view, transmittance[k]);
        store_pixel(tile.lane_x() + k, tile.lane_y(), finish_pixel(job, pixels[k].pixel));
    }
}

KERNEL(BLEND_WARPS * WARP) blend_tiles_deep() { blend_deep_tile<false>(); }
KERNEL(BLEND_WARPS * WARP) blend_tiles_ordered() { blend_deep_tile<true>(); }
