// What an element kernel reads and writes with, where a thread has one element: on every GPU.
// The back end first defines the arrays' types, and for each `array[index]` and `put(array, index, value)`.
#pragma once
#include "numbers.h"

struct Element {
    Word x, index;
    uint32_t y, z, row, width, height, depth;
};

INLINE Element element_at(uint32_t index, uint32_t width, uint32_t height, uint32_t depth) {
    const uint32_t x = index % width, rows = index / width;
    return {x, index, rows % height, rows / height, index - x, width, height, depth};
}

struct Pair {
    Real first, second;
};

#define DEFINE_READS(Kind, Value)                                                                             \
    INLINE Value gather(Kind array, Word index) { return array[index]; }                                      \
    INLINE Value read(Kind array, Element at) { return array[at.index]; }                                     \
    INLINE Value read(Kind array, Element at, uint32_t start) { return array[start + at.x]; }                 \
    INLINE Value read_clamped(Kind array, Element at, uint32_t start, int shift, uint32_t length) {           \
        return array[start + uint32_t(lesser(greater(int(at.x) + shift, 0), int(length) - 1))];               \
    }

#define DEFINE_WRITES(Kind, Value)                                                                            \
    INLINE void write(Kind array, Element at, Value value) { put(array, at.index, value); }                   \
    INLINE void write(Kind array, Element at, uint32_t start, Value value) { put(array, start + at.x, value); } \
    INLINE void scatter(Kind array, Word index, Value value, Mask where) {                                    \
        if (where) put(array, index, value);                                                                  \
    }

DEFINE_READS(Floats, Real)
DEFINE_READS(Words, Word)
DEFINE_READS(Bytes, Word)
DEFINE_WRITES(FloatsOut, Real)
DEFINE_WRITES(WordsOut, Word)
DEFINE_WRITES(BytesOut, Word)

INLINE Pair gather_pair(Floats array, Word index) { return {array[index], array[index + 1]}; }
INLINE Pair read_pair(Floats array, Element at, uint32_t start) { return gather_pair(array, start + 2 * at.x); }

INLINE void count_up(Counters counters, Element at, Word index, Word amount) {
    if (amount != 0) add_atomically(counters, index, amount);
}
