// A splat's alpha along a run, which is its stretch of consecutive rows in one strip of a bin (strips.h).
//
// Down a column, a Gaussian's ratio from row to row changes by a constant factor. So two exponentials at the start, and
// two products a row, take the place of an exponential for each pixel.
#pragma once
#include "blending.h"
#include "frame.h"

// A run starts where its first lane meets the ellipse. DILATION bounds the slopes, so the other lanes start above
// 2^-190: too small for a float, but they may climb into sight. Densities are therefore this power of two too large.
constexpr uint32_t DENSITY_SHIFT = 100;
constexpr float DENSITY_SCALE = 0x1p100f;

// Opacity times the Gaussian, scaled. Most splats are too faint to saturate, and skip that part of the model.
template <bool MaySaturate>
struct Density {
    Real value;
};
INLINE bool may_saturate(Density<false>) { return false; }

template <bool MaySaturate>
INLINE Real alpha_of(Density<MaySaturate> density) {
    const Real capped = MaySaturate ? minimum(density.value, Real(MAX_ALPHA * DENSITY_SCALE)) : density.value;
    return select(density.value >= DENSITY_SCALE / 255.0f, as_real(as_word(capped) - (DENSITY_SHIFT << 23)),
                  Real(0.0f));
}

// 2^(value + Shift), which must be a normal float.
template <uint32_t Shift = 0>
INLINE Real bounded_power_of_two(Real value) {
    const Real rounded = value + (ROUNDER + Shift);
    return as_real(as_word(power_of_fraction(value - (rounded - (ROUNDER + Shift)))) + (as_word(rounded) << 23));
}

// A plan's splats, made ready for one bin a vector at a time, and then read one by one.
struct Batch {
    static constexpr uint32_t SIZE = Plan::SIZE;
    // s and v at the bin's first pixel, and the footprint's other values.
    alignas(64) float s[SIZE], v[SIZE], p[SIZE], q[SIZE], r[SIZE], log_opacity[SIZE];
    // From one vector to the next the exponent rises by slope_s s + slope_v v + bend, and that by log2(ratio_change).
    float slope_s[SIZE], slope_v[SIZE], bend[SIZE], ratio_change[SIZE];
    float red[SIZE], green[SIZE], blue[SIZE];

    // Fills a vector of entries, from `first` on.
    INLINE Footprint fill(const Frame& frame, const Plan& plan, uint32_t first, const BinArea& area) {
        Octet words[8][OCTETS];
        UNROLL
        for (int part = 0; part < OCTETS; ++part) {
            Octet rows[8];
            UNROLL
            for (int lane = 0; lane < 8; ++lane)
                rows[lane] = read_as<Octet>(frame.records + plan.records[first + 8 * part + lane]);
            transpose(rows);
            UNROLL
            for (int word = 0; word < 8; ++word) words[word][part] = rows[word];
        }
        const Record record = read_as<Record>(words);
        const Footprint& f = record.footprint;
        const auto set = [&](float* values, Real value) { store(values + first, value); };
        const Real dx = (area.left + 0.5f) - f.x, dy = (area.top + 0.5f) - f.y;
        set(s, f.p * dx + f.q * dy), set(v, f.r * dy);
        set(p, f.p), set(q, f.q), set(r, f.r), set(log_opacity, f.log_opacity);
        const Real s_step = f.q * float(VECTOR_ROWS), v_step = f.r * float(VECTOR_ROWS);
        const Real curvature = -(s_step * s_step + v_step * v_step);
        set(slope_s, -2.0f * s_step), set(slope_v, -2.0f * v_step);
        set(bend, curvature), set(ratio_change, bounded_power_of_two(2.0f * curvature));
        const Vec3 colour = record_colour(record.red_green, record.blue);
        set(red, colour.x), set(green, colour.y), set(blue, colour.z);
        return f;
    }

    INLINE Vec3 colour(size_t entry) const { return {Real(red[entry]), Real(green[entry]), Real(blue[entry])}; }
    INLINE Real s_at(size_t entry, Real x, Real y) const { return s[entry] + q[entry] * y + p[entry] * x; }
    INLINE Real v_at(size_t entry, Real y) const { return v[entry] + r[entry] * y; }
};

// The runs of a batch in one strip, front to back.
//
// Their starts are worked out in loops of their own. Within the blending loop, their long chains of dependent
// instructions would leave the processor idle.
class Runs {
  public:
    NOINLINE void start(const Batch& batch, const Plan& plan, uint32_t strip) {
        const Real x = strip_columns(strip);
        size_t index = 0;
        for (uint64_t left = plan.has_run[strip]; left; left &= left - 1, ++index) {
            const size_t entry = __builtin_ctzll(left);
            const uint32_t rows = plan.rows[strip][entry];
            const uint8_t first = uint8_t(rows) / VECTOR_ROWS, last = uint8_t(rows >> 8) / VECTOR_ROWS;
            const Real y = vector_rows(first), s = batch.s_at(entry, x, y), v = batch.v_at(entry, y);
            starts[index] = {batch.log_opacity[entry] - v * v - s * s,
                             batch.bend[entry] + batch.slope_v[entry] * v + batch.slope_s[entry] * s};
            runs[index] = {uint8_t(entry), first, last};
        }
        count = index;
        for (index = 0; index < count; ++index) {
            auto& [density, ratio] = starts[index];
            // Only rounding, in a splat millions of pixels long, gets under the cut. The ratio may then be anything,
            // and gives zero or NaN, which alpha_of drops.
            density = select(density > -220.0f, bounded_power_of_two<DENSITY_SHIFT>(density), Real(0.0f));
            ratio = bounded_power_of_two(ratio);
        }
    }

    // Calls function(density, state) for each vector of a run, from the top.
    template <class State, class Function>
    INLINE void walk(const Batch& batch, size_t index, State* strip, Function function) const {
        const Run run = runs[index];
        auto [density, ratio] = starts[index];
        const Real change = Real(batch.ratio_change[run.entry]);
        const auto walk_as = [&]<bool MaySaturate>() {
            State* state = strip + run.first;
            KEEP_ROLLED
            do {
                function(Density<MaySaturate>{density}, *state);
                density *= ratio, ratio *= change;
            } while (state++ != strip + run.last);
        };
        if (batch.log_opacity[run.entry] < SATURATING_LOG_OPACITY) walk_as.template operator()<false>();
        else walk_as.template operator()<true>();
    }

    struct Run {
        uint8_t entry, first, last;
    } runs[Plan::SIZE];
    size_t count;

  private:
    static constexpr float SATURATING_LOG_OPACITY = -0.015f;  // a little under log2(MAX_ALPHA)
    struct Start {
        Real density, ratio;
    } starts[Plan::SIZE];
};
