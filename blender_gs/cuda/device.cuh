// What every kernel starts from: the job, and the shared mathematics' number types as one CUDA thread.
#pragma once
#include <cuda_fp16.h>

#include "job.h"
#include "scratch.h"
#include "tuning.cuh"

// In constant memory rather than arguments, so that a recorded graph can be replayed with another camera.
__constant__ Job job;
__constant__ Scratch scratch;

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

constexpr uint32_t WARP = 32, ALL_LANES = 0xFFFFFFFFu;
constexpr uint32_t HIDDEN = 0xFFFFFFFFu;  // the depth key of a splat that is not drawn
static_assert(BLOCK_SPLATS == WARP);

INLINE uint32_t lane_index() { return threadIdx.x % WARP; }
INLINE uint32_t warp_index() { return threadIdx.x / WARP; }
INLINE uint32_t thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
INLINE uint32_t count_lower_lanes(uint32_t lanes) { return __popc(lanes & ((1u << lane_index()) - 1)); }

// The shuffle shows the compiler that all lanes agree, which spares it checks for divergence.
template <uint32_t Warps>
INLINE uint32_t uniform_warp_index() { return Warps == 1 ? 0 : __shfl_sync(ALL_LANES, warp_index(), 0); }

// A splat's words in registers. Loading them all before the first use keeps the memory system full.
template <int Words>
struct LoadedRow {
    Word words[Words];
    INLINE void fetch(const uint32_t* first, int begin = 0, int end = Words) {
        UNROLL
        for (int word = begin; word < end; ++word) words[word] = first[word * BLOCK_SPLATS];
    }
    INLINE Word operator[](int word) const { return words[word]; }
};
