// A splat's sums over eight pixels of a row, as the GPUs make them.
#pragma once
#include "projection.h"

// `u` is dL/d(ln alpha) in each pixel. `s` and `v` are the footprint's at the row's middle.
INLINE void add_pixel_row(INOUT(PixelSums) sums, INOUT(DetailSums) detail, IN_ARRAY(Real, u, TILE_SIZE), Real p, Real q,
                          Real r, Real s, Real v) {
    // Pixels k from the middle, left and right together: s is linear in k, so three sums do for all.
    Real plain = Real(0.0f), by_k = Real(0.0f), by_kk = Real(0.0f);
    UNROLL
    for (uint32_t step = 0; step < TILE_SIZE / 2; ++step) {
        const float k = step + 0.5f;
        const Real right = u[TILE_SIZE / 2 + step], left = u[TILE_SIZE / 2 - 1 - step];
        plain += right + left;
        by_k += k * (right - left);
        by_kk += k * k * (right + left);
    }
    const Real us = s * plain + p * by_k, uv = v * plain;
    sums.u += plain;
    sums.us += us;
    sums.uv += uv;
    sums.uss += s * us + p * (s * by_k + p * by_kk);
    sums.usv += v * us;
    sums.uvv += v * uv;
    const Real slope_x = p * s, slope_y = q * s + r * v;
    UNROLL
    for (uint32_t column = 0; column < TILE_SIZE; ++column) {
        const float k = column - 0.5f * (TILE_SIZE - 1);
        detail.add(u[column], slope_x + p * p * k, slope_y + q * p * k);
    }
}
