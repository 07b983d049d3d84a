// All that blending reads of a visible splat, in 32 bytes: one memory sector on a GPU.
#pragma once
#include "projection.h"

struct Record {
    Footprint footprint;
    Word red_green, blue;  // float16; the top half of `blue` is free
};

// NaN turns black, so that one bad splat cannot spoil the pixels behind it.
INLINE Real storable(Real value) {
    return select(UNLESS_NAN(value, value > 0.0f), minimum(value, Real(65504.0f)), Real(0.0f));
}

INLINE Record make_record(IN(Footprint) footprint, Vec3 colour) {
    return {footprint, pack_halves(storable(colour.x), storable(colour.y)), pack_halves(storable(colour.z), Real(0.0f))};
}

INLINE Vec3 record_colour(Word red_green, Word blue) {
    return {low_half(red_green), high_half(red_green), low_half(blue)};
}

// A channel that was clamped at zero gets no gradient.
INLINE Vec3 colour_clamp_backward(Vec3 colour, Vec3 dL_dcolour) {
    const Real zero = Real(0.0f);
    return {select(colour.x > 0.0f, dL_dcolour.x, zero), select(colour.y > 0.0f, dL_dcolour.y, zero),
            select(colour.z > 0.0f, dL_dcolour.z, zero)};
}
