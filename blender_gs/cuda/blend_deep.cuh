// Blending for a frame with depth: writes its image and its depth, with a warp for each tile.
#pragma once
#include "blend.cuh"
#include "deep_blending.h"

// The rank of this lane's staged splat at the tile's first pixel, its slopes across and down, and a last word: its
// depth key for pixels that peel, and its thinness for others.
INLINE float4 staged_ranks(const WarpStage& stage, bool peels) {
    const uint32_t slot = stage.slots[lane_index()];
    if (slot == HIDDEN) return {};
    const float4 stored = __ldg(scratch.reliefs + slot);
    const Relief relief = {stored.x, stored.y, stored.z, stored.w};
    const float last = peels ? as_real(scratch.depth_keys[slot]) : relief.thinness;
    const StagedSplat own = stage.splat(lane_index());
    return make_float4(relief.at(own.s0, own.v0), relief.rise(own.p, 0.0f), relief.rise(own.q, own.r), last);
}

template <class State>
INLINE void blend_deep_tile() {
    constexpr uint32_t ROUND = State::PEELS ? 1 : BLEND_ROUND;  // an insertion's code is too long to repeat
    __shared__ WarpStage stages[BLEND_WARPS];
    __shared__ float4 all_ranks[BLEND_WARPS][WARP];
    const uint32_t warp = uniform_warp_index<BLEND_WARPS>();
    WarpStage& stage = stages[warp];
    float4* ranks = all_ranks[warp];
    const Tile tile = numbered_tile(blockIdx.x * BLEND_WARPS + warp);
    if (tile.left >= job.view.width || tile.top >= job.view.height || job.status->overflowed) return;

    State pixels[LANE_PIXELS];
    float wanted[LANE_PIXELS] = {};  // in place of the transmittances that end a walk
    const float x = tile.lane_x() - tile.left, y = tile.lane_y() - tile.top;
    const uint32_t index = pixel_index(tile.lane_x(), tile.lane_y());
    UNROLL
    for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
        const float limit = job.deep.limit && tile.has_pixel(k) ? job.deep.limit[index + k] : NO_DEPTH;
        pixels[k].start(job.view, tile.has_pixel(k), limit);
    }
    const auto blend_round = [&](uint32_t first) {
        if (first == 0) {  // new splats have been staged
            ranks[lane_index()] = staged_ranks(stage, State::PEELS);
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
                float alpha = alpha_of(exponents[k]);
                Vec3 colour = splat.colour;
                shade(job.deep.style, alpha, colour);
                pixels[k].add(alpha, plane.x + plane.y * (x + k) + plane.z * y, plane.w, colour, job.deep.limit);
                wanted[k] = pixels[k].wants(job.view, as_word(plane.w));
            }
        }
    };
    for (bool goes_on = true; __any_sync(ALL_LANES, goes_on);) {
        __syncwarp();
        walk_tile<ROUND, false>(tile, stage, wanted, blend_round);
        goes_on = false;
        if constexpr (State::PEELS) goes_on = pixels[0].end_pass() | pixels[1].end_pass();
    }
    UNROLL
    for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
        if (!tile.has_pixel(k)) continue;
        job.deep.depth[index + k] = pixels[k].depth(job.view);
        store_pixel(tile.lane_x() + k, tile.lane_y(), finish_pixel(job, pixels[k].result()));
    }
}

// With no least number of resident blocks, the compiler spills a few registers to fit one more.
KERNEL(BLEND_WARPS * WARP, 1) blend_tiles_deep() { blend_deep_tile<DeepPixel>(); }
KERNEL(BLEND_WARPS * WARP, 1) blend_tiles_ordered() { blend_deep_tile<OrderedPixel>(); }
