// The BLEND stage: alpha-blends splats into the image, with a warp for each tile.
#pragma once
#include "tile_walk.cuh"

INLINE uint32_t pixel_index(uint32_t x, uint32_t y) { return output_row(job, y) * job.view.width + x; }

INLINE void store_pixel(uint32_t x, uint32_t y, Pixel pixel) {
    const uint32_t index = pixel_index(x, y);
    if (job.output == OUTPUT_PLANES) {
        job.image[index] = pixel.colour.x;
        job.image[index + plane_size()] = pixel.colour.y;
        job.image[index + 2 * plane_size()] = pixel.colour.z;
        job.image[index + 3 * plane_size()] = pixel.coverage;
    } else {
        reinterpret_cast<float4*>(job.image)[index] =
            make_float4(pixel.colour.x, pixel.colour.y, pixel.colour.z, pixel.coverage);
    }
}

KERNEL(BLEND_WARPS * WARP, BLEND_RESIDENT) blend_tiles() {
    __shared__ WarpStage stages[BLEND_WARPS];
    const uint32_t warp = uniform_warp_index<BLEND_WARPS>();
    WarpStage& stage = stages[warp];
    const Tile tile = numbered_tile(blockIdx.x * BLEND_WARPS + warp);
    if (tile.left >= job.view.width || tile.top >= job.view.height || job.status->overflowed) return;

    Pixel pixels[LANE_PIXELS] = {};
    float transmittance[LANE_PIXELS] = {float(tile.has_pixel(0)), float(tile.has_pixel(1))};
    walk_tile<BLEND_ROUND, BLEND_PREFETCH>(tile, stage, transmittance, [&](uint32_t first) {
        UNROLL
        for (uint32_t index = 0; index < BLEND_ROUND; ++index) {
            const StagedSplat splat = stage.splat(first + index);
            LoweredExponent exponents[LANE_PIXELS];
            splat.exponents(exponents);
            UNROLL
            for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
                blend(alpha_of(exponents[k]), splat.colour, transmittance[k], pixels[k]);
            }
        }
    });
    UNROLL
    for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
        if (tile.has_pixel(k)) store_pixel(tile.lane_x() + k, tile.lane_y(), finish_pixel(job, pixels[k]));
    }
}
