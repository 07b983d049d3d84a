// The BLEND_BACKWARD stage: sums each splat's screen gradients (PixelSums), with a workgroup for each tile.
//
// A round of four splats has three parts. First a thread is two pixels, and leaves each splat's u and weight in
// workgroup memory. Then it is eight pixels of one splat, and sums them. Then it is one sum of one splat, and totals
// the sixteen parts. Only a whole batch's totals go to the card's memory.
#pragma once
#include "tile_walk.slang"

#include "pixel_row.h"

static const uint PARTS = TILE_THREADS / ROUND, PART_THREADS = TILE_THREADS / PARTS, SUM_WORDS = 12;
static const uint FRAGMENT_PITCH = TILE_THREADS + 1;  // odd, against bank conflicts

// What a thread's two pixels leave for one splat: u, u, weight, weight. Then the parts' sums, in the same places.
groupshared float4 fragments[ROUND * FRAGMENT_PITCH];
groupshared float batch_sums[BATCH * SUM_WORDS];

PixelGradient load_pixel_gradient(Job job, uint index) {
    const uint plane = plane_size(job);
    Pixel image = {Vec3(load(job.image + index), load(job.image + (index + plane)), load(job.image + (index + 2 * plane))), 0.0f};
    const image_gradient_place gradient = job.image_gradient + index;
    float dL_dcoverage = 0.0f;
    if (is_given(job.coverage_gradient)) {
        dL_dcoverage = load(job.coverage_gradient + index);
        image.coverage = load(job.image + (index + 3 * plane));
    }
    return start_backward(job.view, image, Vec3(load(gradient), load(gradient + plane), load(gradient + 2 * plane)), dL_dcoverage);
}

void sum_part(StagedSplat splat, uint part, uint first_fragment, Vec3 dL_dcolour[TILE_SIZE]) {
    PixelSums sums = {};
    DetailSums detail = {};
    float u[TILE_SIZE];
    UNROLL
    for (uint k = 0; k < PART_THREADS; ++k) {
        const float4 fragment = fragments[first_fragment + k];
        u[2 * k] = fragment.x;
        u[2 * k + 1] = fragment.y;
        sums.dL_dcolour = sums.dL_dcolour + dL_dcolour[2 * k] * fragment.z + dL_dcolour[2 * k + 1] * fragment.w;
    }
    const float x = float(part % 2 * TILE_SIZE) + 0.5f * (TILE_SIZE - 1), y = float(part / 2);
    add_pixel_row(sums, detail, u, splat.p, splat.q, splat.r, splat.s0 + splat.p * x + splat.q * y, splat.v0 + splat.r * y);
    if (variant == 0) detail = {};
    const Vec3 colour = colour_clamp_backward(splat.colour, sums.dL_dcolour);
    fragments[first_fragment] = float4(sums.u, sums.us, sums.uv, sums.uss);
    fragments[first_fragment + 1] = float4(sums.usv, sums.uvv, colour.x, colour.y);
    fragments[first_fragment + 2] = float4(colour.z, detail.pull_x, detail.pull_y, detail.uu);
}

// There are no float atomics. A thread takes a sum out of memory, adds to it and puts it back; what another thread
// has put there meanwhile is then this one's to add. So threads that meet merge their work, and none waits.
void add_batch_sums(uint thread, uint count) {
    static const uint EACH = BATCH * SUM_WORDS / TILE_THREADS;
    uint places[EACH], pending[EACH];
    UNROLL
    for (uint k = 0; k < EACH; ++k) {
        const uint index = k * TILE_THREADS + thread;
        places[k] = staged_slots[index / SUM_WORDS] * SUM_WORDS + index % SUM_WORDS;
        pending[k] = index < count * SUM_WORDS ? asuint(batch_sums[index]) : 0;
    }
    for (uint left = 1; left != 0;) {
        uint taken[EACH] = {};
        UNROLL
        for (uint k = 0; k < EACH; ++k) {
            if (pending[k] != 0) taken[k] = sums_binding_atomic[places[k]].exchange(0);
        }
        left = 0;
        UNROLL
        for (uint k = 0; k < EACH; ++k) {
            if (pending[k] != 0) pending[k] = sums_binding_atomic[places[k]].exchange(asuint(asfloat(pending[k]) + asfloat(taken[k])));
            left |= pending[k];
        }
    }
}

KERNEL(blend_tiles_backward, TILE_THREADS) {
    const Job job = load_job();
    const Tile tile = tile_of_group(job, group, thread);
    if (!tile.has_work || tile.bin.count == 0) return;
    clear_group_memory(thread);
    PixelGradient pixels[THREAD_PIXELS] = {};
    float transmittance[THREAD_PIXELS] = {};
    UNROLL
    for (uint k = 0; k < THREAD_PIXELS; ++k) {
        if (tile.has_pixel(job.view, k)) {
            pixels[k] = load_pixel_gradient(job, tile.pixel.y * job.view.width + tile.pixel.x + k);
            transmittance[k] = 1.0f;
        }
        const Vec3 d = pixels[k].dL_dcolour;
        fragments[THREAD_PIXELS * thread + k] = float4(d.x, d.y, d.z, 0.0f);
    }
    barrier();
    const uint own = thread % ROUND, part = thread / ROUND;
    Vec3 part_dL_dcolour[TILE_SIZE];
    UNROLL
    for (uint k = 0; k < TILE_SIZE; ++k) {
        const float4 d = fragments[part * TILE_SIZE + k];
        part_dL_dcolour[k] = Vec3(d.x, d.y, d.z);
    }

    Walk walk = {};
    bool is_open = true;
    for (uint count = BATCH; count == BATCH && is_open;) {
        count = walk.stage_batch(tile, thread, true);
        uint first = 0;
        for (; first < count && is_open; first += ROUND) {
            UNROLL
            for (uint index = 0; index < ROUND; ++index) {
                const StagedSplat splat = staged_splat(first + index);
                const float2 exponents = splat.exponents(tile.offset);
                const FragmentGradient left = blend_backward(exponents.x, splat.colour, transmittance[0], pixels[0]);
                const FragmentGradient right = blend_backward(exponents.y, splat.colour, transmittance[1], pixels[1]);
                fragments[index * FRAGMENT_PITCH + thread] = float4(left.u, right.u, left.weight, right.weight);
            }
            barrier();
            sum_part(staged_splat(first + own), part, own * FRAGMENT_PITCH + part * PART_THREADS, part_dL_dcolour);
            barrier();
            if (part < SUM_WORDS) {
                float total = 0.0f;
                UNROLL
                for (uint k = 0; k < PARTS; ++k) total += fragments[own * FRAGMENT_PITCH + k * PART_THREADS + part / 4][part % 4];
                batch_sums[(first + own) * SUM_WORDS + part] = total;
            }
            is_open = group_any(is_lit(transmittance));
        }
        add_batch_sums(thread, min(first, count));
    }
}
