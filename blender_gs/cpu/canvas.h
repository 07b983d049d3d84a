// A bin's pixels while they are blended, for each kind of frame.
#pragma once
#include "runs.h"

#include "deep_blending.h"

// Writes the vector of pixels that starts at (x, first_y).
INLINE void write_pixels(const Job& job, uint32_t x, uint32_t first_y, Pixel blended) {
    const size_t width = job.view.width, height = job.view.height;
    const Pixel pixel = finish_pixel(job, blended);
    const uint32_t count = uint32_t(width) - x;
    UNROLL
    for (int part = 0; part < OCTETS; ++part) {
        const uint32_t y = first_y + part;
        if (y >= height) break;
        Octet channels[4] = {octet(pixel.colour.x, part), octet(pixel.colour.y, part), octet(pixel.colour.z, part),
                             octet(pixel.coverage, part)};
        if (job.output == OUTPUT_PLANES) {
            UNROLL
            for (int k = 0; k < 4; ++k) write_some(job.image + (k * height + y) * width + x, channels[k], count);
            continue;
        }
        transpose_quads(channels);
        const Octet pixels[4] = {low_quads(channels[0], channels[1]), low_quads(channels[2], channels[3]),
                                 high_quads(channels[0], channels[1]), high_quads(channels[2], channels[3])};
        write_some(job.image + 4 * (output_row(job, y) * width + x), pixels, 4 * count);
    }
}

struct PlainCanvas {
    struct State {
        Real transmittance;
        Pixel pixel;
    };

    static INLINE void prefetch(const Frame& frame, uint32_t record) { __builtin_prefetch(frame.records + record); }

    INLINE void start(const Job&, const BinArea& area) {
        area.for_vectors([&](uint32_t strip, uint32_t vector, uint32_t, uint32_t) {
            strips[strip][vector] = {area.first_transmittance(strip, vector), {}};
        });
    }

    NOINLINE void paint(const Frame&, const Plan&, const Batch& batch, const Runs& runs, uint32_t strip) {
        for (size_t index = 0, count = runs.count; index < count; ++index) {
            const Vec3 colour = batch.colour(runs.runs[index].entry);
            runs.walk(batch, index, strips[strip], [&](auto density, State& state) {
                blend(alpha_of(density), colour, state.transmittance, state.pixel);
            });
        }
    }

    INLINE Mask wants(uint32_t strip, uint32_t vector, uint32_t) const {
        return strips[strip][vector].transmittance >= MIN_TRANSMITTANCE;
    }

    INLINE bool end_pass(const BinArea&) const { return false; }

    INLINE void write(const Job& job, const BinArea& area) const {
        area.for_vectors([&](uint32_t strip, uint32_t vector, uint32_t x, uint32_t y) {
            write_pixels(job, x, y, strips[strip][vector].pixel);
        });
    }

    alignas(64) State strips[STRIPS][STRIP_VECTORS];
};

template <class State>
struct DeepCanvas {
    static INLINE void prefetch(const Frame& frame, uint32_t record) {
        __builtin_prefetch(frame.records + record), __builtin_prefetch(frame.reliefs + record);
    }

    INLINE void start(const Job& job, const BinArea& area) {
        view = job.view, style = job.deep.style, has_limit = job.deep.limit;
        area.for_vectors([&](uint32_t strip, uint32_t vector, uint32_t x, uint32_t y) {
            Octet rows[OCTETS] = {};
            if (job.deep.limit)
                for_rows(job, x, y, [&](int part, size_t index, uint32_t count) {
                    rows[part] = read_some<Octet>(job.deep.limit + index, count);
                });
            const Real limit = job.deep.limit ? read_as<Real>(rows) : Real(NO_DEPTH);
            strips[strip][vector].start(view, area.first_transmittance(strip, vector), limit);
        });
    }

    NOINLINE void paint(const Frame& frame, const Plan& plan, const Batch& batch, const Runs& runs, uint32_t strip) {
        const Real x = strip_columns(strip);
        const uint32_t own_style = style;  // a local copy, which the compiler knows that no store changes
        const bool is_limited = has_limit;
        for (size_t index = 0, count = runs.count; index < count; ++index) {
            const size_t entry = runs.runs[index].entry;
            const SplatRelief stored = frame.reliefs[plan.records[entry]];
            const Relief relief = {Real(stored.centre), Real(stored.by_s), Real(stored.by_v), Real(stored.thinness)};
            // Not summed along the run: a pixel must get the very same rank in every pass.
            const Real top = relief.at(batch.s_at(entry, x, Real(0.0f)), Real(batch.v[entry]));
            const Real slope = relief.rise(Real(batch.q[entry]), Real(batch.r[entry]));
            const Vec3 colour = batch.colour(entry);
            Real y = vector_rows(runs.runs[index].first);
            runs.walk(batch, index, strips[strip], [&](auto density, State& state) {
                Real alpha = alpha_of(density);
                Vec3 shaded = colour;
                shade(own_style, alpha, shaded);
                state.add(alpha, top + slope * y, relief.thinness, shaded, is_limited);
                y += float(VECTOR_ROWS);
            });
        }
    }

    INLINE Mask wants(uint32_t strip, uint32_t vector, uint32_t key) const {
        return strips[strip][vector].wants(view, key);
    }

    INLINE bool end_pass(const BinArea& area) {
        bool goes_on = false;
        if constexpr (State::PEELS)
            area.for_vectors([&](uint32_t strip, uint32_t vector, uint32_t, uint32_t) {
                if (any_lane(wants(strip, vector, 0))) goes_on |= any_lane(strips[strip][vector].end_pass());
            });
        return goes_on;
    }

    INLINE void write(const Job& job, const BinArea& area) const {
        area.for_vectors([&](uint32_t strip, uint32_t vector, uint32_t x, uint32_t y) {
            const State& state = strips[strip][vector];
            const Real depth = state.depth(view);
            for_rows(job, x, y, [&](int part, size_t index, uint32_t count) {
                write_some(job.deep.depth + index, octet(depth, part), count);
            });
            write_pixels(job, x, y, state.result());
        });
    }

    // Calls function(part, index in a plane, pixels left in the row) for each of a vector's rows in the image.
    template <class Function>
    static INLINE void for_rows(const Job& job, uint32_t x, uint32_t y, Function function) {
        UNROLL
        for (int part = 0; part < OCTETS; ++part)
            if (y + part < job.view.height)
                function(part, size_t(output_row(job, y + part)) * job.view.width + x, job.view.width - x);
    }

    alignas(64) State strips[STRIPS][STRIP_VECTORS];
    View view;
    uint32_t style;
    bool has_limit;
};
