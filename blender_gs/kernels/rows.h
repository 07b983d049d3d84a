// Where a splat's words lie, and how they are read.
#pragma once
#include "job.h"
#include "numbers.h"

#define VEC3_AT(values, first) Vec3(Real(values[first]), Real(values[first + 1]), Real(values[first + 2]))

// A splat's words in registers. The mathematics takes any `Row` that indexes like this.
struct SplatRow {
    Word words[SPLAT_WORDS];
#ifdef __SLANG__
    __subscript(int word) -> Word { get { return words[word]; } }
#else
    INLINE Word operator[](int word) const { return words[word]; }
#endif
};

#ifdef __SLANG__
#include "pointers.slang"
typedef SplatRow Row;
#else
// A shader has no pointers, and must know the buffer from the type.
using ParameterPointer = uint32_t*;
using MomentPointer = uint32_t*;
using StatisticPointer = float*;
using GradientPointer = float*;
INLINE bool is_given(const void* pointer) { return pointer; }

// The address of a splat's first word, in blocks of Words words a splat.
template <uint32_t Words, class T>
INLINE T* first_word(T* blocks, uint32_t splat) {
    return blocks + uint64_t(splat / BLOCK_SPLATS) * (Words * BLOCK_SPLATS) + splat % BLOCK_SPLATS;
}

// Reads a splat's words where they lie.
struct StoredRow {
    const uint32_t* first;
    INLINE Word operator[](int word) const { return load(first + word * BLOCK_SPLATS); }
};
#endif

GENERIC(class Row)
INLINE Vec3 read_vec3(IN(Row) row, int word) {
    return {as_real(row[word]), as_real(row[word + 1]), as_real(row[word + 2])};
}
