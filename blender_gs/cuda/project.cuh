// The PROJECT stage, with a thread per splat. It writes the splat's record, its box of bins and its depth key.
#pragma once
#include "pairs.cuh"
#include "degrees.h"
#include "relief.h"

// Presents a splat's bounding sphere as if it were an opaque splat, for culling. It reads only position and scales.
template <class Row>
struct BoundingBall {
    const Row& row;
    INLINE Word operator[](uint32_t word) const {
        if (word < LOG_SCALE_WORD) return row[word];
        if (word >= ROTATION_WORD) return as_word(word == OPACITY_WORD ? 100.0f : word == ROTATION_WORD ? 1.0f : 0.0f);
        const Vec3 log_scale = read_vec3(row, LOG_SCALE_WORD);
        return as_word(maximum(maximum(log_scale.x, log_scale.y), log_scale.z) + 0.01f);
    }
};

template <bool IsDeep>
INLINE void project_splat() {
    const uint32_t splat = thread_index(), slot = job.model.first_slot + splat;
    if (splat - lane_index() >= job.model.count) return;
    const uint32_t* stored = first_word<SPLAT_WORDS>(job.model.parameters, splat);
    LoadedRow<SPLAT_WORDS> row;
    // Most blocks are far out of view, and this kernel's time is that of its reads.
    constexpr bool CULLS = EARLY_CULL && !IsDeep;  // a blur or a style may reach beyond the ball
    row.fetch(stored, 0, CULLS ? ROTATION_WORD : SH_DC_WORD);
    if (CULLS) {
        const BoundingBall<decltype(row)> ball = {row};
        if (!__any_sync(ALL_LANES, bin_box(job.view, project(job, ball)).visible)) {
            scratch.depth_keys[slot] = HIDDEN;
            return;
        }
        row.fetch(stored, ROTATION_WORD, SH_DC_WORD);
    }

    const DeepProjection projection = project_for(IsDeep, job, row);
    const BinBox bins = bin_box(job.view, projection.shape);
    const bool visible = bins.visible && splat < job.model.count;
    scratch.depth_keys[slot] = visible ? depth_key(job.view, projection.order) : HIDDEN;
    if (!__any_sync(ALL_LANES, visible)) return;

    const uint32_t size = (bins.last_x - bins.first_x + 1) | (bins.last_y - bins.first_y + 1) << 16;
    const uint2 box = make_uint2(bins.first_x | bins.first_y << 16, visible ? size : 0);
    if (visible) {
        Vec3 colour;
        with_degree(job.model.sh_degree, [&](auto degree) {
            row.fetch(stored, SH_DC_WORD, SH_REST_WORD + sh_words(degree.VALUE));
            colour = drawn_colour(degree.VALUE, IsDeep, job, row, projection.shape);
        });
        store_record(slot, make_record(projection.shape.footprint, colour));
        const Relief& relief = projection.relief;
        if (IsDeep && job.deep.depth)
            scratch.reliefs[slot] = make_float4(relief.centre, relief.by_s, relief.by_v, relief.thinness);
    }
    scratch.boxes[slot] = box;
    if (job.output == OUTPUT_PLANES) {  // a backward pass may follow
        const float4 zeros = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
        float4* block_sums = reinterpret_cast<float4*>(scratch.sums) + 2 * (slot - lane_index());
        block_sums[lane_index()] = block_sums[WARP + lane_index()] = zeros;
        if (job.detailed) reinterpret_cast<float4*>(scratch.tail_sums)[slot] = zeros;
        else scratch.tail_sums[slot] = 0.0f;
    }
    count_pairs(box, slot - lane_index());
}

KERNEL(PROJECT_THREADS, PROJECT_RESIDENT) project_splats() { project_splat<false>(); }
KERNEL(PROJECT_THREADS) project_splats_deep() { project_splat<true>(); }
