// The number types that kernels/numbers.h asks for, as SIMD vectors.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define UNROLL _Pragma("clang loop unroll(full)")
#define KEEP_ROLLED _Pragma("clang loop unroll(disable)")

// With 128-bit registers a vector is two of them, which hides latency and keeps a row of pixels in one vector.
#ifndef LANES
#ifdef __AVX512F__
#define LANES 16
#else
#define LANES 8
#endif
#endif

template <class T, int Count = LANES>
using Vector = T __attribute__((ext_vector_type(Count)));
using Real = Vector<float>;
using Word = Vector<uint32_t>;
using Mask = Vector<int32_t>;

template <class T>
INLINE T lesser(T a, T b) {
    return a < b ? a : b;
}
template <class T>
INLINE T greater(T a, T b) {
    return a > b ? a : b;
}
INLINE uint32_t divide_up(uint32_t value, uint32_t divisor) { return (value + divisor - 1) / divisor; }

template <class T>
INLINE T read_as(const void* from) {
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}
INLINE Real load(const float* from) { return read_as<Real>(from); }
INLINE Word load(const uint32_t* from) { return read_as<Word>(from); }
INLINE void store(float* to, Real value) { __builtin_memcpy(to, &value, sizeof value); }
INLINE void store(uint32_t* to, Word value) { __builtin_memcpy(to, &value, sizeof value); }

INLINE Real as_real(Word value) { return __builtin_bit_cast(Real, value); }
INLINE Word as_word(Real value) { return __builtin_bit_cast(Word, value); }
INLINE Real to_real(Mask value) { return __builtin_convertvector(value, Real); }
INLINE Real to_real(Word value) { return to_real(__builtin_bit_cast(Mask, value)); }
INLINE Word to_word(Real value) { return __builtin_bit_cast(Word, __builtin_convertvector(value, Mask)); }

INLINE Real select(Mask mask, Real a, Real b) { return mask ? a : b; }
INLINE Word select(Mask mask, Word a, Word b) { return mask ? a : b; }

// Hides where a value came from. The compiler would otherwise use AVX's masked stores, which take AMD's
// processors ten times as long.
template <class T>
INLINE T opaque(T value) {
#if defined(__AVX__) && LANES == 8
    asm("" : "+x"(value));
#endif
    return value;
}

// Where `a` is NaN these give `b`, as CUDA's do.
#ifdef __aarch64__
INLINE Real minimum(Real a, Real b) { return __builtin_elementwise_minnum(a, b); }
INLINE Real maximum(Real a, Real b) { return __builtin_elementwise_maxnum(a, b); }
#else
INLINE Real minimum(Real a, Real b) { return lesser(a, b); }
INLINE Real maximum(Real a, Real b) { return greater(a, b); }
#endif
INLINE Real absolute(Real value) { return __builtin_elementwise_abs(value); }
INLINE Real round_down(Real value) { return __builtin_elementwise_floor(value); }
INLINE Real square_root(Real value) { return __builtin_elementwise_sqrt(value); }
INLINE Real reciprocal(Real value) { return 1.0f / value; }
INLINE Real inverse_square_root(Real value) { return 1.0f / square_root(value); }

// Adding this rounds a float to a whole number, and leaves that number in the low bits.
constexpr float ROUNDER = 0x1.8p23f;

// 2^f for |f| <= 1/2, to 2e-7.
INLINE Real power_of_fraction(Real f) {
    return 1.0f + f * (0.69314700f + f * (0.24022242f + f * (0.055507337f + f * (0.0096715129f + f * 0.0013264727f))));
}

INLINE Real power_of_two(Real value) {
    value = lesser(Real(128.0f), greater(Real(-127.0f), value));  // in this order NaN stays NaN
    const Real rounded = value + (ROUNDER + 127.0f);
    return power_of_fraction(value - (rounded - (ROUNDER + 127.0f))) * as_real(as_word(rounded) << 23);
}

// By the series of artanh, on a mantissa between the roots of 1/2 and 2. Zero gives -127.
INLINE Real log_two(Real value) {
    const Mask exponent = __builtin_bit_cast(Mask, as_word(value) - as_word(Real(0.70710678f))) >> 23;
    const Real mantissa = as_real(as_word(value) - __builtin_bit_cast(Word, exponent << 23));
    const Real t = (mantissa - 1.0f) / (mantissa + 1.0f), tt = t * t;
    return to_real(exponent) + t * (2.8853901f + tt * (0.96179669f + tt * (0.57707802f + tt * 0.41219858f)));
}

// Between float and the float16 in a Word's low half. Without F16C the compiler would call a function for each lane.
#if defined(__F16C__) || defined(__aarch64__)
INLINE Real low_half(Word word) {
    const auto bits = __builtin_convertvector(word, Vector<uint16_t>);
    return __builtin_convertvector(__builtin_bit_cast(Vector<_Float16>, bits), Real);
}
INLINE Word to_half(Real value) {
    const auto halves = __builtin_convertvector(value, Vector<_Float16>);
    return __builtin_convertvector(__builtin_bit_cast(Vector<uint16_t>, halves), Word);
}
#else
constexpr uint32_t HALF_BIAS_GAP = (127 - 15) << 23, HALF_INFINITY = 0x7C00;
INLINE Real low_half(Word word) {
    const Word size = word & 0x7FFFu;
    const Word normal = (size << 13) + select(size >= HALF_INFINITY, Word(2 * HALF_BIAS_GAP), Word(HALF_BIAS_GAP));
    return as_real(select(size < 0x400u, as_word(to_real(size) * 0x1p-24f), normal) | (word & 0x8000u) << 16);
}
INLINE Word to_half(Real value) {
    const Real size = absolute(value);
    const Word normal = (as_word(size) - HALF_BIAS_GAP + 0xFFFu + (as_word(size) >> 13 & 1u)) >> 13;
    const Word finite = select(size < 0x1p-14f, as_word(size + 0.5f) - as_word(Real(0.5f)), normal);
    const Word special = select(size == size, Word(HALF_INFINITY), Word(0x7E00u));
    return select(size < 65520.0f, finite, special) | (as_word(value) >> 16 & 0x8000u);
}
#endif
INLINE Real high_half(Word word) { return low_half(word >> 16); }
INLINE Word pack_halves(Real low, Real high) { return to_half(low) | to_half(high) << 16; }
