// A pixel of a deep frame: it has a depth and a depth limit, and may put its splats in its own order.
#pragma once
#include "blending.h"
#include "record.h"
#include "relief.h"

constexpr float NO_DEPTH = 3e38f;
constexpr float RIM_SHADE = 0.7f;  // how much darker an ellipsoid is where it turns away

// The fragments that wait in a pixel for nearer ones, as in StopThePop (Radl et al. 2024).
class Window {
  public:
    static constexpr int SIZE = 16;

    // In three words, so that a GPU keeps the window in registers.
    struct Entry {
        Real rank;
        Word red_green, blue_alpha;

        INLINE Real alpha() const { return to_real(blue_alpha >> 16) * (1.0f / 65535.0f); }
        INLINE Vec3 colour() const { return record_colour(red_green, blue_alpha); }
    };

    INLINE void clear() {
        UNROLL
        for (Entry& entry : entries) entry = {Real(-NO_DEPTH), Word(0u), Word(0u)};
    }

    // Takes a fragment in, and gives the nearest out. One with no alpha passes straight through.
    INLINE Entry exchange(Real alpha, Real rank, Vec3 colour) {
        Entry moving = {select(alpha > 0.0f, rank, Real(-NO_DEPTH)), pack_halves(colour.x, colour.y),
                        pack_halves(colour.z, Real(0.0f)) | to_word(alpha * 65535.0f + 0.5f) << 16};
        UNROLL
        for (int place = SIZE - 1; place >= 0; --place) {
            const Entry held = entries[place];
            const Mask stays = moving.rank >= held.rank;
            entries[place] = {opaque(maximum(moving.rank, held.rank)),
                              opaque(select(stays, moving.red_green, held.red_green)),
                              opaque(select(stays, moving.blue_alpha, held.blue_alpha))};
            moving = {minimum(moving.rank, held.rank), select(stays, held.red_green, moving.red_green),
                      select(stays, held.blue_alpha, moving.blue_alpha)};
        }
        return moving;
    }

    Entry entries[SIZE];  // nearest first
};

template <bool Ordered>
struct WindowIf {};
template <>
struct WindowIf<true> : Window {};

template <bool Ordered>
class DeepPixel : WindowIf<Ordered> {
  public:
    INLINE void start(const View& view, Real depth_limit, Real& transmittance) {
        transmittance = select(depth_limit <= view.near_depth, Real(0.0f), transmittance);  // nothing to wait for
        pixel = {};
        rank = Real(0.0f);
        limit = select(depth_limit < NO_DEPTH, rank_of(view, depth_limit), Real(NO_DEPTH));
        if constexpr (Ordered) this->clear();
    }

    INLINE void add(uint32_t style, Real alpha, Real splat_rank, Vec3 colour, Real& transmittance) {
        alpha = select(splat_rank < limit, alpha, Real(0.0f));
        if (style == STYLE_ELLIPSOIDS) {
            colour = colour * (1.0f - RIM_SHADE * reciprocal(maximum(255.0f * alpha, Real(1.0f))));
            alpha = select(alpha > 0.0f, Real(MAX_ALPHA), Real(0.0f));
        }
        if constexpr (Ordered) settle(this->exchange(alpha, splat_rank, colour), transmittance);
        else settle(alpha, splat_rank, colour, transmittance);
    }

    // Completes `pixel`, and returns its depth.
    INLINE Real finish(const View& view, Real& transmittance) {
        if constexpr (Ordered) {
            UNROLL
            for (const Window::Entry& entry : this->entries) settle(entry, transmittance);
        }
        const Real typical = select(transmittance > 0.5f, rank * reciprocal(pixel.coverage), rank);
        const Real depth = clamp(depth_of(view, typical), Real(view.near_depth), Real(view.far_depth));
        return select(pixel.coverage > 0.0f, depth, as_real(Word(0x7F800000u)));
    }

    Pixel pixel;

  private:
    INLINE void settle(const Window::Entry& entry, Real& transmittance) {
        settle(entry.alpha(), entry.rank, entry.colour(), transmittance);
    }

    INLINE void settle(Real alpha, Real splat_rank, Vec3 colour, Real& transmittance) {
        const Mask undecided = transmittance > 0.5f;
        const Real weight = blend(alpha, colour, transmittance, pixel);
        rank = opaque(select(undecided, select(transmittance > 0.5f, rank + weight * splat_rank, splat_rank), rank));
    }

    // A weighted sum until half of the light is gone, and from then on the rank at which that happened. A mean
    // would put the edge of every object somewhere between it and what lies behind.
    Real rank;
    Real limit;
};
