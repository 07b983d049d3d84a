// From a splat's pixel sums to its parameters' gradients, handed one by one to a sink so that none is stored.
#pragma once
#include "harmonics.h"
#include "projection.h"

// An unseen splat's sums are zero, but its projection may hold anything. The bound keeps a square finite.
INLINE Real usable(Real gradient) { return select(absolute(gradient) < 1e18f, gradient, Real(0.0f)); }

// The length of a gradient by pixels, as one by normalised device units.
INLINE Real device_gradient(const View& view, Real by_x, Real by_y) {
    const Real across = by_x * (0.5f * view.width), down = by_y * (0.5f * view.height);
    return usable(square_root(across * across + down * down));
}

struct ScreenStatistics {
    Real gradient;  // in normalised device units
    Real radius;
};

// `sums.dL_dcolour` has been through colour_clamp_backward. A sink has:
//   value(word, gradient)            for a float32 word
//   start_higher_sh(dL_dcolour)
//   higher_sh(word, low, high)       for the two halves of a later word, in order
template <int Degree, class Row, class Sink>
INLINE ScreenStatistics splat_backward(const Job& job, const Row& row, const PixelSums& sums, Sink& sink) {
    using Sh = Harmonics<Degree>;
    const Real dL_dcolour[3] = {usable(sums.dL_dcolour.x), usable(sums.dL_dcolour.y), usable(sums.dL_dcolour.z)};
    const Sight sight = line_of_sight(job, row);
    Real basis[15], dL_dbasis[15] = {};
    sh_basis(sight.direction, basis);
    const auto sh_backward = [&](int value) {
        if (value < 0 || value >= Sh::VALUES) return Real(0.0f);
        dL_dbasis[value / 3] += dL_dcolour[value % 3] * higher_sh(row, value);
        return dL_dcolour[value % 3] * basis[value / 3];
    };
    sink.start_higher_sh(Vec3{dL_dcolour[0], dL_dcolour[1], dL_dcolour[2]});
    UNROLL
    for (int word = 0; word < Sh::WORDS; ++word) {
        const Real low = sh_backward(2 * word - 1), high = sh_backward(2 * word);
        sink.higher_sh(SH_REST_WORD + word, low, high);
    }

    const Projection projection = project(job, row);
    ShapeGradient shape = project_backward(job, projection, sums);
    if constexpr (Degree > 0) {
        const Vec3 turn = sh_basis_backward<Degree>(sight.direction, dL_dbasis);
        shape.position = shape.position + (turn - sight.direction * dot(turn, sight.direction)) * sight.inverse_distance;
    }
    const auto three = [&](int word, Vec3 gradient) {
        sink.value(word, usable(gradient.x));
        sink.value(word + 1, usable(gradient.y));
        sink.value(word + 2, usable(gradient.z));
    };
    three(POSITION_WORD, shape.position);
    three(LOG_SCALE_WORD, shape.log_scale);
    sink.value(ROTATION_WORD, usable(shape.quaternion_w));
    three(ROTATION_WORD + 1, shape.quaternion_xyz);
    sink.value(OPACITY_WORD, usable(shape.opacity_logit));
    UNROLL
    for (int channel = 0; channel < 3; ++channel) sink.value(SH_DC_WORD + channel, SH_0 * dL_dcolour[channel]);

    return {device_gradient(job.view, shape.centre_x, shape.centre_y), screen_radius(projection)};
}

// `row` is the splats' growth statistics as they were, and `first` where they are stored.
template <class Row>
INLINE void add_statistics(const Row& row, float* first, Mask visible, ScreenStatistics seen) {
    const Real zero = Real(0.0f);
    const Real gradient = as_real(row[GRADIENT_SUM_WORD]) + select(visible, seen.gradient, zero);
    const Real views = as_real(row[VIEW_COUNT_WORD]) + select(visible, Real(1.0f), zero);
    const Real radius = maximum(as_real(row[MAX_RADIUS_WORD]), select(visible, seen.radius, zero));
    store(first + GRADIENT_SUM_WORD * BLOCK_SPLATS, gradient);
    store(first + VIEW_COUNT_WORD * BLOCK_SPLATS, views);
    store(first + MAX_RADIUS_WORD * BLOCK_SPLATS, radius);
}

INLINE void add_detail_statistics(const View& view, float* first, const DetailSums& sums) {
    const auto add = [&](uint32_t word, Real value) {
        store(first + word * BLOCK_SPLATS, load(first + word * BLOCK_SPLATS) + value);
    };
    const float values = 3.0f * float(view.width) * float(view.height);
    add(ABSOLUTE_GRADIENT_SUM_WORD, device_gradient(view, sums.pull_x, sums.pull_y) * (1.0f / WHITENING));
    add(SENSITIVITY_SUM_WORD, usable(sums.uu * (values * values)));
}

INLINE void add_tally(float* first, const PixelSums& sums, Real uu) {
    const Real values[STATISTIC_WORDS] = {sums.dL_dcolour.x, sums.dL_dcolour.y, sums.dL_dcolour.z, sums.u, uu};
    UNROLL
    for (uint32_t word = 0; word < STATISTIC_WORDS; ++word)
        store(first + word * BLOCK_SPLATS, load(first + word * BLOCK_SPLATS) + usable(values[word]));
}

// The sink that writes gradients out.
struct GradientWriter {
    float* first;
    INLINE void value(int word, Real gradient) { store(first + word * BLOCK_SPLATS, gradient); }
    INLINE void start_higher_sh(Vec3) {}
    INLINE void higher_sh(int word, Real low, Real high) {
        const int high_word = 2 * word - SH_REST_WORD;
        if (word > int(SH_REST_WORD)) value(high_word - 1, usable(low));
        value(high_word, usable(high));
    }
};
