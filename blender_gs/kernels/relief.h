// The projection for a frame with depth: a splat's depth along each pixel's ray, its display style, and lens blur.
#pragma once
#include "depth_prior.h"
#include "overlap.h"

constexpr float ELLIPSOID_SIGMAS = 2.0f;
constexpr float ELLIPSOID_LOG_PEAK = WHITENING * ELLIPSOID_SIGMAS * ELLIPSOID_SIGMAS;  // over the rim's density
constexpr float FAINTEST_ELLIPSOID = 0.05f;  // drawn solid, fainter splats would hide the scene
constexpr float CENTRE_VARIANCE = 0.35f;     // px^2; the CPU's runs need at least DILATION
constexpr float PARABOLA_SPAN_SQUARED = 20.0f;  // over its variance

// A rank rises with depth, and is linear in the pixel across any plane: -1 / depth, or in an orthographic view
// the depth itself.
INLINE Real rank_of(IN(View) view, Real depth) {
    return view.orthographic ? depth : -reciprocal(maximum(depth, Real(1e-30f)));
}
INLINE Real depth_of(IN(View) view, Real rank) {
    return view.orthographic ? rank : -reciprocal(minimum(rank, Real(-1e-30f)));
}

// A splat's relief is the plane in which it is densest along each ray. It gives the rank at a pixel from the
// footprint's s and v there.
struct Relief {
    Real centre, by_s, by_v;
    Real thinness;  // one over the span of ranks that it fills along a ray
    INLINE Real rise(Real s, Real v) READ_ONLY { return by_s * s + by_v * v; }
    INLINE Real at(Real s, Real v) READ_ONLY { return centre + rise(s, v); }
};

struct DeepProjection {
    Projection shape;
    Relief relief;
    Real order;  // what the bins are sorted by
};

// The Gaussian's mean and variance in depth given s and v, which are uncorrelated and have a variance of WHITENING.
INLINE Relief relief_of(IN(View) view, IN(Projection) in) {
    IN(Footprint) f = in.footprint;
    const Vec3 ranks = in.axes_z * (in.inverse_depth * in.inverse_depth);
    const Real with_x = dot(ranks, in.axes_x) * (1.0f / WHITENING), with_y = dot(ranks, in.axes_y) * (1.0f / WHITENING);
    // The ray, in the splat's axes. Leaving the dilation out keeps a flat splat thin.
    const Vec3 ray = cross(in.axes_x, in.axes_y);
    const Real variance = dot(ranks, ray) * dot(ranks, ray) * reciprocal(maximum(dot(ray, ray), Real(1e-30f)));
    const Real thinness = inverse_square_root(maximum(PARABOLA_SPAN_SQUARED * variance, Real(1e-30f)));
    return {rank_of(view, in.depth), f.p * with_x + f.q * with_y, f.r * with_y, thinness};
}

// Spreads the splat over a Gaussian circle of confusion, and keeps its total density.
INLINE void defocus(IN(Job) job, INOUT(Projection) in) {
    const Real parallax = job.deep.aperture_sigma * (1.0f - in.depth * job.deep.inverse_focus) * in.inverse_depth;
    const Real blur_x = parallax * job.view.fx, blur_y = parallax * job.view.fy;
    const Real root = WHITENING * reciprocal(in.footprint.p * in.footprint.r), sharp = root * root;
    const Real wider_x = in.variance_x + blur_x * blur_x;
    const Real inverse = reciprocal(sharp + blur_x * blur_x * in.variance_y + blur_y * blur_y * wider_x);
    in.variance_x = wider_x;
    in.variance_y += blur_y * blur_y;
    in.footprint.log_opacity += 0.5f * log_two(sharp * inverse);
    set_shape(in, inverse);
}

INLINE void restyle(uint32_t style, INOUT(Projection) in) {
    if (style == STYLE_ELLIPSOIDS) {  // so faint that the footprint ends at the rim
        const Real rim = Real(LOG2_MIN_ALPHA);
        in.footprint.log_opacity = select(in.opacity >= FAINTEST_ELLIPSOID, rim + ELLIPSOID_LOG_PEAK, 2.0f * rim);
    } else if (style == STYLE_CENTRES) {
        in.variance_x = in.variance_y = Real(CENTRE_VARIANCE);
        in.covariance = in.footprint.log_opacity = Real(0.0f);
        in.axes_z = {};
        set_shape(in, Real(1.0f / (CENTRE_VARIANCE * CENTRE_VARIANCE)));
    }
}

// The share that a splat of a level-of-detail tree has in the picture. Its parent has what it lacks of 1.
GENERIC(class Row)
INLINE Real share_at_depth(IN(Job) job, IN(Row) row, Real depth) {
    const Real cell = job.deep.cell_by_depth * (job.view.orthographic ? Real(1.0f) : depth);
    const Real level = log_two(maximum(cell, Real(1e-30f))) + float(UNIT_LEVEL);
    const Real first = to_real(row[LOG_SCALE_WORD] & 255u), last = to_real(row[LOG_SCALE_WORD + 1] & 255u);
    const float rate = float(FADES_PER_LEVEL);
    return clamp(minimum((level - first) * rate, 1.0f - (level - last) * rate), Real(1e-30f), Real(1.0f));
}

GENERIC(class Row)
INLINE DeepProjection deepen(IN(Job) job, IN(Row) row, IN(Projection) plain) {
    DeepProjection out = {plain, {}, plain.depth};
    if (job.deep.aperture_sigma > 0.0f) defocus(job, out.shape);
    restyle(job.deep.style, out.shape);
    if (job.deep.cell_by_depth > 0.0f) out.shape.footprint.log_opacity += log_two(share_at_depth(job, row, plain.depth));
    const Relief relief = relief_of(job.view, out.shape);
    out.relief = relief;
    if (job.deep.order == ORDER_DISTANCE) {
        out.order *= square_root(1.0f + plain.slope_x * plain.slope_x + plain.slope_y * plain.slope_y);
    } else if (job.deep.order == ORDER_PIXEL) {
        // By its nearest point, so that a pixel can tell when no nearer fragment will come.
        const Real tilt = relief.by_s * relief.by_s + relief.by_v * relief.by_v;
        out.order = depth_of(job.view, relief.centre - square_root(tilt * squared_reach(out.shape.footprint)));
    }
    return out;
}

GENERIC(class Row)
INLINE Vec3 drawn_colour(int degree, bool is_deep, IN(Job) job, IN(Row) row, IN(Projection) projection) {
    const Vec3 direction = line_of_sight(job, row).direction;
    if (!is_deep) return sh_colour(degree, row, direction);
    if (job.deep.style == STYLE_INVERSE_DEPTH)
        return {inverse_depth_unit(job.view) * projection.inverse_depth, Real(0.0f), Real(0.0f)};
    const Vec3 turned = {dot(VEC3_AT(job.deep.stretch, 0), direction), dot(VEC3_AT(job.deep.stretch, 3), direction),
                         dot(VEC3_AT(job.deep.stretch, 6), direction)};
    return sh_colour(degree, row, turned * inverse_square_root(dot(turned, turned) + 1e-30f));
}

// Lets a back end write one PROJECT stage for both kinds of frame.
GENERIC(class Row)
INLINE DeepProjection project_for(bool is_deep, IN(Job) job, IN(Row) row) {
    const Projection plain = project(job, row);
    if (is_deep) return deepen(job, row, plain);
    return {plain, {}, plain.depth};
}
