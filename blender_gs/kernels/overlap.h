// Which bins and tiles a splat reaches, and its place in the depth order.
#pragma once
#include "projection.h"

constexpr uint32_t TILES_ACROSS_BIN = BIN_WIDTH / TILE_SIZE, TILES_DOWN_BIN = BIN_HEIGHT / TILE_SIZE;
constexpr uint32_t DEPTH_KEY_BITS = 30;

// Alpha reaches 1/255 where s^2 + v^2 is at most this. The slack keeps rounding from losing a pixel.
INLINE Real squared_reach(IN(Footprint) footprint) { return footprint.log_opacity - LOG2_MIN_ALPHA + 1e-3f; }

struct BinBox {
    Mask visible;  // false for any NaN or infinity too; the rest is meaningful only where true
    Word first_x, first_y, last_x, last_y;
};

INLINE BinBox bin_box(IN(View) view, IN(Projection) projection) {
    IN(Footprint) footprint = projection.footprint;
    const Real reach = squared_reach(footprint) * (1.0f / WHITENING);
    const Real half_width = square_root(reach * projection.variance_x);
    const Real half_height = square_root(reach * projection.variance_y);
    // The outermost pixels whose centres are inside.
    const Real left = -round_down(half_width + 0.5f - footprint.x), right = round_down(footprint.x - 0.5f + half_width);
    const Real top = -round_down(half_height + 0.5f - footprint.y), bottom = round_down(footprint.y - 0.5f + half_height);
    const Real last_column = Real(float(view.width - 1)), last_row = Real(float(view.height - 1)), zero = Real(0.0f);
    BinBox box;
    box.visible = (projection.depth >= view.near_depth) & (projection.depth <= view.far_depth) &
                  (projection.depth < 3e38f) & (reach > 0.0f) & (footprint.p > 0.0f) & (left <= right) &
                  (top <= bottom) & (right >= 0.0f) & (bottom >= 0.0f) & (left <= last_column) & (top <= last_row);
    box.first_x = to_word(clamp(left, zero, last_column)) / BIN_WIDTH;
    box.last_x = to_word(clamp(right, zero, last_column)) / BIN_WIDTH;
    box.first_y = to_word(clamp(top, zero, last_row)) / BIN_HEIGHT;
    box.last_y = to_word(clamp(bottom, zero, last_row)) / BIN_HEIGHT;
    return box;
}

// Keeps float32's whole order from 2^-64 to 2^63, in DEPTH_KEY_BITS bits.
INLINE Word depth_key(IN(View) view, Real depth) {
    // An orthographic view may start behind its camera.
    const Real ahead = view.near_depth < 0.0f ? depth - view.near_depth : depth;
    return as_word(clamp(ahead, Real(0x1p-64f), Real(0x1p63f))) - as_word(Real(0x1p-64f));
}

// The first and last column of pixels in which an ellipse meets some rows.
struct Span {
    Mask cut;
    Real left, right;
};

// Cuts the ellipse with a band of rows in closed form, as in Speedy-Splat (Hanson et al. 2025).
struct Ellipse {
    Real q, r, reach, inverse_p, half_height, rightmost_dy, centre_column;

    INLINE Real half_chord(Real dy) READ_ONLY { return square_root(maximum(reach - r * r * dy * dy, Real(0.0f))); }

    // The first row's pixel centres are `row_dy` below the ellipse's.
    INLINE Span span(Real row_dy, float rows) READ_ONLY {
        const Real low = maximum(row_dy, -half_height), high = minimum(row_dy + (rows - 1.0f), half_height);
        const Real left_dy = clamp(-rightmost_dy, low, high), right_dy = clamp(rightmost_dy, low, high);
        const Real left = -round_down((half_chord(left_dy) + q * left_dy) * inverse_p - centre_column);
        const Real right = round_down((half_chord(right_dy) - q * right_dy) * inverse_p + centre_column);
        return {Mask((low <= high) & (left <= right)), left, right};
    }
};

// Columns count from `origin`.
INLINE Ellipse ellipse_of(IN(Footprint) footprint, Real origin) {
    const Real q = footprint.q, r = footprint.r, reach = squared_reach(footprint), inverse_p = reciprocal(footprint.p);
    const Real half_height = square_root(reach) * reciprocal(r);
    return {q, r, reach, inverse_p, half_height, -q * half_height * inverse_square_root(q * q + r * r),
            footprint.x - 0.5f - origin};
}

INLINE Word tile_of(Real column) { return to_word(clamp(column, Real(0.0f), Real(BIN_WIDTH - 1.0f))) / TILE_SIZE; }

// Bit row * TILES_ACROSS_BIN + column is set for each tile that the ellipse cuts, in the bin with this corner.
INLINE Word tile_mask(IN(Footprint) footprint, Real bin_left, Real bin_top) {
    const Ellipse ellipse = ellipse_of(footprint, bin_left);
    Word mask = Word(0u);
    UNROLL
    for (uint32_t row = 0; row < TILES_DOWN_BIN; ++row) {
        const Span span = ellipse.span(bin_top - footprint.y + (row * TILE_SIZE + 0.5f), TILE_SIZE);
        const Mask cut = span.cut & (span.right >= 0.0f) & (span.left < float(BIN_WIDTH));
        const Word tiles = (Word(2u) << tile_of(span.right)) - (Word(1u) << tile_of(span.left));
        mask |= select(cut, tiles << (row * TILES_ACROSS_BIN), Word(0u));
    }
    return mask;
}
