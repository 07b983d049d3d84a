// Stereo matching by normalised cross-correlation.
#include "common.h"

constexpr float QUAD_STEPS = 2.0f;  // of a packed pixel, in one grey level
constexpr float QUAD_ZERO = 128.0f;

INLINE void box_mean(IN(BoxMean) given, IN(Element) at) { write(given.target, at, mean_of_nine(given.source, at)); }

INLINE Real tent_across(Floats image, IN(Element) at, int down) {
    return neighbour(image, at, -2, down) + neighbour(image, at, 2, down) +
           2.0f * (neighbour(image, at, -1, down) + neighbour(image, at, 1, down)) + 3.0f * neighbour(image, at, 0, down);
}

INLINE void add_blurred(IN(AddBlurred) given, IN(Element) at) {
    const Real sum = tent_across(given.source, at, -2) + tent_across(given.source, at, 2) +
                     2.0f * (tent_across(given.source, at, -1) + tent_across(given.source, at, 1)) +
                     3.0f * tent_across(given.source, at, 0);
    write(given.target, at, given.own_weight * read(given.source, at) + (given.blurred_weight / 81.0f) * sum);
}

INLINE void clear_masked(IN(ClearMasked) given, IN(Element) at) {
    write(given.texture, at, select(read(given.mask, at) > 254.99f, read(given.texture, at), Real(0.0f)));
}

INLINE void pack_quads(IN(PackQuads) given, IN(Element) at) {
    const uint32_t width = at.width - 2, height = at.height - 2;
    Word quad = Word(0u);
    UNROLL
    for (uint32_t corner = 0; corner < 4; ++corner) {
        // Before the first row or column these wrap around, and so fail the same tests as those past the last.
        const uint32_t y = at.y + corner / 2 - 1;
        const Word x = at.x + corner % 2 - 1u;
        Real value = Real(0.0f);
        if (y < height)
            value = select(x < width, read_clamped(given.texture, at, y * width, int(corner % 2) - 1, width), value);
        quad = quad | (to_level(QUAD_STEPS * value + QUAD_ZERO) << (8 * corner));
    }
    write(given.quads, at, quad);
}

// Where the upper or lower pixels of the element's row of cells begin.
INLINE uint32_t pixel_row(IN(Element) at, uint32_t lower) { return (2 * at.y + lower) * 2 * at.width; }

INLINE void cell_energies(IN(CellEnergies) given, IN(Element) at) {
    const Pair a = read_pair(given.texture, at, pixel_row(at, 0)), b = read_pair(given.texture, at, pixel_row(at, 1));
    write(given.energies, at, 0.25f * (a.first * a.first + a.second * a.second + b.first * b.first + b.second * b.second));
}

// In QUAD_STEPS of a level, and zero outside the source's frame.
INLINE Real sample_source(IN(WarpSource) given, Real column, float row, Real inverse_depth) {
    const Real u = given.warp[0] * column + (given.warp[1] * row + given.warp[2]) + given.warp[3] * inverse_depth;
    const Real v = given.warp[4] * column + (given.warp[5] * row + given.warp[6]) + given.warp[7] * inverse_depth;
    const Real w = given.warp[8] * column + (given.warp[9] * row + given.warp[10]) + given.warp[11] * inverse_depth;
    const Real scale = reciprocal(maximum(w, Real(1e-6f)));
    const float right = float(given.quad_columns - 1), bottom = float(given.quad_rows - 1);
    const Real x = clamp(u * scale, Real(0.0f), Real(right)), y = clamp(v * scale, Real(0.0f), Real(bottom));
    if (!any_lane(minimum(x * (right - x), y * (bottom - y)) > 0.0f)) return Real(0.0f);

    const Word left = to_word(x), top = to_word(y), quad = gather(given.source, top * given.quad_columns + left);
    const Real across = x - to_real(left), down = y - to_real(top);
    const Real a = to_real(quad & 255u), b = to_real((quad >> 8) & 255u);
    const Real c = to_real((quad >> 16) & 255u), d = to_real(quad >> 24);
    const Real upper = a + across * (b - a), lower = c + across * (d - c);
    return upper + down * (lower - upper) - QUAD_ZERO;
}

INLINE void warp_source(IN(WarpSource) given, IN(Element) at) {
    const float offset = given.first + float(at.z) * given.step;
    const Real column = to_real(2u * at.x);
    Real product = Real(0.0f), energy = Real(0.0f);
    UNROLL
    for (uint32_t lower = 0; lower < 2; ++lower) {
        const Pair own = read_pair(given.reference, at, pixel_row(at, lower));
        Pair surface = {Real(0.0f), Real(0.0f)};
        if (given.has_surface != 0) surface = read_pair(given.surface, at, pixel_row(at, lower));
        const float row = float(2 * at.y + lower);
        const Real left = sample_source(given, column, row, surface.first + offset);
        const Real right = sample_source(given, column + 1.0f, row, surface.second + offset);
        product += own.first * left + own.second * right;
        energy += left * left + right * right;
    }
    write(given.products, at, product * (0.25f / QUAD_STEPS));
    write(given.energies, at, energy * (0.25f / (QUAD_STEPS * QUAD_STEPS)));
}

// A view from which a point is hidden adds nothing, and so cannot outvote those that see it.
INLINE void add_correlation(IN(AddCorrelation) given, IN(Element) at) {
    const Real product = maximum(mean_of_nine(given.products, at), Real(0.0f));
    const Real own = read(given.reference_energies, at, at.y * at.width) + NOISE_LEVELS * NOISE_LEVELS;
    const Real other = mean_of_nine(given.energies, at) + NOISE_LEVELS * NOISE_LEVELS;
    write(given.scores, at, read(given.scores, at) + given.weight * product * product / (own * other));
}

INLINE void best_depth(IN(BestDepth) given, IN(Element) at) {
    const uint32_t plane = at.width * at.height;
    Real best = read(given.scores, at);
    Word place = Word(0u);
    for (uint32_t depth = 1; depth < given.depths; ++depth) {  // ties go to the farthest
        const Real score = read(given.scores, at, depth * plane + at.row);
        place = select(score > best, Word(depth), place);
        best = maximum(score, best);
    }
    const Real before = gather(given.scores, (greater(place, Word(1u)) - 1u) * plane + at.index);
    const Real after = gather(given.scores, lesser(place + 1u, Word(given.depths - 1)) * plane + at.index);
    const Real peak = to_real(place) + 0.5f * (after - before) / maximum(2.0f * best - before - after, Real(1e-9f));
    Real inverse = given.first + given.step * peak;
    if (given.has_surface != 0) {
        const Pair a = read_pair(given.surface, at, pixel_row(at, 0)), b = read_pair(given.surface, at, pixel_row(at, 1));
        inverse += 0.25f * (a.first + a.second + b.first + b.second);
    }
    write(given.inverse, at, maximum(inverse, Real(given.least)));
    write(given.best, at, best);
}

INLINE void keep_nearer(IN(KeepNearer) given, IN(Element) at) {
    const Real inverse = read(given.inverse, at), best = read(given.best, at);
    const Real near_inverse = read(given.near_inverse, at), near_best = read(given.near_best, at);
    const Mask wins = (near_best > best) & (near_inverse > given.least);
    write(given.inverse, at, select(wins, near_inverse, inverse));
    write(given.best, at, select(wins, near_best, best));
}

INLINE Real median_of_three(Real a, Real b, Real c) { return maximum(minimum(a, b), minimum(maximum(a, b), c)); }

// As x, y and z: the least, the median and the greatest of three pixels in a row.
INLINE Vec3 sorted_row(Floats image, IN(Element) at, int down) {
    const Real a = neighbour(image, at, -1, down), b = neighbour(image, at, 0, down), c = neighbour(image, at, 1, down);
    return Vec3(minimum(minimum(a, b), c), median_of_three(a, b, c), maximum(maximum(a, b), c));
}

INLINE void median_of_nine(IN(MedianOfNine) given, IN(Element) at) {
    const Vec3 a = sorted_row(given.source, at, -1), b = sorted_row(given.source, at, 0), c = sorted_row(given.source, at, 1);
    const Real low = maximum(maximum(a.x, b.x), c.x), high = minimum(minimum(a.z, b.z), c.z);
    write(given.target, at, median_of_three(low, median_of_three(a.y, b.y, c.y), high));
}

// The value at the element's centre, in an image of another size that covers the same frame.
INLINE Real interpolated(Floats image, uint32_t width, uint32_t height, IN(Element) at) {
    const Real x = maximum((to_real(at.x) + 0.5f) * (float(width) / float(at.width)) - 0.5f, Real(0.0f));
    const float y = greater((float(at.y) + 0.5f) * (float(height) / float(at.height)) - 0.5f, 0.0f);
    const Word left = to_word(x), right = lesser(left + 1u, Word(width - 1));
    const uint32_t top = uint32_t(y), bottom = lesser(top + 1, height - 1);
    const Real a = gather(image, top * width + left), b = gather(image, top * width + right);
    const Real c = gather(image, bottom * width + left), d = gather(image, bottom * width + right);
    const Real across = x - to_real(left), upper = a + across * (b - a), lower = c + across * (d - c);
    return upper + (y - float(top)) * (lower - upper);
}

INLINE void enlarge_bilinear(IN(EnlargeBilinear) given, IN(Element) at) {
    write(given.target, at, interpolated(given.source, given.source_width, given.source_height, at));
}

// Far matches count for more: a guess behind the true surface is hidden, where one before it would float.
INLINE void weigh_matches(IN(WeighMatches) given, IN(Element) at) {
    const uint32_t plane = at.width * at.height;
    const Mask is_matched = minimum(read(given.best, at), read(given.blurred_best, at)) > given.least_score;
    const Real inverse = read(given.inverse, at), matched = select(is_matched, Real(1.0f), Real(0.0f));
    const Real farness = given.least / inverse, weight = matched * farness * farness;
    write(given.sums, at, inverse * weight);
    write(given.sums, at, plane + at.row, weight);
    write(given.sums, at, 2 * plane + at.row, matched);
}

INLINE void halve_sums(IN(HalveSums) given, IN(Element) at) {
    const Word left = 2u * at.x, right = lesser(left + 1u, Word(given.source_width - 1));
    Real sum = Real(0.0f);
    for (uint32_t y = 2 * at.y; y < lesser(2 * at.y + 2, given.source_height); ++y) {
        const uint32_t row = (at.z * given.source_height + y) * given.source_width;
        sum += gather(given.source, row + left) + select(right > left, gather(given.source, row + right), Real(0.0f));
    }
    write(given.target, at, 0.25f * sum);
}

INLINE void fill_gaps(IN(FillGaps) given, IN(Element) at) {
    const uint32_t plane = at.width * at.height;
    const Real own = read(given.sums, at) / maximum(read(given.sums, at, plane + at.row), Real(1e-20f));
    const Real trust = minimum(4.0f * read(given.sums, at, 2 * plane + at.row), Real(1.0f));
    const Real coarser = interpolated(given.coarser, given.coarser_width, given.coarser_height, at);
    write(given.target, at, coarser + trust * (own - coarser));
}
