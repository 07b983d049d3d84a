// Access to splats' values, which are stored as 32-bit words in blocks: [block][word][splat].
//
// A block has BLOCK_SPLATS splats, and kernels/constants.py says which word holds what. In these functions, `word` is
// the index of a value within its splat, and `words` is how many a splat has.
#pragma once

INLINE Word place_of(Word splat, uint32_t word, uint32_t words) {
    return (splat / BLOCK_SPLATS * words + word) * BLOCK_SPLATS + splat % BLOCK_SPLATS;
}

// For a launch over (blocks, BLOCK_SPLATS): where a word of the element's block begins.
INLINE uint32_t block_row(IN(Element) at, uint32_t word, uint32_t words) { return (at.y * words + word) * BLOCK_SPLATS; }

INLINE Real parameter(Words parameters, Word splat, uint32_t word) {
    return as_real(gather(parameters, place_of(splat, word, SPLAT_WORDS)));
}

INLINE Vec3 parameter_vec3(Words parameters, Word splat, uint32_t word) {
    return Vec3(parameter(parameters, splat, word), parameter(parameters, splat, word + 1), parameter(parameters, splat, word + 2));
}

INLINE Real statistic(Floats statistics, Word splat, uint32_t word) {
    return gather(statistics, place_of(splat, word, STATISTIC_WORDS));
}
