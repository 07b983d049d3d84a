// Element kernels in a shader: a thread for each element.
#pragma once
#include "lane.slang"

// A binding starts at a multiple of 256 bytes, so an array says where in its binding it starts.
// All are bound as writable, since WebGPU forbids a buffer to be bound in both ways at once.
struct Floats {
    RWStructuredBuffer<float> values;
    uint start;
    __subscript(uint index) -> float { get { return values[start + index]; } }
};

struct Words {
    RWStructuredBuffer<uint> values;
    uint start;
    __subscript(uint index) -> uint { get { return values[start + index]; } }
};

struct Bytes {
    RWStructuredBuffer<uint> values;
    uint start;
    __subscript(uint index) -> uint { get { return values[(start + index) / 4] >> (start + index) % 4 * 8 & 0xFFu; } }
};

typedef Floats FloatsOut;
typedef Words WordsOut;

struct BytesOut {
    RWStructuredBuffer<Atomic<uint>> values;
    uint start;
};

struct Counters {
    RWStructuredBuffer<Atomic<uint>> values;
    uint start;
};

INLINE void put(FloatsOut array, uint index, float value) { array.values[array.start + index] = value; }
INLINE void put(WordsOut array, uint index, uint value) { array.values[array.start + index] = value; }

// Shaders store whole words, and other threads may be storing this word's other bytes.
INLINE void put(BytesOut array, uint index, uint value) {
    const uint word = (array.start + index) / 4, shift = (array.start + index) % 4 * 8;
    array.values[word].and(~(0xFFu << shift));
    array.values[word].or((value & 0xFFu) << shift);
}

INLINE void add_atomically(Counters counters, uint index, uint amount) { counters.values[counters.start + index].add(amount); }

#include "one_element.h"
