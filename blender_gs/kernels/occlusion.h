// Finds the splats of a long bin that no pixel can show, so that a GPU can drop them before it blends.
//
// A scene seen from afar falls in a few bins, and the threads of one tile would blend its million splats one by one:
// the pixels at its rim are opaque late or never. So the bin's sorted list is cut into segments, which are all worked on at once.
//   1. Each segment sums its splats' optical depth in each pixel.
//   2. Each pixel adds up the segments, to find the one by whose end it is opaque for certain.
//   3. A segment keeps the splats that reach a pixel which was not yet opaque when the segment began.
//   4. The kept splats close ranks.
// What is dropped would have had no weight, so the picture and its gradients stay the same.
#pragma once
#include "deep_blending.h"

constexpr uint32_t BIN_PIXELS = BIN_WIDTH * BIN_HEIGHT;
constexpr uint32_t MOST_BOX_PIXELS = 256;  // a larger splat is kept, and is not counted on to hide anything
constexpr float DEPTH_UNITS = 65536.0f;    // in an optical depth that halves the light
constexpr uint32_t OPAQUE_DEPTH = 15u * 65536u;  // a third of MIN_TRANSMITTANCE, for rounding
constexpr float EXPONENT_ROUNDING = 2e-3f;
constexpr uint32_t NEVER_OPAQUE = 0xFFFFFFFFu;

// Every BIN_PIXELS-th pair of the frame is a mark, and a long bin has a segment for each of its marks.
// So the marks can number the thread blocks, and a scratch array as long as the pairs has a value for each mark and pixel.
struct Segment {
    bool exists;
    uint32_t bin, bin_start, bin_end, first_mark;
    uint32_t number, siblings;  // `siblings` counts this one too
    uint32_t begin, end;        // its pairs
};

INLINE Segment segment_at(IN(Job) job, uint32_t mark, uint32_t bin, uint32_t bin_start, uint32_t bin_end) {
    const uint32_t first_mark = (bin_start + BIN_PIXELS - 1) / BIN_PIXELS;
    const uint32_t siblings = greater((bin_end + BIN_PIXELS - 1) / BIN_PIXELS - first_mark, 1u), number = mark - first_mark;
    const uint32_t length = (bin_end - bin_start + siblings - 1) / siblings;
    const uint32_t begin = lesser(bin_start + number * length, bin_end);
    const bool exists = bin_end - bin_start > job.long_bin && number < siblings;
    return {exists, bin, bin_start, bin_end, first_mark, number, siblings, begin, lesser(begin + length, bin_end)};
}

INLINE bool has_pixel_order(IN(Job) job) { return is_given(job.deep.depth) && job.deep.order == ORDER_PIXEL; }

// Whether a splat's depth at each pixel (its Relief) matters here.
INLINE bool needs_ranks(IN(Job) job) { return has_pixel_order(job) || is_given(job.deep.limit); }

// What one splat does in one pixel.
struct Touch {
    uint32_t pixel;          // in the bin
    bool may_show;           // unless something hides it
    uint32_t optical_depth;  // the least that it adds
    uint32_t key;            // of its depth there, in per-pixel order
};

// The pixels of a bin that a splat's box reaches.
struct PixelBox {
    Footprint shape;
    Relief relief;
    uint32_t left, top, width, count;

    INLINE bool is_small() READ_ONLY { return count <= MOST_BOX_PIXELS; }

    INLINE Touch touch(IN(Job) job, uint32_t number) READ_ONLY {
        const uint32_t row = to_word((float(number) + 0.5f) * reciprocal(float(width)));
        const uint32_t x = left + number - row * width, y = top + row;
        const float dx = float(x) + 0.5f - shape.x, dy = float(y) + 0.5f - shape.y;
        const float s = shape.p * dx + shape.q * dy, v = shape.r * dy, exponent = shape.log_opacity - s * s - v * v;
        Touch out = {y % BIN_HEIGHT * BIN_WIDTH + x % BIN_WIDTH, exponent + EXPONENT_ROUNDING >= LOG2_MIN_ALPHA, 0u, 0u};
        if (!out.may_show) return out;
        float alpha = alpha_of(exponent - EXPONENT_ROUNDING);
        Vec3 unused = {};
        if (is_given(job.deep.depth)) shade(job.deep.style, alpha, unused);
        const float rank = relief.at(s, v), thinness = has_pixel_order(job) ? SHEET : relief.thinness;
        if (has_pixel_order(job)) out.key = depth_key(job.view, depth_of(job.view, rank));
        if (is_given(job.deep.limit)) {
            DeepPixel pixel = {};
            pixel.start(job.view, 1.0f, load(job.deep.limit + (output_row(job, y) * job.view.width + x)));
            out.may_show = pixel.transmittance > 0.0f && way_to(pixel.cut.band_end(), rank, thinness) > 0.0f;
            alpha = pixel.cut.add(alpha, rank, thinness);
        }
        out.optical_depth = to_word(maximum(-DEPTH_UNITS * log_two(1.0f - alpha), 0.0f));
        return out;
    }
};

INLINE PixelBox pixel_box(IN(View) view, uint32_t bin, IN(Footprint) shape, IN(Relief) relief) {
    const uint32_t bin_left = bin % view.bins_x * BIN_WIDTH, bin_top = bin / view.bins_x * BIN_HEIGHT;
    const float half_height = square_root(squared_reach(shape) + EXPONENT_ROUNDING) * reciprocal(shape.r);
    const float half_width = half_height * square_root(shape.q * shape.q + shape.r * shape.r) * reciprocal(shape.p);
    const float left = maximum(-round_down(half_width + 0.5f - shape.x), float(bin_left));
    const float top = maximum(-round_down(half_height + 0.5f - shape.y), float(bin_top));
    const float right = minimum(round_down(shape.x + 0.5f + half_width), float(lesser(bin_left + BIN_WIDTH, view.width)));
    const float bottom = minimum(round_down(shape.y + 0.5f + half_height), float(lesser(bin_top + BIN_HEIGHT, view.height)));
    const uint32_t width = to_word(maximum(right - left, 0.0f)), height = to_word(maximum(bottom - top, 0.0f));
    return {shape, relief, to_word(left), to_word(top), width, width * height};
}

// Where in its bin a pixel has stopped for certain.
struct Stop {
    uint32_t last_segment;
    // In per-pixel order, a splat of a later segment may still come before those that made the pixel opaque.
    uint32_t farthest_key;

    INLINE bool reaches(uint32_t segment, IN(Touch) touch) READ_ONLY {
        return touch.may_show && (segment <= last_segment || touch.key < farthest_key);
    }

    // Takes in the segments' sums, front to back.
    INLINE MUTATING void add(uint32_t segment, uint32_t optical_depth, uint32_t key, INOUT(uint32_t) total) {
        if (last_segment != NEVER_OPAQUE) return;
        total += optical_depth;
        farthest_key = greater(farthest_key, key);
        if (total >= OPAQUE_DEPTH) last_segment = segment;
    }
};
