// Element kernels on the CPU: a vector's lanes are neighbours in a row.
#pragma once
#include "lanes.h"
#include "system.h"

#include "grid.h"
#include "numbers.h"

using Floats = const float*;
using Words = const uint32_t*;
using Bytes = const uint8_t*;
using FloatsOut = float*;
using WordsOut = uint32_t*;
using BytesOut = uint8_t*;
struct Counters {
    uint32_t* words;
};

// Lanes past the end of a row repeat its last element, so their gathers and scatters stay in bounds and correct.
struct Element {
    Word x, index;
    uint32_t y, z, row, width, height, depth;
    uint32_t first_x, lanes;
};

struct Pair {
    Real first, second;
};

// Bytes are widened to Words.
template <class T>
struct Widened {
    using Type = Word;
};
template <>
struct Widened<float> {
    using Type = Real;
};
template <class T>
using Wide = typename Widened<T>::Type;

template <class T>
INLINE Wide<T> gather(const T* array, Word index) {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 4)
        return __builtin_bit_cast(Wide<T>, __builtin_ia32_gathersiv16sf(Real(0.0f), array, __builtin_bit_cast(Mask, index), -1, 4));
#endif
    Wide<T> values;
    UNROLL
    for (int lane = 0; lane < LANES; ++lane) values[lane] = array[index[lane]];
    return values;
}

template <class T>
INLINE Wide<T> read_consecutive(const T* first) { return __builtin_convertvector(read_as<Vector<T>>(first), Wide<T>); }

template <class T>
INLINE Wide<T> read(const T* array, const Element& at, uint32_t start) {
    if (at.lanes == LANES) [[likely]]
        return read_consecutive(array + (start + at.first_x));
    return gather(array, start + at.x);
}
template <class T>
INLINE Wide<T> read(const T* array, const Element& at) { return read(array, at, at.row); }

template <class T>
INLINE Wide<T> read_clamped(const T* array, const Element& at, uint32_t start, int shift, uint32_t length) {
    const int first = int(at.first_x) + shift;
    if (at.lanes == LANES && first >= 0 && first + LANES <= int(length)) [[likely]]
        return read_consecutive(array + (start + first));
    const Mask x = lesser(greater(__builtin_bit_cast(Mask, at.x) + shift, Mask(0)), Mask(int(length) - 1));
    return gather(array, start + __builtin_bit_cast(Word, x));
}

INLINE Pair unzip(Vector<float, 2 * LANES> values) { return {values.even, values.odd}; }

// One load of eight bytes for each lane takes half the time of two gathers.
INLINE Pair gather_pair(Floats array, Word index) {
#ifdef __AVX512F__
    using Doubles = Vector<double, 8>;
    const Mask places = __builtin_bit_cast(Mask, index);
    const Doubles halves[] = {__builtin_ia32_gathersiv8df(Doubles(0.0), array, places.lo, -1, 4),
                              __builtin_ia32_gathersiv8df(Doubles(0.0), array, places.hi, -1, 4)};
    return unzip(read_as<Vector<float, 2 * LANES>>(halves));
#else
    Vector<double> pairs;
    UNROLL
    for (int lane = 0; lane < LANES; ++lane) pairs[lane] = read_as<double>(array + index[lane]);
    return unzip(__builtin_bit_cast(Vector<float, 2 * LANES>, pairs));
#endif
}

INLINE Pair read_pair(Floats array, const Element& at, uint32_t start) {
    if (at.lanes == LANES) [[likely]]
        return unzip(read_as<Vector<float, 2 * LANES>>(array + (start + 2 * at.first_x)));
    return gather_pair(array, start + 2u * at.x);
}

template <class T>
INLINE void write(T* array, const Element& at, uint32_t start, Wide<T> values) {
    const auto narrowed = __builtin_convertvector(values, Vector<T>);
    T* const first = array + (start + at.first_x);
    if (at.lanes == LANES) [[likely]]
        __builtin_memcpy(first, &narrowed, sizeof narrowed);
    else __builtin_memcpy(first, &narrowed, at.lanes * sizeof(T));
}
template <class T>
INLINE void write(T* array, const Element& at, Wide<T> values) { write(array, at, at.row, values); }

template <class T>
INLINE void scatter(T* array, Word index, Wide<T> values, Mask where) {
    for (uint32_t left = lane_bits(where); left; left &= left - 1) {
        const int lane = __builtin_ctz(left);
        array[index[lane]] = T(values[lane]);
    }
}

INLINE void count_up(Counters counters, const Element& at, Word index, Word amount) {
    for (uint32_t left = lane_bits(amount != 0u) & ((1u << at.lanes) - 1); left; left &= left - 1) {
        const int lane = __builtin_ctz(left);
        __atomic_fetch_add(counters.words + index[lane], amount[lane], __ATOMIC_RELAXED);
    }
}

// Vectors are numbered row by row. The arguments are copied so that no store can seem to change them.
template <class Arguments, class Function>
INLINE void run_vectors(const Arguments arguments, const Grid grid, uint32_t begin, uint32_t end, Function function) {
    const uint32_t in_row = divide_up(grid.width, LANES);
    for (uint32_t row = begin / in_row; row * in_row < end; ++row) {
        const uint32_t y = row % grid.height, z = row / grid.height, start = row * grid.width;
        const uint32_t last = lesser(in_row, end - row * in_row);
        for (uint32_t vector = greater(begin, row * in_row) - row * in_row; vector < last; ++vector) {
            const uint32_t first_x = vector * LANES, lanes = lesser<uint32_t>(LANES, grid.width - first_x);
            const Word x = lesser(first_x + lane_numbers(), Word(grid.width - 1));
            function(arguments, Element{x, start + x, y, z, start, grid.width, grid.height, grid.depth, first_x, lanes});
        }
    }
}

#define ELEMENT_KERNEL(function, Arguments)                                                                     \
    EXPORT void launch_##function(const Arguments* arguments, const Grid* grid, uint32_t begin, uint32_t end) { \
        run_vectors(*arguments, *grid, begin, end, [](const Arguments& given, const Element& at) { function(given, at); }); \
    }
