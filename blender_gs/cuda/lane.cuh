// The number types that kernels/numbers.h asks for, as one CUDA thread.
#pragma once
#include <cuda_fp16.h>

#include "constants.h"

#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

using Real = float;
using Word = uint32_t;
using Mask = bool;

template <class T>
INLINE T select(Mask mask, T chosen, T other) { return mask ? chosen : other; }
template <class T>
INLINE T opaque(T value) { return value; }
template <class T>
INLINE T lesser(T a, T b) { return a < b ? a : b; }
template <class T>
INLINE T greater(T a, T b) { return a > b ? a : b; }
INLINE bool any_lane(Mask mask) { return mask; }
INLINE Real minimum(Real a, Real b) { return fminf(a, b); }
INLINE Real maximum(Real a, Real b) { return fmaxf(a, b); }
INLINE Real absolute(Real value) { return fabsf(value); }
INLINE Real round_down(Real value) { return floorf(value); }
// The build's fast-math option makes each of these one instruction.
INLINE Real square_root(Real value) { return sqrtf(value); }
INLINE Real inverse_square_root(Real value) { return rsqrtf(value); }
INLINE Real reciprocal(Real value) { return 1.0f / value; }
INLINE Real power_of_two(Real value) { return exp2f(value); }
INLINE Real log_two(Real value) { return log2f(value); }
INLINE Real as_real(Word word) { return __uint_as_float(word); }
INLINE Word as_word(Real value) { return __float_as_uint(value); }
INLINE Word to_word(Real value) { return Word(value); }
INLINE Real to_real(Word word) { return Real(word); }
INLINE Real low_half(Word word) { return __half2float(__ushort_as_half(uint16_t(word))); }
INLINE Real high_half(Word word) { return low_half(word >> 16); }
INLINE Word pack_halves(Real low, Real high) {
    return __half_as_ushort(__float2half_rn(low)) | Word(__half_as_ushort(__float2half_rn(high))) << 16;
}
template <class T>
INLINE T load(const T* address) { return *address; }
template <class T>
INLINE void store(T* address, T value) { *address = value; }
