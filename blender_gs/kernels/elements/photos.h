// Changes to 8-bit photos.
#include "common.h"

INLINE void multiply_levels(IN(MultiplyLevels) given, IN(Element) at) {
    const Word product = read(given.source, at) * read(given.factors, at, at.y * at.width);
    write(given.target, at, to_level(to_real(product) * (1.0f / 255.0f)));
}

INLINE void intersect_masks(IN(IntersectMasks) given, IN(Element) at) {
    const Word other = gather(given.second, nearest_pixel(at, given.second_width, given.second_height));
    write(given.target, at, select(lesser(read(given.first, at), other) >= given.least, Word(255u), Word(0u)));
}

INLINE void map_levels(IN(MapLevels) given, IN(Element) at) {
    write(given.target, at, to_level(gather(given.table, at.z * 256 + read(given.source, at))));
}

// Indexing by a variable would make a GPU copy the values out of its registers.
INLINE float of_channel(IN_ARRAY(float, values, 3), uint32_t channel) {
    return channel == 0 ? values[0] : channel == 1 ? values[1] : values[2];
}

INLINE void remove_vignette(IN(RemoveVignette) given, IN(Element) at) {
    const float width = float(at.width), height = float(at.height), factor = of_channel(given.exposure, at.z);
    const Real x = 2.0f * to_real(at.x) + (1.0f - width);
    const float y = 2.0f * float(at.y) + (1.0f - height);
    const Real squared_radius = (x * x + y * y) * (1.0f / (width * width + height * height));
    const Real gain = exponential(given.strength * (squared_radius - 1.0f / 3.0f));

    const Word level = read(given.source, at);
    const Real value = to_real(level) * (1.0f / 255.0f);
    const Real usual = clamp((value + TOE) * (1.0f / factor) - TOE, Real(0.0f), Real(1.0f));
    const Real brightened = usual * gain / (1.0f - usual + usual * gain);
    const Word result = to_level(255.0f * (value + (brightened - usual) * factor));
    write(given.target, at, select(level >= (given.keeps_clipped != 0 ? CLIPPED_LEVEL : 256u), Word(255u), result));
}

INLINE void add_background(IN(AddBackground) given, IN(Element) at) {
    const Real clear = 255.0f - to_real(read(given.alpha, at, at.y * at.width));
    write(given.target, at, to_level(to_real(read(given.colors, at)) + clear * of_channel(given.background, at.z)));
}

INLINE void align_depth(IN(AlignDepth) given, IN(Element) at) {
    const Real value = read(given.source, at), linear = given.scale * value + given.offset;
    Real inverse_depth = linear;
    if (given.inverts != 0) inverse_depth = reciprocal(linear);
    const Real unknown = as_real(Word(0x7FC00000u));
    write(given.target, at, select(is_finite(value) & (linear > 0.0f), inverse_depth, unknown));
}

INLINE void sample_colors(IN(SampleColors) given, IN(Element) at) {
    const Real x = read(given.places, at, 0), y = read(given.places, at, at.width);
    const Word left = to_word(maximum(x - given.radius + 0.5f, Real(0.0f)));
    const Word top = to_word(maximum(y - given.radius + 0.5f, Real(0.0f)));
    const uint32_t taps = uint32_t(2.0f * given.radius + 0.999f), plane = given.width * given.height;
    Vec3 sum = Vec3(Real(0.0f), Real(0.0f), Real(0.0f));
    Real usable = Real(0.0f), weights = Real(0.0f);
    for (uint32_t down = 0; down < taps; ++down) {
        const Real row_weight = maximum(given.radius - absolute(to_real(top + down) + 0.5f - y), Real(0.0f));
        const Word row = lesser(top + down, Word(given.height - 1)) * given.width;
        for (uint32_t across = 0; across < taps; ++across) {
            const Real offset = absolute(to_real(left + across) + 0.5f - x);
            const Real weight = row_weight * maximum(given.radius - offset, Real(0.0f));
            const Word pixel = row + lesser(left + across, Word(given.width - 1));
            const Vec3 color = Vec3(to_real(gather(given.colors, pixel)), to_real(gather(given.colors, pixel + plane)),
                                    to_real(gather(given.colors, pixel + 2 * plane)));
            Mask counts = maximum(maximum(color.x, color.y), color.z) < float(CLIPPED_LEVEL);
            if (given.has_mask != 0) counts = counts & (gather(given.mask, pixel) == 255u);
            sum = sum + color * weight;
            usable += select(counts, weight, Real(0.0f));
            weights += weight;
        }
    }
    sum = sum * reciprocal(255.0f * weights);
    write(given.samples, at, 0, sum.x);
    write(given.samples, at, at.width, sum.y);
    write(given.samples, at, 2 * at.width, sum.z);
    write(given.samples, at, 3 * at.width, usable / weights);
}
