// The stages with a thread per splat: the projection, and those that backpropagate through it.
//
// Arrays of splats are bound from the dispatch's first splat on, so that no binding need hold a whole model.
#pragma once
#include "pairs.slang"
#include "records.slang"

#include "relief.h"

uint first_word(uint words, uint3 group, uint thread) {
    const uint splat = group.x * GROUP_THREADS + thread;
    return splat / BLOCK_SPLATS * (words * BLOCK_SPLATS) + splat % BLOCK_SPLATS;
}

// Loading all the words before the first use keeps the memory system full.
#define FETCH(row, first, begin, end)                                                          \
    UNROLL for (int word = begin; word < int(SPLAT_WORDS); ++word) {                           \
        if (word < end) row.words[word] = asuint(load(first + word * BLOCK_SPLATS));           \
    }
#define USED_WORDS (int(SH_REST_WORD) + sh_words(sh_degree))

uint slots_of(Model model) { return divide_up(model.count, BLOCK_SPLATS) * BLOCK_SPLATS; }

// bin_box counts on NaN failing its comparisons, which a shader does not promise.
bool is_finite(Projection in) {
    const Footprint f = in.footprint;
    return is_finite(f.x + f.y + f.p + f.q + f.r + f.log_opacity + in.variance_x + in.variance_y + in.depth);
}

groupshared Atomic<uint> visible_in_group;

KERNEL(project_splats, GROUP_THREADS) {
    const Job job = load_job();
    const uint splat = group_number(group) * GROUP_THREADS + thread, slot = job.model.first_slot + splat;
    const ParameterPointer stored = job.model.parameters + first_word(SPLAT_WORDS, group, thread);
    if (thread == 0) visible_in_group.store(0);
    barrier();
    uint4 place = 0;
    if (splat < job.model.count) {
        Row row = {};
        FETCH(row, stored, 0, int(SH_DC_WORD))
        const DeepProjection projection = project_for(variant != 0, job, row);
        const BinBox box = bin_box(job.view, projection.shape);
        if (box.visible && is_finite(projection.shape)) {
            FETCH(row, stored, int(SH_DC_WORD), USED_WORDS)
            const Vec3 colour = drawn_colour(sh_degree, variant != 0, job, row, projection.shape);
            store_record(slot, make_record(projection.shape.footprint, colour));
            const Relief relief = projection.relief;
            if (variant != 0 && is_given(job.deep.depth))
                reliefs_binding[slot] = float4(relief.centre, relief.by_s, relief.by_v, relief.thinness);
            if (job.output == OUTPUT_PLANES) {  // a backward pass may follow
                UNROLL
                for (uint k = 0; k < 3; ++k) sums_binding[3 * slot + k] = 0.0f;
            }
            const uint size = (box.last_x - box.first_x + 1) | (box.last_y - box.first_y + 1) << 16;
            place = uint4(depth_key(job.view, projection.order), box.first_x | box.first_y << 16, size, 0);
            visible_in_group.add(1);
        }
    }
    if (splat < slots_of(job.model)) places_binding[slot] = place;
    barrier();
    if (visible_in_group.load() == 0) return;
    if (thread == 0) counters_binding[0].add(visible_in_group.load());
    add_pairs(job, thread, place, 0, false);
}

struct SeenSplat {
    bool has_work;  // some splat of its block was seen
    bool visible;
    uint number;
    PixelSums sums;
    DetailSums detail;
};

groupshared Atomic<uint> seen_blocks;

SeenSplat seen_splat(Job job, uint3 group, uint thread) {
    if (thread == 0) seen_blocks.store(0);
    barrier();
    SeenSplat splat = {};
    splat.number = group_number(group) * GROUP_THREADS + thread;
    const uint slot = job.model.first_slot + splat.number, block_bit = 1u << thread / BLOCK_SPLATS;
    if (splat.number < job.model.count && !has_overflowed(job)) splat.visible = places_binding[slot].z != 0;
    if (splat.visible) {
        seen_blocks.or(block_bit);
        const float4 front = sums_binding[3 * slot], middle = sums_binding[3 * slot + 1], back = sums_binding[3 * slot + 2];
        splat.sums = {front.x, front.y, front.z, front.w, middle.x, middle.y, Vec3(middle.z, middle.w, back.x)};
        splat.detail = {back.y, back.z, back.w};
    }
    barrier();
    splat.has_work = (seen_blocks.load() & block_bit) != 0;
    return splat;
}

Row parameters_of(Job job, uint3 group, uint thread) {
    const ParameterPointer stored = job.model.parameters + first_word(SPLAT_WORDS, group, thread);
    Row row = {};
    FETCH(row, stored, 0, USED_WORDS)
    return row;
}

KERNEL(update_splats, GROUP_THREADS) {
    const Job job = load_job();
    const SeenSplat splat = seen_splat(job, group, thread);
    if (splat.number == 0 && !has_overflowed(job)) STATUS(job, STEPS_DONE).add(1);
    if (!splat.has_work) return;
    const StatisticPointer stored_statistics = job.statistics + first_word(STATISTIC_WORDS, group, thread);
    AdamUpdate adam = {};
    adam.adam = job.adam;
    adam.parameters = parameters_of(job, group, thread);
    adam.parameters_out = job.model.parameters + first_word(SPLAT_WORDS, group, thread);
    adam.moments_out = job.moments + first_word(SPLAT_WORDS, group, thread);
    FETCH(adam.moments, adam.moments_out, 0, USED_WORDS)
    Row statistics = {};
    FETCH(statistics, stored_statistics, 0, int(MAX_RADIUS_WORD + 1))
    adam.start(splat.number);
    const Row parameters = adam.parameters;
    add_statistics(statistics, stored_statistics, splat.visible, splat_backward(sh_degree, job, parameters, splat.sums, adam));
    if (job.detailed != 0) add_detail_statistics(job.view, stored_statistics, splat.detail);
}

KERNEL(add_depth_gradients, GROUP_THREADS) {
    const Job job = load_job();
    const SeenSplat splat = seen_splat(job, group, thread);
    if (!splat.has_work) return;
    const MomentPointer moments = job.moments + first_word(SPLAT_WORDS, group, thread);
    depth_backward(job, parameters_of(job, group, thread), splat.sums, splat.number, moments);
}

KERNEL(tally_splats, GROUP_THREADS) {
    const Job job = load_job();
    const SeenSplat splat = seen_splat(job, group, thread);
    if (splat.has_work) add_tally(job.statistics + first_word(STATISTIC_WORDS, group, thread), splat.sums, splat.detail.uu);
}

// Leaves the gradients of unseen blocks as they are: zero, in a new buffer.
KERNEL(write_gradients, GROUP_THREADS) {
    const Job job = load_job();
    const SeenSplat splat = seen_splat(job, group, thread);
    if (!splat.has_work) return;
    const GradientPointer gradients = job.gradients + first_word(GRADIENT_WORDS, group, thread);
    write_splat_gradients(sh_degree, job, parameters_of(job, group, thread), splat.sums, gradients);
}
