// The number types that kernels/numbers.h asks for, as one thread of a shader.
#pragma once

#define INLINE  // the driver inlines everything
#define UNROLL [ForceUnroll]
#define KEEP_ROLLED
#define constexpr static const

typedef float Real;
typedef uint Word;
typedef bool Mask;

INLINE float opaque(float value) { return value; }
INLINE uint opaque(uint value) { return value; }
INLINE bool any_lane(Mask mask) { return mask; }
INLINE float lesser(float a, float b) { return min(a, b); }
INLINE uint lesser(uint a, uint b) { return min(a, b); }
INLINE int lesser(int a, int b) { return min(a, b); }
INLINE float greater(float a, float b) { return max(a, b); }
INLINE uint greater(uint a, uint b) { return max(a, b); }
INLINE int greater(int a, int b) { return max(a, b); }
INLINE Real minimum(Real a, Real b) { return min(a, b); }
INLINE Real maximum(Real a, Real b) { return max(a, b); }
INLINE Real absolute(Real value) { return abs(value); }
INLINE Real round_down(Real value) { return floor(value); }
INLINE Real square_root(Real value) { return sqrt(value); }
INLINE Real inverse_square_root(Real value) { return rsqrt(value); }
INLINE Real reciprocal(Real value) { return 1.0f / value; }
INLINE Real power_of_two(Real value) { return exp2(value); }
INLINE Real log_two(Real value) { return log2(value); }
INLINE Real as_real(Word word) { return asfloat(word); }
INLINE Word as_word(Real value) { return asuint(value); }
INLINE Word to_word(Real value) { return Word(value); }
INLINE Real to_real(Word word) { return Real(word); }

// In WGSL, Slang's own conversions would ask the card for 16-bit arithmetic, which not all have.
float2 unpack_halves(Word word) {
    __target_switch {
        case wgsl: __intrinsic_asm "unpack2x16float($0)";
        default: return f16tof32(uint2(word, word >> 16));
    }
}
Word pack_halves(Real low, Real high) {
    __target_switch {
        case wgsl: __intrinsic_asm "pack2x16float(vec2<f32>($0, $1))";
        default: return f32tof16(low) | f32tof16(high) << 16;
    }
}
INLINE Real low_half(Word word) { return unpack_halves(word).x; }
INLINE Real high_half(Word word) { return unpack_halves(word).y; }
