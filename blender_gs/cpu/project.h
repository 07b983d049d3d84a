// The PROJECT stage: projects splats to the screen, a SIMD vector of them at a time.
//
// Each visible splat gets a record of its footprint and colour, a depth key, and the box of screen bins that it
// reaches. With IsDeep, for a frame with depth, it also gets a relief: its depth as a plane over the screen.
#pragma once
#include "frame.h"
#include "degrees.h"
#include "relief.h"

// Appends the records of the lanes in the bit mask `chosen`. It may overwrite one record past them.
INLINE SplatRecord* append_records(SplatRecord* to, const Record& record, uint32_t chosen) {
    const Footprint& f = record.footprint;
    const Real words[8] = {f.x, f.y, f.p, f.q, f.r, f.log_opacity, as_real(record.red_green), as_real(record.blue)};
    UNROLL
    for (int part = 0; part < OCTETS; ++part) {
        Octet rows[8];
        UNROLL
        for (int word = 0; word < 8; ++word) rows[word] = octet(words[word], part);
        transpose(rows);
        UNROLL
        for (int lane = 0; lane < 8; ++lane) {
            __builtin_memcpy(to, &rows[lane], sizeof *to);
            to += chosen >> (8 * part + lane) & 1;
        }
    }
    return to;
}

INLINE void append_reliefs(SplatRelief* to, const Relief& relief, uint32_t chosen) {
    for (; chosen; chosen &= chosen - 1) {
        const uint32_t lane = __builtin_ctz(chosen);
        *to++ = {relief.centre[lane], relief.by_s[lane], relief.by_v[lane], relief.thinness[lane]};
    }
}

template <int Degree, bool IsDeep>
INLINE void project_block(Frame& frame, const Job& job, uint32_t model_block) {
    const uint32_t block = job.model.first_slot / BLOCK_SPLATS + model_block;
    BlockPlaces& places = frame.places[block];
    SplatRecord* records = frame.records + size_t(block) * BLOCK_SPLATS;
    BlockSummary summary = {};
    for (uint32_t lane = 0; lane < BLOCK_SPLATS; lane += LANES) {
        const uint32_t splat = model_block * BLOCK_SPLATS + lane;
        const StoredRow row = {first_word<SPLAT_WORDS>(job.model.parameters, splat)};
        prefetch_share(job.model.parameters, model_block + 2, lane, SH_DC_WORD);
        const DeepProjection projection = project_for(IsDeep, job, row);
        const BinBox box = bin_box(job.view, projection.shape);
        const Mask visible = box.visible & (lane_numbers() + splat < job.model.count);
        const uint32_t visible_bits = lane_bits(visible);
        if (!visible_bits) continue;
        // Prefetch the next block's colours only here, since blocks next to a visible one are likely to be visible.
        prefetch_share(job.model.parameters + SH_DC_WORD * BLOCK_SPLATS, model_block + 1, lane,
                       3 + sh_words(Degree));
        const Word bins = (box.last_x - box.first_x + 1u) * (box.last_y - box.first_y + 1u);
        summary.visible |= visible_bits << lane;
        summary.pairs += __builtin_reduce_add(select(visible, bins, Word(0u)));
        store(places.depth_keys + lane, depth_key(job.view, projection.order));
        store(places.columns + lane, box.first_x | box.last_x << 16);
        store(places.rows + lane, box.first_y | box.last_y << 16);
        if (IsDeep) append_reliefs(frame.reliefs + (records - frame.records), projection.relief, visible_bits);
        const Vec3 colour = drawn_colour(Degree, IsDeep, job, row, projection.shape);
        records = append_records(records, make_record(projection.shape.footprint, colour), visible_bits);
    }
    frame.summaries[block] = summary;
}

template <bool IsDeep>
bool project_splats(Frame& frame, const Job& shared_job) {
    const uint32_t blocks = shared_job.slot_count / BLOCK_SPLATS;
    if (!frame.summaries.reserve(blocks) || !frame.places.reserve(blocks) ||
        !frame.records.reserve(shared_job.slot_count) || !frame.reliefs.reserve(IsDeep * shared_job.slot_count))
        return false;
    with_degree(shared_job.model.sh_degree, [&](auto degree) {
        for_block_runs(frame.pool, divide_up(shared_job.model.count, BLOCK_SPLATS), [&](uint32_t first, uint32_t end) {
            const Job job = shared_job;  // no store can alias a copy, so its values stay out of the loop
            for (uint32_t block = first; block < end; ++block) project_block<degree.VALUE, IsDeep>(frame, job, block);
        });
    });
    return true;
}
