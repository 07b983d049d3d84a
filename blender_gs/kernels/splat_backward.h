// The backward pass from a splat's PixelSums to its parameters' gradients. They are handed one by one to a sink
// (sink.h), so that none is stored.
#pragma once
#include "harmonics.h"
#include "projection.h"
#include "sink.h"

// An unseen splat's sums are zero, but its projection may hold anything. The bound keeps a square finite.
INLINE Real usable(Real gradient) { return select(UNLESS_NAN(gradient, absolute(gradient) < 1e18f), gradient, Real(0.0f)); }

// Converts a screen gradient from pixels to normalised device coordinates, and returns its length.
INLINE Real device_gradient(IN(View) view, Real by_x, Real by_y) {
    const Real across = by_x * (0.5f * view.width), down = by_y * (0.5f * view.height);
    return usable(square_root(across * across + down * down));
}

struct ScreenStatistics {
    Real gradient;  // in normalised device units
    Real radius;
    Real centre_x, centre_y;  // the gradient, by pixels
};

// The backward pass through the higher SH, one value at a time.
struct HigherShBackward {
    Real dL_dcolour[3], basis[MOST_SH_COEFFICIENTS], dL_dbasis[MOST_SH_COEFFICIENTS];

    GENERIC(class Row)
    INLINE MUTATING Real gradient(int degree, IN(Row) row, int value) {
        if (value < 0 || value >= 3 * sh_coefficients(degree)) return Real(0.0f);
        dL_dbasis[value / 3] += dL_dcolour[value % 3] * higher_sh(row, value);
        return dL_dcolour[value % 3] * basis[value / 3];
    }
};

// `sums.dL_dcolour` has been through colour_clamp_backward.
FOR_ANY_ROW_AND_SINK
INLINE ScreenStatistics splat_backward(int degree, IN(Job) job, IN(Row) row, IN(PixelSums) sums, INOUT(Sink) sink) {
    const Vec3 dL_dcolour = {usable(sums.dL_dcolour.x), usable(sums.dL_dcolour.y), usable(sums.dL_dcolour.z)};
    const Sight sight = line_of_sight(job, row);
    HigherShBackward sh = {};
    sh.dL_dcolour[0] = dL_dcolour.x, sh.dL_dcolour[1] = dL_dcolour.y, sh.dL_dcolour[2] = dL_dcolour.z;
    sh_basis(sight.direction, sh.basis);
    sink.start_higher_sh(dL_dcolour);
    UNROLL
    for (int word = 0; word < int(SPLAT_WORDS - SH_REST_WORD); ++word) {
        if (word >= sh_words(degree)) continue;
        const Real low = sh.gradient(degree, row, 2 * word - 1), high = sh.gradient(degree, row, 2 * word);
        sink.higher_sh(SH_REST_WORD + word, low, high);
    }

    const Projection projection = project(job, row);
    ShapeGradient shape = project_backward(job, projection, sums);
    if (degree > 0) {
        const Vec3 turn = sh_basis_backward(degree, sight.direction, sh.dL_dbasis);
        shape.position = shape.position + (turn - sight.direction * dot(turn, sight.direction)) * sight.inverse_distance;
    }
    const Real by_word[SH_DC_WORD] = {shape.position.x,       shape.position.y,       shape.position.z,
                                      shape.log_scale.x,      shape.log_scale.y,      shape.log_scale.z,
                                      shape.quaternion_w,     shape.quaternion_xyz.x, shape.quaternion_xyz.y,
                                      shape.quaternion_xyz.z, shape.opacity_logit};
    UNROLL
    for (int word = 0; word < int(SH_DC_WORD); ++word) sink.value(word, usable(by_word[word]));
    UNROLL
    for (int channel = 0; channel < 3; ++channel) sink.value(SH_DC_WORD + channel, SH_0 * sh.dL_dcolour[channel]);

    return {device_gradient(job.view, shape.centre_x, shape.centre_y), screen_radius(projection), shape.centre_x,
            shape.centre_y};
}

// `row` is the splats' growth statistics as they were, and `first` where they are stored.
GENERIC(class Row)
INLINE void add_statistics(IN(Row) row, StatisticPointer first, Mask visible, ScreenStatistics seen) {
    const Real zero = Real(0.0f);
    const Real gradient = as_real(row[GRADIENT_SUM_WORD]) + select(visible, seen.gradient, zero);
    const Real views = as_real(row[VIEW_COUNT_WORD]) + select(visible, Real(1.0f), zero);
    const Real radius = maximum(as_real(row[MAX_RADIUS_WORD]), select(visible, seen.radius, zero));
    store(first + GRADIENT_SUM_WORD * BLOCK_SPLATS, gradient);
    store(first + VIEW_COUNT_WORD * BLOCK_SPLATS, views);
    store(first + MAX_RADIUS_WORD * BLOCK_SPLATS, radius);
}

INLINE void add_statistic(StatisticPointer first, uint32_t word, Real value) {
    store(first + word * BLOCK_SPLATS, load(first + word * BLOCK_SPLATS) + value);
}

INLINE void add_detail_statistics(IN(View) view, StatisticPointer first, IN(DetailSums) sums) {
    const float values = 3.0f * float(view.width) * float(view.height);
    add_statistic(first, ABSOLUTE_GRADIENT_SUM_WORD, device_gradient(view, sums.pull_x, sums.pull_y) * (1.0f / WHITENING));
    add_statistic(first, SENSITIVITY_SUM_WORD, usable(sums.uu * (values * values)));
}

INLINE void add_tally(StatisticPointer first, IN(PixelSums) sums, Real uu) {
    const Real values[STATISTIC_WORDS] = {sums.dL_dcolour.x, sums.dL_dcolour.y, sums.dL_dcolour.z, sums.u, uu};
    UNROLL
    for (uint32_t word = 0; word < STATISTIC_WORDS; ++word) add_statistic(first, word, usable(values[word]));
}

// The sink that writes gradients out.
struct GradientWriter IS_A_SINK {
    GradientPointer first;
    INLINE MUTATING void value(int word, Real gradient) { store(first + word * BLOCK_SPLATS, gradient); }
    INLINE MUTATING void start_higher_sh(Vec3 dL_dcolour) {}
    INLINE MUTATING void higher_sh(int word, Real low, Real high) {
        const int high_word = 2 * word - SH_REST_WORD;
        if (word > int(SH_REST_WORD)) value(high_word - 1, usable(low));
        value(high_word, usable(high));
    }
};

GENERIC(class Row)
INLINE void write_splat_gradients(int degree, IN(Job) job, IN(Row) row, IN(PixelSums) sums, GradientPointer first) {
    GradientWriter writer = {first};
    const ScreenStatistics seen = splat_backward(degree, job, row, sums, writer);
    writer.value(CENTRE_GRADIENT_WORD, usable(seen.centre_x));
    writer.value(CENTRE_GRADIENT_WORD + 1, usable(seen.centre_y));
}
