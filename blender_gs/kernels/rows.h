// Where a splat's words lie.
#pragma once
#include "job.h"
#include "numbers.h"

INLINE Vec3 vec3(const float* values) { return {Real(values[0]), Real(values[1]), Real(values[2])}; }

// The address of a splat's first word, in blocks of Words words a splat.
template <uint32_t Words, class T>
INLINE T* first_word(T* blocks, uint32_t splat) {
    return blocks + uint64_t(splat / BLOCK_SPLATS) * (Words * BLOCK_SPLATS) + splat % BLOCK_SPLATS;
}

// Reads a splat's words where they lie. The mathematics takes any `Row` that indexes like this.
struct StoredRow {
    const uint32_t* first;
    INLINE Word operator[](int word) const { return load(first + word * BLOCK_SPLATS); }
};

template <class Row>
INLINE Vec3 read_vec3(const Row& row, int word) {
    return {as_real(row[word]), as_real(row[word + 1]), as_real(row[word + 2])};
}
