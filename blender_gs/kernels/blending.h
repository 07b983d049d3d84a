// One splat on one pixel, forward and backward. Both run front to back, so the backward pass meets the same
// transmittances as the forward pass did, and needs nothing saved but the image.
#pragma once
#include "projection.h"

constexpr float MAX_ALPHA = 0.99f;
constexpr float MIN_TRANSMITTANCE = 1e-4f;

struct Fragment {
    Real alpha;
    Real weight;  // the splat's share of the pixel; zero once the pixel has stopped
};

// `exponent` is log_opacity - s^2 - v^2. A back end with a quicker way to its power overloads this for its own Sample.
INLINE Real alpha_of(Real exponent) {
    return select(exponent >= LOG2_MIN_ALPHA, minimum(power_of_two(exponent), Real(MAX_ALPHA)), Real(0.0f));
}

// Whether such a sample can reach MAX_ALPHA.
GENERIC(class Sample)
INLINE bool may_saturate(Sample sample) { return true; }

// Takes a fragment's share of the light. A pixel has stopped once its transmittance is under MIN_TRANSMITTANCE.
INLINE Fragment absorb(Real alpha, INOUT(Real) transmittance) {
    const Real weight = alpha * transmittance;
    transmittance -= weight;
    return {alpha, select(transmittance >= MIN_TRANSMITTANCE, weight, Real(0.0f))};
}

struct Pixel {
    Vec3 colour;
    Real coverage;
};

// Returns the splat's weight.
INLINE Real blend(Real alpha, Vec3 colour, INOUT(Real) transmittance, INOUT(Pixel) pixel) {
    const Real weight = absorb(alpha, transmittance).weight;
    pixel.colour = pixel.colour + colour * weight;
    pixel.coverage += weight;
    return weight;
}

INLINE Real srgb_to_linear(Real value) {
    const Real curve = power_of_two(2.4f * log_two((value + 0.055f) * (1.0f / 1.055f)));
    return select(value > 0.04045f, curve, value * (1.0f / 12.92f));
}

INLINE uint32_t output_row(IN(Job) job, uint32_t y) {
    return job.output >= OUTPUT_BLENDER_OPAQUE ? job.view.height - 1 - y : y;
}

// Adds the background, and converts the pixel as job.output asks. The back end decides where it is stored.
INLINE Pixel finish_pixel(IN(Job) job, Pixel pixel) {
    const Vec3 colour = pixel.colour + VEC3_AT(job.view.background, 0) * (1.0f - pixel.coverage);
    if (job.output < OUTPUT_BLENDER_OPAQUE) return {colour, pixel.coverage};
    const Real alpha = job.output == OUTPUT_BLENDER_OPAQUE ? Real(1.0f) : pixel.coverage;
    const Vec3 straight = colour * reciprocal(maximum(alpha, Real(1e-10f)));
    return {Vec3(srgb_to_linear(straight.x), srgb_to_linear(straight.y), srgb_to_linear(straight.z)) * alpha, alpha};
}

struct PixelGradient {
    Vec3 dL_dcolour;
    Real dL_dcoverage;  // with the background that it hides
    Real behind;        // the sum of weight * dL/dweight over the splats still to come
};

// `image` is the finished pixel, over the background.
INLINE PixelGradient start_backward(IN(View) view, Pixel image, Vec3 dL_dcolour, Real dL_dcoverage) {
    const Real background = dot(dL_dcolour, VEC3_AT(view.background, 0));
    return {dL_dcolour, dL_dcoverage - background,
            dot(dL_dcolour, image.colour) - background + dL_dcoverage * image.coverage};
}

struct FragmentGradient {
    Real u;       // dL/d(ln alpha)
    Real weight;  // dL/d(the splat's colour) is this times the pixel's dL_dcolour
};

GENERIC(class Sample)
INLINE FragmentGradient blend_backward(Sample sample, Vec3 colour, INOUT(Real) transmittance, INOUT(PixelGradient) pixel) {
    const Fragment fragment = absorb(alpha_of(sample), transmittance);
    IN(Vec3) d = pixel.dL_dcolour;
    const Real dL_dweight = pixel.dL_dcoverage + d.x * colour.x + d.y * colour.y + d.z * colour.z;
    pixel.behind -= fragment.weight * dL_dweight;
    // The splat dims what lies behind it by alpha / (1 - alpha), which is its weight over the light that is left.
    const Real u = fragment.weight * (dL_dweight - pixel.behind * reciprocal(transmittance));
    Mask moves = transmittance >= MIN_TRANSMITTANCE;
    if (may_saturate(sample)) moves = moves & (fragment.alpha < MAX_ALPHA);
    return {select(moves, u, Real(0.0f)), fragment.weight};
}
