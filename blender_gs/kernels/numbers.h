// The number types that the shared mathematics is written over, and small vectors of them.
//
// Before including any header here, a back end defines, lane by lane:
//   Real, Word, Mask      float, uint32_t and bool under CUDA; SIMD vectors on the CPU, with C's operators
//   INLINE, UNROLL        how to declare a function, and how to unroll a loop
//   select(mask, a, b)    for Real and for Word
//   minimum, maximum, absolute, round_down, square_root, inverse_square_root, reciprocal
//   lesser, greater       for Word, and for plain numbers
//   power_of_two, log_two    good to about 1e-6; power_of_two takes any input, infinities too
//   as_real, as_word      the same bits as the other type
//   to_word, to_real      the same value, for whole numbers from 0 to 2^31
//   low_half, high_half, pack_halves    a Word as two float16
//   any_lane              whether a Mask holds in any lane
//   opaque                the same Real or Word, for a choice that is stored over one of its own inputs
//   load, store           consecutive lanes at a float or uint32_t pointer
#pragma once
#include "constants.h"
#include "language.h"

constexpr float LOG2_E = 1.4426950408889634f;

struct Vec3 {
    Real x, y, z;
};

INLINE Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
INLINE Vec3 operator*(Vec3 a, Real factor) { return {a.x * factor, a.y * factor, a.z * factor}; }
INLINE Real dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE Vec3 cross(Vec3 a, Vec3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

INLINE Real clamp(Real value, Real low, Real high) { return minimum(maximum(value, low), high); }
INLINE Real exponential(Real value) { return power_of_two(value * LOG2_E); }

// These look at the bits, since a shader compiler may assume that no float is ever NaN or infinite.
INLINE Mask is_finite(Real value) { return (as_word(value) & 0x7FFFFFFFu) < 0x7F800000u; }
INLINE Mask is_nan(Real value) { return (as_word(value) & 0x7FFFFFFFu) > 0x7F800000u; }
