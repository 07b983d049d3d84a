// A pixel of a deep frame: it has a depth and a depth limit, and may put its splats in its own order.
//
// A back end passes over a bin's splats while `wants` holds for some pixel. Per-pixel order uses depth peeling (PEELS):
// the back end then calls `end_pass`, and starts again while that holds for some pixel. A rank is a measure of depth,
// defined in relief.h.
#pragma once
#include "blending.h"
#include "depth_cut.h"
#include "record.h"
#include "relief.h"

constexpr float RIM_SHADE = 0.7f;  // how much darker an ellipsoid is where it turns away

INLINE void shade(uint32_t style, INOUT(Real) alpha, INOUT(Vec3) colour) {
    if (style != STYLE_ELLIPSOIDS) return;
    colour = colour * (1.0f - RIM_SHADE * reciprocal(maximum(255.0f * alpha, Real(1.0f))));
    alpha = select(alpha > 0.0f, Real(MAX_ALPHA), Real(0.0f));
}

struct DeepPixel {
    Pixel pixel;
    DepthCut cut;
    Real transmittance;
    // A weighted sum until half of the light is gone, and from then on the rank at which that happened. A mean
    // would put the edge of every object somewhere between it and what lies behind.
    Real rank;

    STATIC_CONSTANT bool PEELS = false;

    // A pixel beyond the image starts with no light.
    INLINE MUTATING void start(IN(View) view, Real light, Real depth_limit) {
        transmittance = select(depth_limit <= view.near_depth, Real(0.0f), light);
        cut.start(view, select(UNLESS_NAN(depth_limit, depth_limit < NO_DEPTH), rank_of(view, depth_limit), Real(NO_DEPTH)));
        pixel = {};
        rank = Real(0.0f);
    }

    INLINE MUTATING void add(Real alpha, Real splat_rank, Real thinness, Vec3 colour, bool is_limited) {
        settle(is_limited ? cut.add(alpha, splat_rank, thinness) : alpha, splat_rank, colour);
    }

    // Whether splats from this depth key on can still matter.
    INLINE Mask wants(IN(View) view, uint32_t key) READ_ONLY { return transmittance >= MIN_TRANSMITTANCE; }

    INLINE Real depth(IN(View) view) READ_ONLY {
        const Real typical = select(transmittance > 0.5f, rank * reciprocal(pixel.coverage), rank);
        const Real found = clamp(depth_of(view, minimum(typical, cut.limit)), Real(view.near_depth), Real(view.far_depth));
        return select(pixel.coverage > 0.0f, found, as_real(Word(0x7F800000u)));
    }

    INLINE Pixel result() READ_ONLY {
        const Real gain = cut.gain(pixel.coverage);
        return {pixel.colour * gain, pixel.coverage * gain};
    }

    INLINE MUTATING void settle(Real alpha, Real splat_rank, Vec3 colour) {
        const Mask undecided = transmittance > 0.5f;
        const Real weight = blend(alpha, colour, transmittance, pixel);
        rank = opaque(select(undecided, select(transmittance > 0.5f, rank + weight * splat_rank, splat_rank), rank));
    }
};

constexpr int KEPT = 16;        // fragments in a pass
constexpr float SHEET = 1e15f;  // the thinness (see Relief) of a fragment with no thickness

// A fragment that waits to be blended, in three words so that a GPU keeps them all in registers.
struct Layer {
    Real rank;
    Word red_green, blue_alpha;
    INLINE Real alpha() READ_ONLY { return to_real(blue_alpha >> 16) * (1.0f / 65535.0f); }
};

// Each pass blends the nearest few fragments that are left. Equal ranks keep the bin's order. In such an
// order a fragment is a sheet, with no thickness to cut.
struct OrderedPixel {
    DeepPixel blended;
    Real floor, blended_at_floor, ties_to_skip;  // the rank that earlier passes reached
    Layer nearest[KEPT];

    STATIC_CONSTANT bool PEELS = true;

    INLINE Real depth(IN(View) view) READ_ONLY { return blended.depth(view); }
    INLINE Pixel result() READ_ONLY { return blended.result(); }

    INLINE MUTATING void start(IN(View) view, Real light, Real depth_limit) {
        blended.start(view, light, depth_limit);
        floor = Real(-NO_DEPTH);
        blended_at_floor = Real(0.0f);
        start_pass(blended.transmittance >= MIN_TRANSMITTANCE);
    }

    INLINE MUTATING void add(Real alpha, Real splat_rank, Real thinness, Vec3 colour, bool is_limited) {
        const Mask exists = alpha > 0.0f, tied = exists & (splat_rank == floor);
        const Mask is_new = (exists & (splat_rank > floor)) | (tied & (ties_to_skip <= 0.0f));
        ties_to_skip -= select(tied, Real(1.0f), Real(0.0f));
        if (!any_lane(is_new & (splat_rank < nearest[KEPT - 1].rank))) return;
        insert({select(is_new, splat_rank, Real(NO_DEPTH)), pack_halves(colour.x, colour.y),
                pack_halves(colour.z, Real(0.0f)) | to_word(alpha * 65535.0f + 0.5f) << 16});
    }

    INLINE Mask wants(IN(View) view, uint32_t key) READ_ONLY {
        constexpr uint32_t ROUNDING = 64;
        const Real farthest = nearest[KEPT - 1].rank;
        return (farthest > -NO_DEPTH) & (depth_key(view, depth_of(view, farthest)) + ROUNDING >= key);
    }

    // Returns whether another pass is needed.
    INLINE MUTATING Mask end_pass() {
        const Layer last = nearest[KEPT - 1];
        blended_at_floor = select(last.rank == floor, blended_at_floor, Real(0.0f));
        floor = last.rank;
        UNROLL
        for (int k = 0; k < KEPT; ++k) {
            const Layer layer = nearest[k];
            const Real alpha = blended.cut.add(layer.alpha(), layer.rank, Real(SHEET));
            blended.settle(alpha, layer.rank, record_colour(layer.red_green, layer.blue_alpha));
            blended_at_floor += select(layer.rank == floor, Real(1.0f), Real(0.0f));
        }
        const Mask goes_on = (last.alpha() > 0.0f) & (blended.transmittance >= MIN_TRANSMITTANCE);
        start_pass(goes_on);
        return goes_on;
    }

    // Empty places lie at the end of the cut's band, or before everything in a pixel that is done.
    INLINE MUTATING void start_pass(Mask is_open) {
        ties_to_skip = blended_at_floor;
        const Real end = minimum(blended.cut.band_end(), Real(NO_DEPTH));
        UNROLL
        for (int k = 0; k < KEPT; ++k) nearest[k] = {select(is_open, end, Real(-NO_DEPTH)), Word(0u), Word(0u)};
    }

    INLINE MUTATING void insert(IN(Layer) added) {
        Layer before = added;  // what a place gets if it is moved up
        UNROLL
        for (int k = 0; k < KEPT; ++k) {
            const Layer held = nearest[k];
            const Mask moves = added.rank < held.rank;
            nearest[k] = {opaque(minimum(before.rank, held.rank)), opaque(select(moves, before.red_green, held.red_green)),
                          opaque(select(moves, before.blue_alpha, held.blue_alpha))};
            before = {maximum(held.rank, added.rank), select(moves, held.red_green, added.red_green),
                      select(moves, held.blue_alpha, added.blue_alpha)};
        }
    }
};
