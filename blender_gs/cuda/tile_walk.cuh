// A warp's walk over the splats of one tile, which both blending kernels make.
//
// The warp looks through its bin's list for masks with its bit, and stages those splats in shared memory, 32
// at a time. A lane then blends them into two pixels, side by side.
#pragma once
#include "records.cuh"
#include "blending.h"
#include "overlap.h"

constexpr uint32_t TILES_IN_BIN = TILES_ACROSS_BIN * TILES_DOWN_BIN;
constexpr uint32_t LANE_PIXELS = 2, LANES_ACROSS = TILE_SIZE / LANE_PIXELS;
static_assert(LIST_LOADS * WARP <= SPARE_ENTRIES);
constexpr uint32_t QUEUE_SLOTS = 2 * WARP * LIST_LOADS;

struct Tile {
    uint32_t bin, bit, left, top;
    INLINE uint32_t lane_x() const { return left + lane_index() % LANES_ACROSS * LANE_PIXELS; }
    INLINE uint32_t lane_y() const { return top + lane_index() / LANES_ACROSS; }
    INLINE bool has_pixel(uint32_t k) const { return lane_x() + k < job.view.width && lane_y() < job.view.height; }
};

INLINE Tile numbered_tile(uint32_t number) {
    const uint32_t bin = scratch.bin_order[number / TILES_IN_BIN];
    const uint32_t within = number % TILES_IN_BIN;
    return {bin, 1u << within, bin % job.view.bins_x * BIN_WIDTH + within % TILES_ACROSS_BIN * TILE_SIZE,
            bin / job.view.bins_x * BIN_HEIGHT + within / TILES_ACROSS_BIN * TILE_SIZE};
}

INLINE uint64_t plane_size() { return uint64_t(job.view.width) * job.view.height; }

// An exponent lowered so far that an alpha under 1/255 underflows. The GPU then makes it zero with no comparison.
struct LoweredExponent {
    static constexpr float BY = 126.0f + LOG2_MIN_ALPHA;
    float value;
};

INLINE float alpha_of(LoweredExponent exponent) {
    return minimum(power_of_two(exponent.value) * (0x1p126f / 255.0f), MAX_ALPHA);
}

// A footprint measured from the tile's first pixel: s = s0 + p x + q y, and v = v0 + r y.
struct StagedSplat {
    float s0, p, q, v0, r, lowered_log_opacity;
    Vec3 colour;

    INLINE void exponents(LoweredExponent (&out)[LANE_PIXELS]) const {
        const float x = lane_index() % LANES_ACROSS * LANE_PIXELS, y = lane_index() / LANES_ACROSS;
        const float v = v0 + r * y, peak = lowered_log_opacity - v * v, s = s0 + p * x + q * y;
        out[0] = {peak - s * s};
        out[1] = {peak - (s + p) * (s + p)};
    }
};

struct WarpStage {
    float4 fronts[WARP], backs[WARP];
    float blues[WARP];
    uint32_t slots[WARP];
    uint32_t queue[QUEUE_SLOTS];  // a ring of slots found and not yet fetched
    float2 first_pixel;           // its centre; here to spare two registers

    INLINE StagedSplat splat(uint32_t index) const {
        const float4 front = fronts[index], back = backs[index];
        return {front.x, front.y, front.z, front.w, back.x, back.y, {back.z, back.w, blues[index]}};
    }
};

// Calls `round(first)` for each RoundSplats staged splats in turn, until every pixel has stopped. The last
// round is filled up with splats that draw nothing.
// With Prefetch the next records travel while these are blended, which takes nine registers.
template <uint32_t RoundSplats, bool Prefetch, class Round>
INLINE void walk_tile(Tile tile, WarpStage& stage, const float (&transmittance)[LANE_PIXELS], Round round) {
    uint32_t cursor = scratch.bin_starts[tile.bin];
    const uint32_t end = *bin_counter(tile.bin);
    uint32_t found = 0, taken = 0, slot = 0;
    Record record = {};
    if (lane_index() == 0) stage.first_pixel = make_float2(tile.left + 0.5f, tile.top + 0.5f);

    const auto fetch = [&] {
        for (; found - taken < WARP && cursor < end; cursor += LIST_LOADS * WARP) {
            uint2 entries[LIST_LOADS];
            const uint2* next = scratch.entries + cursor + lane_index();
            const int left = end - cursor - lane_index();
            UNROLL
            for (int k = 0; k < LIST_LOADS; ++k) entries[k] = __ldg(next + k * WARP);  // the buffer is padded for this
            UNROLL
            for (int k = 0; k < LIST_LOADS; ++k) {
                const uint2 entry = entries[k];
                const bool hit = ((entry.x & tile.bit) != 0) & (k * int(WARP) < left);
                const uint32_t hits = __ballot_sync(ALL_LANES, hit);
                const uint32_t place = (found + count_lower_lanes(hits)) % QUEUE_SLOTS;
                if (hit) stage.queue[place] = entry.y;
                found += __popc(hits);
            }
        }
        __syncwarp();
        const uint32_t count = min(found - taken, WARP);
        if (count > 0) {
            slot = stage.queue[(taken + min(lane_index(), count - 1)) % QUEUE_SLOTS];
            record = load_record(slot);
        }
        taken += count;
        return count;
    };

    for (uint32_t count = fetch(); count > 0;) {
        const Footprint& shape = record.footprint;
        const float dx = stage.first_pixel.x - shape.x, dy = stage.first_pixel.y - shape.y;
        const float log_opacity = lane_index() < count ? shape.log_opacity : 2.0f * LOG2_MIN_ALPHA;
        const Vec3 colour = record_colour(record.red_green, record.blue);
        __syncwarp();
        stage.fronts[lane_index()] = make_float4(shape.p * dx + shape.q * dy, shape.p, shape.q, shape.r * dy);
        stage.backs[lane_index()] = make_float4(shape.r, log_opacity - LoweredExponent::BY, colour.x, colour.y);
        stage.blues[lane_index()] = colour.z;
        stage.slots[lane_index()] = lane_index() < count ? slot : HIDDEN;
        __syncwarp();
        const uint32_t next_count = Prefetch ? fetch() : 0;
        for (uint32_t first = 0; first < count; first += RoundSplats) {
            round(first);
            if (__all_sync(ALL_LANES, maximum(transmittance[0], transmittance[1]) < MIN_TRANSMITTANCE)) return;
        }
        count = Prefetch ? next_count : fetch();
    }
}
