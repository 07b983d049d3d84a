// Element kernels under CUDA: a thread for each element.
#pragma once
#include "grid.h"
#include "lane.cuh"
#include "scratch.h"

using Floats = const float*;
using Words = const uint32_t*;
using Bytes = const uint8_t*;
using FloatsOut = float*;
using WordsOut = uint32_t*;
using BytesOut = uint8_t*;
struct Counters {
    uint32_t* words;
};

template <class T, class Value>
INLINE void put(T* array, uint32_t index, Value value) { array[index] = T(value); }
INLINE void add_atomically(Counters counters, uint32_t index, uint32_t amount) { atomicAdd(counters.words + index, amount); }

#include "one_element.h"

// In constant memory rather than arguments, so that one recorded graph serves every launch.
template <class Arguments>
struct Call {
    Arguments arguments;
    Grid grid;
};

#define ELEMENT_KERNEL(function, Arguments)                                                                    \
    __constant__ Call<Arguments> function##_call;                                                              \
    KERNEL(ELEMENT_THREADS) launch_##function() {                                                              \
        const Grid& grid = function##_call.grid;                                                               \
        const uint32_t count = grid.width * grid.height * grid.depth;                                          \
        for (uint32_t index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) \
            function(function##_call.arguments, element_at(index, grid.width, grid.height, grid.depth));       \
    }
