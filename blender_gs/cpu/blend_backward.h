// The BLEND_BACKWARD stage. It repeats the runs of pixels that BLEND planned for a bin, and writes the gradient sums of
// each (splat, bin) pair in a place of their own. No two threads add to one value, so the result does not depend on the
// number of threads.
#pragma once
#include "runs.h"
#include "sort.h"

template <bool Detailed>
class BinDifferentiator {
  public:
    INLINE BinDifferentiator(const Job& job, uint32_t bin) : area(job.view, bin) {
        const size_t width = job.view.width, height = job.view.height;
        area.for_vectors([&](uint32_t strip, uint32_t vector, uint32_t x, uint32_t y) {
            const auto read = [&](const float* planes, int plane) {
                Octet rows[OCTETS] = {};
                UNROLL
                for (int part = 0; part < OCTETS; ++part)
                    if (y + part < height)
                        rows[part] =
                            read_some<Octet>(planes + (plane * height + y + part) * width + x, uint32_t(width) - x);
                return read_as<Real>(rows);
            };
            const auto colour = [&](const float* planes) {
                return Vec3{read(planes, 0), read(planes, 1), read(planes, 2)};
            };
            const bool covers = job.coverage_gradient;
            const Pixel image = {colour(job.image), covers ? read(job.image, 3) : Real(0.0f)};
            const Real dL_dcoverage = covers ? read(job.coverage_gradient, 0) : Real(0.0f);
            strips[strip][vector] = {area.first_transmittance(strip, vector),
                                     start_backward(job.view, image, colour(job.image_gradient), dL_dcoverage)};
        });
    }

    INLINE void repeat(const Frame& frame, const Plan* plans, uint32_t count) {
        for (const Plan *plan = plans, *end = plans + count; plan < end; ++plan) {
            for (uint32_t entry = 0; entry < plan->size; entry += LANES) batch.fill(frame, *plan, entry, area);
            const Plan& next = plan[plan + 1 < end];
            for (uint32_t strip = 0; strip < STRIPS; ++strip) {
                for (uint32_t ahead = strip; ahead < next.size; ahead += STRIPS)
                    __builtin_prefetch(frame.records + next.records[ahead]);
                runs.start(batch, *plan, strip);
                walk_runs(strip);
                add_runs(strip);
            }
            write_sums(frame, *plan);
        }
    }

  private:
    struct State {
        Real transmittance;
        PixelGradient gradient;
    };

    // The sums of u, u j and u j (j - 1) / 2, where u is dL/d(ln alpha) and j counts vectors up from a run's last. They
    // cost three additions.
    struct Moments {
        Real u0, u1, u2;
    };

    NOINLINE void walk_runs(uint32_t strip) {
        for (size_t index = 0, count = runs.count; index < count; ++index) {
            const size_t entry = runs.runs[index].entry;
            const Vec3 colour = batch.colour(entry);
            Vec3 dL_dcolour = sums[entry].dL_dcolour;
            Moments m = {};
            DetailSums detail;
            Real s, slope_y;
            const float s_step = batch.q[entry] * VECTOR_ROWS, slope_step = -batch.bend[entry] / VECTOR_ROWS;
            if constexpr (Detailed) {
                const Real y = vector_rows(runs.runs[index].first);
                detail = details[entry], s = batch.s_at(entry, strip_columns(strip), y);
                slope_y = batch.q[entry] * s + batch.r[entry] * batch.v_at(entry, y);
            }
            runs.walk(batch, index, strips[strip], [&](auto density, State& state) {
                const auto [u, weight] = blend_backward(density, colour, state.transmittance, state.gradient);
                dL_dcolour = dL_dcolour + state.gradient.dL_dcolour * weight;
                m = {m.u0 + u, m.u1 + m.u0, m.u2 + m.u1};
                if constexpr (Detailed) detail.add(u, s, slope_y), s += s_step, slope_y += slope_step;
            });
            sums[entry].dL_dcolour = dL_dcolour;
            moments[index] = m;
            if constexpr (Detailed) details[entry] = detail;
        }
    }

    NOINLINE void add_runs(uint32_t strip) {
        const Real x = strip_columns(strip);
        for (size_t index = 0, count = runs.count; index < count; ++index) {
            const size_t entry = runs.runs[index].entry;
            const Real y = vector_rows(runs.runs[index].last), s = batch.s_at(entry, x, y), v = batch.v_at(entry, y);
            const Real s_step = Real(batch.q[entry]) * float(VECTOR_ROWS),
                       v_step = Real(batch.r[entry]) * float(VECTOR_ROWS);
            const Real u = moments[index].u0, uj = moments[index].u1, ujj = 2.0f * moments[index].u2 + uj;
            const Real us = s * u - s_step * uj, usj = s * uj - s_step * ujj;
            const Real uv = v * u - v_step * uj, uvj = v * uj - v_step * ujj;
            PixelSums& sum = sums[entry];
            sum.u += u, sum.us += us, sum.uv += uv;
            sum.uss = sum.uss + us * s - usj * s_step;
            sum.usv = sum.usv + us * v - usj * v_step;
            sum.uvv = sum.uvv + uv * v - uvj * v_step;
        }
    }

    // Leaves the batch's sums zero for the next.
    NOINLINE void write_sums(const Frame& frame, const Plan& plan) {
        PairSums<Detailed>* const pair_sums = frame.sums<Detailed>();
        uint64_t left = 0;
        for (const uint64_t entries : plan.has_run) left |= entries;
        for (; left; left &= left - 1) {
            const size_t entry = __builtin_ctzll(left);
            float* const to = pair_sums[plan.pairs[entry]].values;
            const PixelSums sum = sums[entry];
            sums[entry] = {};
            const auto [red, green, blue] = colour_clamp_backward(batch.colour(entry), sum.dL_dcolour);
            write_some(to, lane_sums({sum.u, sum.us, sum.uv, sum.uss, sum.usv, sum.uvv, red, green}), 8);
            if constexpr (Detailed) {
                // The slope across is p s, and p is the same in every pixel.
                const auto [pull_s, pull_y, uu] = details[entry];
                details[entry] = {};
                write_some(to + 8, lane_sums({blue, pull_s * batch.p[entry], pull_y, uu}), 4);
            } else {
                to[8] = lane_sum(blue);
            }
        }
    }

    alignas(64) State strips[STRIPS][STRIP_VECTORS];
    Batch batch;
    Runs runs;
    Moments moments[Plan::SIZE];
    PixelSums sums[Plan::SIZE] = {};
    DetailSums details[Detailed ? Plan::SIZE : 1] = {};
    const BinArea area;
};

template <bool Detailed>
bool blend_bins_backward(Frame& frame, const Job& job) {
    using Sums = PairSums<Detailed>;
    if (!frame.sum_values.reserve(size_t(frame.pair_count) * Sums::COUNT)) return false;
    const auto plans_in = [&](uint32_t bin) { return frame.plan_counts[bin]; };
    return for_bins(frame, job.view, plans_in, [&](uint32_t bin, uint32_t) {
        const uint32_t first = frame.bin_starts[bin];
        // Hidden pairs stay zero.
        __builtin_memset(frame.sums<Detailed>() + first, 0, (frame.bin_starts[bin + 1] - first) * sizeof(Sums));
        if (plans_in(bin)) BinDifferentiator<Detailed>(job, bin).repeat(frame, frame.plans_of(bin), plans_in(bin));
    });
}
