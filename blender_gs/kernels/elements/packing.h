// A viewport's frame in six bytes a pixel.
#include "common.h"

constexpr uint32_t LOW_COVERAGE_MASK = (1u << LOW_COVERAGE_BITS) - 1;

INLINE Word coverage_level(Floats pixels, Word pixel) { return to_level(255.0f * gather(pixels, 4u * pixel + 3u)); }

INLINE void pack_colours(IN(PackColours) given, IN(Element) at) {
    const Word pixel = (at.height - 1 - at.y) * at.width + at.x;
    const Real coverage = gather(given.pixels, 4u * pixel + 3u);
    Real gain = Real(1.0f);
    if (given.vignette != 0.0f) {
        const Real x = given.edges[0] + (to_real(at.x) + 0.5f) * ((given.edges[1] - given.edges[0]) / float(at.width));
        const float y = given.edges[2] + (float(at.y) + 0.5f) * ((given.edges[3] - given.edges[2]) / float(at.height));
        gain = exponential(given.vignette * (1.0f / 3.0f - minimum(x * x + y * y, Real(1.0f))));
    }
    Word word = to_level(255.0f * coverage) >> LOW_COVERAGE_BITS << 3 * LEVEL_BITS;
    UNROLL
    for (uint32_t channel = 0; channel < 3; ++channel) {
        Real value = gather(given.pixels, 4u * pixel + channel);
        if (given.vignette != 0.0f) {
            const Real straight = clamp(value * reciprocal(maximum(coverage, Real(1e-10f))), Real(0.0f), Real(1.0f));
            value = coverage * straight * gain / (1.0f - straight + straight * gain);
        }
        word |= to_word(clamp(255.0f * value, Real(0.0f), Real(float((1u << LEVEL_BITS) - 1))) + 0.5f) << channel * LEVEL_BITS;
    }
    write(given.words, at, word + NORMAL_OFFSET);
}

INLINE void pack_pairs(IN(PackPairs) given, IN(Element) at) {
    const uint32_t row = (at.height - 1 - at.y) * given.width;
    const Word left = row + lesser(2u * at.x, Word(given.width - 1)), right = row + lesser(2u * at.x + 1u, Word(given.width - 1));
    // Depths are positive, so their bits are in order too. That spares a shader an empty pixel's infinity.
    const Word nearer = lesser(as_word(gather(given.depths, left)), as_word(gather(given.depths, right)));
    const Real depth = as_real(lesser(nearer, as_word(Real(1e30f)))) - given.origin;
    const Word rounded = as_word(select(absolute(depth) < 1e-30f, Real(1e-30f), depth)) >> 2 * LOW_COVERAGE_BITS << 2 * LOW_COVERAGE_BITS;
    const Word low_bits = (coverage_level(given.pixels, left) & LOW_COVERAGE_MASK) |
                          (coverage_level(given.pixels, right) & LOW_COVERAGE_MASK) << LOW_COVERAGE_BITS;
    write(given.words, at, rounded | low_bits);
}
