// Images at another size.
#include "common.h"

// How many pixels of the source a tent of this radius can cover.
INLINE uint32_t tap_count(float radius) { return uint32_t(2.0f * radius + 0.999f); }

INLINE void filter_down(IN(FilterDown) given, IN(Element) at) {
    const float scale = float(given.source_height) / float(at.height), radius = greater(scale, 1.0f);
    const float centre = (float(at.y) + 0.5f) * scale;
    const uint32_t first = uint32_t(greater(centre - radius + 0.5f, 0.0f));
    const uint32_t end = lesser(first + tap_count(radius), given.source_height);
    Real sum = Real(0.0f);
    float weights = 0.0f;
    for (uint32_t y = first; y < end; ++y) {
        const float offset = float(y) + 0.5f - centre;
        const float weight = greater(radius - greater(offset, -offset), 0.0f);
        for (uint32_t mixed = 0; mixed < given.mixed_planes; ++mixed) {
            const uint32_t plane = at.z * given.mixed_planes + mixed;
            sum += weight * to_real(read(given.source, at, (plane * given.source_height + y) * at.width));
            weights += weight;
        }
    }
    write(given.target, at, sum * (1.0f / weights));
}

INLINE Real filtered_across(Floats source, uint32_t source_width, IN(Element) at) {
    const float scale = float(source_width) / float(at.width), radius = greater(scale, 1.0f);
    const Real centre = (to_real(at.x) + 0.5f) * scale;
    const Word first = to_word(maximum(centre - radius + 0.5f, Real(0.0f)));
    const uint32_t row = (at.z * at.height + at.y) * source_width;
    Real sum = Real(0.0f), weights = Real(0.0f);
    for (uint32_t tap = 0; tap < tap_count(radius); ++tap) {
        const Word x = first + tap;
        const Real tent = maximum(radius - absolute(to_real(x) + 0.5f - centre), Real(0.0f));
        const Real weight = select(x < source_width, tent, Real(0.0f));
        sum += weight * gather(source, row + lesser(x, Word(source_width - 1)));
        weights += weight;
    }
    return sum / weights;
}

INLINE void filter_across(IN(FilterAcross) given, IN(Element) at) {
    write(given.target, at, filtered_across(given.source, given.source_width, at));
}

INLINE void filter_across_to_levels(IN(FilterAcrossToLevels) given, IN(Element) at) {
    const Word level = to_level(filtered_across(given.source, given.source_width, at));
    write(given.target, at, select(level >= given.least, level, Word(0u)));
}

INLINE void nearest_floats(IN(NearestFloats) given, IN(Element) at) {
    write(given.target, at, gather(given.source, nearest_pixel(at, given.source_width, given.source_height)));
}
