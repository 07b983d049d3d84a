// The photo loss, (1 - w) L1 + w (1 - SSIM) + l2_weight L2, and its gradient. SSIM is that of Wang et al. 2004, padded with zeros.
//
// A back end blurs ssim_inputs, turns them into ssim_partials (zero outside the image), blurs those, and
// hands them to loss_gradient.
#pragma once
#include "rows.h"

constexpr int WINDOW = 11, WINDOW_RADIUS = WINDOW / 2;

// A Gaussian of sigma 1.5 that sums to one.
CONSTANT_FUNCTION float window_weight(int tap) {
    constexpr float from_centre[] = {0.26601172f, 0.21300554f, 0.10936069f, 0.036000772f, 0.0075987581f, 0.0010283801f};
    return from_centre[tap < WINDOW_RADIUS ? WINDOW_RADIUS - tap : tap - WINDOW_RADIUS];
}

SIZED(Count)
struct Maps {
    Real map[Count];
};

INLINE Real photo_value(Real byte) { return byte * (1.0f / 255.0f); }

// SSIM needs the two variances only as a sum, which saves blurring a fifth map.
INLINE Maps<4> ssim_inputs(Real image, Real photo) { return {{image, photo, image * image + photo * photo, image * photo}}; }

// The derivatives of a pixel's SSIM by the blurred image, squares and product.
INLINE Maps<3> ssim_partials(IN(Maps<4>) blurred, INOUT(Real) ssim) {
    constexpr float C1 = 0.01f * 0.01f, C2 = 0.03f * 0.03f;
    const Real image = blurred.map[0], photo = blurred.map[1];
    const Real product = image * photo, squares = image * image + photo * photo;
    const Real light_top = 2.0f * product + C1, contrast_top = 2.0f * (blurred.map[3] - product) + C2;
    const Real light_bottom = squares + C1, contrast_bottom = blurred.map[2] - squares + C2;
    const Real inverse = reciprocal(light_bottom * contrast_bottom);
    ssim = light_top * contrast_top * inverse;
    const Real by_image = photo * (contrast_top - light_top) - image * ssim * (contrast_bottom - light_bottom);
    return {{2.0f * inverse * by_image, -ssim * inverse * light_bottom, 2.0f * inverse * light_top}};
}

// What one value's L1, L2 and 1 - SSIM count for in the mean.
struct LossWeights {
    float l1, l2, ssim;
};

INLINE LossWeights loss_weights(IN(Job) job) {
    const float share = 1.0f / (3.0f * float(job.view.width) * float(job.view.height));
    return {(1.0f - job.ssim_weight) * share, job.l2_weight * share, job.ssim_weight * share};
}

// A value's share of the loss, SSIM aside.
INLINE Real difference_loss(LossWeights weights, Real image, Real photo) {
    const Real gap = absolute(image - photo);
    return gap * (weights.l1 + weights.l2 * gap);
}

// The loss's gradient for one value. `blurred` holds the blurred ssim_partials.
INLINE Real loss_gradient(LossWeights weights, Real image, Real photo, IN(Maps<3>) blurred) {
    const Real l1 = select(image > photo, Real(weights.l1), select(image < photo, Real(-weights.l1), Real(0.0f)));
    return l1 + 2.0f * weights.l2 * (image - photo) -
           weights.ssim * (blurred.map[0] + 2.0f * image * blurred.map[1] + photo * blurred.map[2]);
}
