// The BLEND_BACKWARD stage: sums each splat's screen gradients (PixelSums), with a warp for each tile.
//
// Summing nine values across a warp would cost more than the blending does. So a round has two halves. First a
// lane is two pixels, and leaves each splat's u and weight in shared memory. Then a lane is a quarter of the
// tile for one splat, and sums its 16 pixels in registers.
#pragma once
#include "tile_walk.cuh"
#include "pixel_row.h"

constexpr uint32_t ROUND_SPLATS = BACKWARD_ROUND;
constexpr uint32_t PARTS = WARP / ROUND_SPLATS, PART_ROWS = TILE_SIZE / PARTS, PART_LANES = WARP / PARTS;

// What one lane's two pixels leave for one splat: u, u, weight, weight. Padded against bank conflicts.
using RoundFragments = float4[ROUND_SPLATS][WARP + 1];

struct SplatSums : PixelSums {
    DetailSums detail;
};

// `fragments` and `dL_dcolour` start at the part's first pixel. The compiler drops the detail where it is unread.
INLINE SplatSums sum_part(const StagedSplat& splat, uint32_t part, const float4* fragments,
                          const Vec3 (*dL_dcolour)[LANE_PIXELS]) {
    SplatSums sums = {};
    UNROLL
    for (uint32_t row = 0; row < PART_ROWS; ++row) {
        float u[TILE_SIZE];
        UNROLL
        for (uint32_t column = 0; column < LANES_ACROSS; ++column) {
            const uint32_t lane = row * LANES_ACROSS + column;
            const float4 fragment = fragments[lane];
            u[2 * column] = fragment.x;
            u[2 * column + 1] = fragment.y;
            sums.dL_dcolour = sums.dL_dcolour + dL_dcolour[lane][0] * fragment.z + dL_dcolour[lane][1] * fragment.w;
        }
        const float y = part * PART_ROWS + row;
        const float s = splat.s0 + splat.p * (0.5f * (TILE_SIZE - 1)) + splat.q * y, v = splat.v0 + splat.r * y;
        add_pixel_row(sums, sums.detail, u, splat.p, splat.q, splat.r, s, v);
    }
    sums.dL_dcolour = colour_clamp_backward(splat.colour, sums.dL_dcolour);
    return sums;
}

// The total of one of Count values over the parts: value `part % Count`. In each step a lane hands over the
// half that it will not keep.
template <uint32_t Count, uint32_t Distance = 1>
INLINE float total_over_parts(const float* values, uint32_t part) {
    if constexpr (Distance == PARTS) {
        return values[0];
    } else {
        float kept[(Count + 1) / 2];
        UNROLL
        for (uint32_t k = 0; k < Count; k += 2) {
            const float low = values[k], high = values[Count > 1 ? k + 1 : k];
            const bool keeps_high = part & Distance;
            kept[k / 2] = (keeps_high ? high : low) + __shfl_xor_sync(ALL_LANES, keeps_high ? low : high, Distance * ROUND_SPLATS);
        }
        return total_over_parts<(Count + 1) / 2, 2 * Distance>(kept, part);
    }
}

template <bool Detailed>
INLINE void add_sums(const SplatSums& sums, uint32_t part, uint32_t slot) {
    constexpr uint32_t SECTOR = 8, TAIL = Detailed ? 4 : 1;
    const Vec3& colour = sums.dL_dcolour;
    const float values[] = {sums.u,   sums.us,  sums.uv,  sums.uss,           sums.usv,           sums.uvv,
                            colour.x, colour.y, colour.z, sums.detail.pull_x, sums.detail.pull_y, sums.detail.uu};
    float totals[SECTOR / PARTS];
    UNROLL
    for (uint32_t k = 0; k < SECTOR / PARTS; ++k) totals[k] = total_over_parts<PARTS>(values + k * PARTS, part);
    const float tail = total_over_parts<TAIL>(values + SECTOR, part);
    if (slot == HIDDEN) return;
    UNROLL
    for (uint32_t k = 0; k < SECTOR / PARTS; ++k) atomicAdd(scratch.sums + (slot * SECTOR + part) + k * PARTS, totals[k]);
    if (part < TAIL) atomicAdd(scratch.tail_sums + (slot * TAIL + part), tail);
}

INLINE SplatSums load_sums(uint32_t slot) {
    const float4* sums = reinterpret_cast<const float4*>(scratch.sums) + 2 * slot;
    const float4 front = sums[0], back = sums[1];
    const float4 tail = job.detailed ? reinterpret_cast<const float4*>(scratch.tail_sums)[slot]
                                     : make_float4(scratch.tail_sums[slot], 0.0f, 0.0f, 0.0f);
    return {{front.x, front.y, front.z, front.w, back.x, back.y, {back.z, back.w, tail.x}}, {tail.y, tail.z, tail.w}};
}

INLINE PixelGradient load_pixel_gradient(uint32_t x, uint32_t y) {
    const uint32_t index = y * job.view.width + x;
    const auto planes = [&](const float* first) {
        return Vec3{first[index], first[index + plane_size()], first[index + 2 * plane_size()]};
    };
    const float dL_dcoverage = job.coverage_gradient ? job.coverage_gradient[index] : 0.0f;
    const float coverage = job.coverage_gradient ? job.image[index + 3 * plane_size()] : 0.0f;
    return start_backward(job.view, {planes(job.image), coverage}, planes(job.image_gradient), dL_dcoverage);
}

template <bool Detailed>
INLINE void differentiate_tile() {
    __shared__ WarpStage stages[BACKWARD_WARPS];
    __shared__ RoundFragments all_fragments[BACKWARD_WARPS];
    const uint32_t warp = uniform_warp_index<BACKWARD_WARPS>();
    WarpStage& stage = stages[warp];
    RoundFragments& fragments = all_fragments[warp];
    const Tile tile = numbered_tile(blockIdx.x * BACKWARD_WARPS + warp);
    if (tile.left >= job.view.width || tile.top >= job.view.height || job.status->overflowed) return;

    PixelGradient pixels[LANE_PIXELS] = {};
    float transmittance[LANE_PIXELS] = {float(tile.has_pixel(0)), float(tile.has_pixel(1))};
    const uint32_t own = lane_index() % ROUND_SPLATS, part = lane_index() / ROUND_SPLATS;
#if SHARE_GRADIENTS
    __shared__ __align__(16) Vec3 shared_dL_dcolour[BACKWARD_WARPS][PARTS][PART_LANES + 2][LANE_PIXELS];
    auto& part_dL_dcolour = shared_dL_dcolour[warp][part];
#else
    Vec3 part_dL_dcolour[PART_LANES][LANE_PIXELS];
#endif
    UNROLL
    for (uint32_t k = 0; k < LANE_PIXELS; ++k) {
        if (tile.has_pixel(k)) pixels[k] = load_pixel_gradient(tile.lane_x() + k, tile.lane_y());
#if SHARE_GRADIENTS
        part_dL_dcolour[own][k] = pixels[k].dL_dcolour;
#else
        UNROLL
        for (uint32_t lane = 0; lane < PART_LANES; ++lane) {
            const auto from_lane = [&](float value) { return __shfl_sync(ALL_LANES, value, part * PART_LANES + lane); };
            const Vec3& d = pixels[k].dL_dcolour;
            part_dL_dcolour[lane][k] = {from_lane(d.x), from_lane(d.y), from_lane(d.z)};
        }
#endif
    }

    walk_tile<ROUND_SPLATS, BACKWARD_PREFETCH>(tile, stage, transmittance, [&](uint32_t first) {
        UNROLL
        for (uint32_t index = 0; index < ROUND_SPLATS; ++index) {
            const StagedSplat splat = stage.splat(first + index);
            LoweredExponent exponents[LANE_PIXELS];
            splat.exponents(exponents);
            const FragmentGradient left = blend_backward(exponents[0], splat.colour, transmittance[0], pixels[0]);
            const FragmentGradient right = blend_backward(exponents[1], splat.colour, transmittance[1], pixels[1]);
            fragments[index][lane_index()] = make_float4(left.u, right.u, left.weight, right.weight);
        }
        __syncwarp();
        const SplatSums sums = sum_part(stage.splat(first + own), part, &fragments[own][part * PART_LANES], part_dL_dcolour);
        add_sums<Detailed>(sums, part, stage.slots[first + own]);
        __syncwarp();
    });
}

KERNEL(BACKWARD_WARPS * WARP, BACKWARD_RESIDENT) blend_tiles_backward() { differentiate_tile<false>(); }
KERNEL(BACKWARD_WARPS * WARP, BACKWARD_RESIDENT - 1) blend_tiles_backward_detailed() {
    differentiate_tile<true>();
}
