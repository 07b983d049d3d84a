// Where a mesh cuts a pixel's splats.
//
// A trained surface is a cloud of faint splats, several percent of its distance deep. Cut faithfully, it lies as
// mist on a mesh that enters it, and the mesh shows through it from below. So where the splats in a band around
// the limit are opaque together, they count as one surface, which is either before the limit or behind it.
// That holds only as far as the cloud really passes through the limit. Wisps before a mesh and a wall behind it are
// two things, with a gap between them.
#pragma once
#include "rows.h"

constexpr float NO_DEPTH = 3e38f;
constexpr float SURFACE_BAND = 0.1f;                 // of the limit's rank, to either side
constexpr float LEAST_SOLID = 0.7f, SOLID = 0.95f;   // the band's opacity
constexpr float SURFACE_EDGE = 0.4f;                 // the range of shares, around a half, in which a surface fades in
constexpr float CONTACT = 0.1f;                      // the part of the band, to either side, that touches the limit
constexpr float CONTACT_REACH = 3.0f;                // opacity that may change, for each unit on both sides of that

INLINE Real smooth_step(Real way) {
    way = clamp(way, Real(0.0f), Real(1.0f));
    return way * way * (3.0f - 2.0f * way);
}

// How far through a fragment `end` lies: from 0 at its front to 1 at its back.
INLINE Real way_to(Real end, Real rank, Real thinness) { return (end - rank) * thinness + 0.5f; }

struct DepthCut {
    Real limit, reach;
    Real through_front, through_band;  // the transmittances of the band up to the limit, and of all of it
    Real through_before, through_behind;  // and of its parts that touch the limit

    // An orthographic view's depths have no true zero, and so give the band no size.
    INLINE MUTATING void start(IN(View) view, Real rank) {
        limit = rank;
        reach = absolute(rank) * (view.orthographic ? 0.0f : SURFACE_BAND);
        through_front = through_band = through_before = through_behind = Real(1.0f);
    }

    INLINE Real band_end() READ_ONLY { return limit + reach; }

    // Returns the part of a fragment's alpha that lies before the limit. Its density along the ray is taken as
    // a parabola, which unlike the Gaussian ends, so that nothing shows from far behind a mesh.
    INLINE MUTATING Real add(Real alpha, Real rank, Real thinness) {
        const Real way_to_band = way_to(limit - reach, rank, thinness), way_to_end = way_to(band_end(), rank, thinness);
        if (!any_lane((way_to_band < 1.0f) & (way_to_end > 0.0f))) return select(way_to_end > 0.0f, alpha, Real(0.0f));
        const Real outside = smooth_step(way_to_band), before = smooth_step(way_to(limit, rank, thinness));
        through_front *= 1.0f - alpha * (before - outside);
        through_band *= 1.0f - alpha * (smooth_step(way_to_end) - outside);
        through_before *= 1.0f - alpha * (before - smooth_step(way_to(limit - CONTACT * reach, rank, thinness)));
        through_behind *= 1.0f - alpha * (smooth_step(way_to(limit + CONTACT * reach, rank, thinness)) - before);
        return alpha * before;
    }

    // What to scale the pixel by, so that a surface in the band is all there or not at all.
    INLINE Real gain(Real coverage) READ_ONLY {
        const Real front = 1.0f - through_front, band = 1.0f - through_band;
        const Real share = front * reciprocal(maximum(band, Real(LEAST_SOLID)));
        const Real solidity = smooth_step((band - LEAST_SOLID) * (1.0f / (SOLID - LEAST_SOLID)));
        const Real wanted = solidity * (band * smooth_step((share - 0.5f) * (1.0f / SURFACE_EDGE) + 0.5f) - front);
        const Real most = CONTACT_REACH * (1.0f - maximum(through_before, through_behind));
        const Real added = clamp(wanted, -most, most);
        // A nearly opaque pixel has stopped, and no longer tells what light reached the band.
        const Real light = minimum((1.0f - coverage) * reciprocal(maximum(through_front, Real(1e-3f))), Real(1.0f));
        return maximum(1.0f + light * added * reciprocal(maximum(coverage, Real(1e-6f))), Real(0.0f));
    }
};
