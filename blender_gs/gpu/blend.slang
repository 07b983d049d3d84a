// The BLEND stage: alpha-blends splats into the image, front to back, with a workgroup for each tile of pixels.
//
// The tile's splats are staged in workgroup memory a batch at a time, until the list ends or all pixels are opaque.
#pragma once
#include "tile_walk.slang"

uint pixel_index(Job job, uint2 pixel) { return output_row(job, pixel.y) * job.view.width + pixel.x; }

void store_pixel(Job job, uint index, Pixel blended) {
    const Pixel pixel = finish_pixel(job, blended);
    const bool has_planes = job.output == OUTPUT_PLANES;
    const uint first = has_planes ? index : 4 * index, step = has_planes ? plane_size(job) : 1;
    store(job.image + first, pixel.colour.x);
    store(job.image + (first + step), pixel.colour.y);
    store(job.image + (first + 2 * step), pixel.colour.z);
    store(job.image + (first + 3 * step), pixel.coverage);
}

KERNEL(blend_tiles, TILE_THREADS) {
    const Job job = load_job();
    const Tile tile = tile_of_group(job, group, thread);
    if (!tile.has_work) return;
    clear_group_memory(thread);
    Pixel pixels[THREAD_PIXELS] = {};
    float transmittance[THREAD_PIXELS] = {float(tile.has_pixel(job.view, 0)), float(tile.has_pixel(job.view, 1))};
    Walk walk = {};
    for (uint count = BATCH; count == BATCH;) {
        count = walk.stage_batch(tile, thread, is_lit(transmittance));
        for (uint first = 0; first < count && is_lit(transmittance); first += ROUND) {
            UNROLL
            for (uint index = 0; index < ROUND; ++index) {
                const StagedSplat splat = staged_splat(first + index);
                const float2 exponents = splat.exponents(tile.offset);
                UNROLL
                for (uint k = 0; k < THREAD_PIXELS; ++k) blend(alpha_of(exponents[k]), splat.colour, transmittance[k], pixels[k]);
            }
        }
    }
    UNROLL
    for (uint k = 0; k < THREAD_PIXELS; ++k) {
        if (tile.has_pixel(job.view, k)) store_pixel(job, pixel_index(job, tile.pixel) + k, pixels[k]);
    }
}
