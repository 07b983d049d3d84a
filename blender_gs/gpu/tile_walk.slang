// A workgroup's walk over the splats of 16x8 pixels, which all the blending kernels make.
//
// It looks through its bin's list for masks with either of its two bits, and stages those splats in workgroup memory,
// a batch at a time. A thread then blends them into two pixels, side by side.
#pragma once
#include "records.slang"

typedef float Sample;
#include "blending.h"
#include "overlap.h"

static const uint TILE_THREADS = 64, THREAD_PIXELS = 2, THREADS_ACROSS = 2 * TILE_SIZE / THREAD_PIXELS;
static const uint BATCH = 32, ROUND = 4;
static const uint LIST_LOADS = 4, HIT_WORDS = TILE_THREADS * LIST_LOADS / 32, QUEUE_SLOTS = 2 * TILE_THREADS * LIST_LOADS;
static const uint NO_SLOT = 0xFFFFFFFFu;

struct Tile {
    bool has_work;
    Bin bin;
    uint bits;
    uint2 corner, pixel;  // its first, and this thread's first
    float2 offset;        // between the two

    bool has_pixel(View view, uint k) { return pixel.x + k < view.width && pixel.y < view.height; }
};

Tile tile_of_group(Job job, uint3 group, uint thread) {
    const uint number = group_number(group), first_bit = number % GROUPS_IN_BIN * 2;
    Tile tile;
    tile.bin = numbered_bin(bins_binding[1 + number / GROUPS_IN_BIN].w);
    tile.bits = 3u << first_bit;
    tile.corner = uint2(tile.bin.number % job.view.bins_x * BIN_WIDTH, tile.bin.number / job.view.bins_x * BIN_HEIGHT) +
                  uint2(first_bit % TILES_ACROSS_BIN, first_bit / TILES_ACROSS_BIN) * TILE_SIZE;
    const uint2 offset = uint2(thread % THREADS_ACROSS * THREAD_PIXELS, thread / THREADS_ACROSS);
    tile.pixel = tile.corner + offset;
    tile.offset = float2(offset);
    tile.has_work = totals().fit != 0 && tile.corner.x < job.view.width && tile.corner.y < job.view.height;
    return tile;
}

// A footprint measured from the tile's first pixel: s = s0 + p x + q y, and v = v0 + r y.
struct StagedSplat {
    float s0, p, q, v0, r, log_opacity;
    Vec3 colour;

    float2 exponents(float2 offset) {
        const float v = v0 + r * offset.y, s = s0 + p * offset.x + q * offset.y;
        return (log_opacity - v * v) - float2(s * s, (s + p) * (s + p));
    }
};

groupshared float4 staged_fronts[BATCH], staged_backs[BATCH];
groupshared float staged_blues[BATCH];
groupshared uint staged_slots[BATCH];
groupshared uint slot_queue[QUEUE_SLOTS];  // a ring of slots found and not yet staged
// A bit for each entry being looked at. Of three sets in turn, one is filled, one read and one cleared.
groupshared Atomic<uint> hit_bits[3 * HIT_WORDS];
static uint hit_set = 0;

groupshared Atomic<uint> votes[2];
static uint ballot_number = 0;

// Returns whether any thread votes true. All threads must call this, and it is a barrier too.
bool group_any(bool vote) {
    ++ballot_number;
    if (vote) votes[ballot_number % 2].store(ballot_number);
    barrier();
    return votes[ballot_number % 2].load() == ballot_number;
}

// Call this before the first walk or vote.
void clear_group_memory(uint thread) {
    if (thread < 3 * HIT_WORDS) hit_bits[thread].store(0);
    if (thread < 2) votes[thread].store(0);
    barrier();
}

StagedSplat staged_splat(uint index) {
    const float4 front = staged_fronts[index], back = staged_backs[index];
    return {front.x, front.y, front.z, front.w, back.x, back.y, Vec3(back.z, back.w, staged_blues[index])};
}

struct Walk {
    uint looked_at, found, taken;

    [mutating] void look_further(Tile tile, uint thread) {
        uint slots[LIST_LOADS], hits = 0;
        UNROLL
        for (uint k = 0; k < LIST_LOADS; ++k) {
            const uint index = looked_at + thread * LIST_LOADS + k;
            const uint2 entry = pairs_binding[tile.bin.start + min(index, tile.bin.count - 1)];
            slots[k] = entry.y;
            if ((entry.x & tile.bits) != 0 && index < tile.bin.count) hits |= 1u << k;
        }
        const uint own_word = thread * LIST_LOADS / 32, own_bit = thread * LIST_LOADS % 32;
        if (hits != 0) hit_bits[hit_set * HIT_WORDS + own_word].or(hits << own_bit);
        barrier();
        uint place = found;
        UNROLL
        for (uint word = 0; word < HIT_WORDS; ++word) {
            const uint bits = hit_bits[hit_set * HIT_WORDS + word].load();
            if (word == own_word) place = found + countbits(bits & ((1u << own_bit) - 1));
            found += countbits(bits);
        }
        UNROLL
        for (uint k = 0; k < LIST_LOADS; ++k) {
            if ((hits >> k & 1) != 0) slot_queue[place++ % QUEUE_SLOTS] = slots[k];
        }
        if (thread < HIT_WORDS) hit_bits[(hit_set + 2) % 3 * HIT_WORDS + thread].store(0);
        hit_set = (hit_set + 1) % 3;
        looked_at += TILE_THREADS * LIST_LOADS;
    }

    // Stages the next splats, and returns how many: none once the list ends, or no thread `wants` more.
    // The batch is filled up with splats that draw nothing.
    [mutating] uint stage_batch(Tile tile, uint thread, bool wants) {
        if (!group_any(wants)) return 0;
        while (found - taken < BATCH && looked_at < tile.bin.count) look_further(tile, thread);
        barrier();
        const uint count = min(found - taken, BATCH);
        if (thread < BATCH && count > 0) {
            const uint slot = slot_queue[(taken + min(thread, count - 1)) % QUEUE_SLOTS];
            const Record record = load_record(slot);
            const Footprint shape = record.footprint;
            const float2 d = float2(tile.corner) + 0.5f - float2(shape.x, shape.y);
            const Vec3 colour = record_colour(record.red_green, record.blue);
            const float log_opacity = thread < count ? shape.log_opacity : 2.0f * LOG2_MIN_ALPHA;
            staged_fronts[thread] = float4(shape.p * d.x + shape.q * d.y, shape.p, shape.q, shape.r * d.y);
            staged_backs[thread] = float4(shape.r, log_opacity, colour.x, colour.y);
            staged_blues[thread] = colour.z;
            staged_slots[thread] = thread < count ? slot : NO_SLOT;
        }
        barrier();
        taken += count;
        return count;
    }
};

bool is_lit(float transmittance[THREAD_PIXELS]) { return max(transmittance[0], transmittance[1]) >= MIN_TRANSMITTANCE; }
