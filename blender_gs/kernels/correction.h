// What comes between the render and the loss: a photo's exposure, its clipped highlights and its mask.
//
// `At` is some consecutive pixels. It has read(planes, plane) for floats and bytes, and write(planes, plane, value).
#pragma once
#include "loss.h"

GENERIC(class At)
INLINE Mask is_unmasked(IN(Job) job, IN(At) at) {
    return (is_given(job.correction.mask) ? at.read(job.correction.mask, 0) : Real(1.0f)) > 0.0f;
}

// Applies the exposure. A masked or clipped pixel gets the photo's value, so that it has no loss.
GENERIC(class At)
INLINE void correct_at(IN(Job) job, IN(At) at) {
    IN(Correction) c = job.correction;
    const Mask unmasked = is_unmasked(job, at);
    UNROLL
    for (int channel = 0; channel < 3; ++channel) {
        const Real shown = at.read(job.image, channel) * c.gains[channel] + c.offsets[channel];
        const Real photo = photo_value(at.read(job.photo, channel));
        const Real clipped = select(photo >= c.white, minimum(shown, photo), shown);
        at.write(job.image, channel, select(unmasked, clipped, photo));
    }
}

// Also restores the image for the backward pass, which reads only values that have a gradient.
GENERIC(class At)
INLINE void correct_backward_at(IN(Job) job, IN(At) at) {
    IN(Correction) c = job.correction;
    const Mask unmasked = is_unmasked(job, at);
    UNROLL
    for (int channel = 0; channel < 3; ++channel) {
        const Real shown = at.read(job.image, channel), photo = photo_value(at.read(job.photo, channel));
        const Mask learns = unmasked & ((photo < c.white) | (shown < photo));
        const Real gradient = at.read(job.image_gradient, channel) * c.gains[channel];
        at.write(job.image_gradient, channel, select(learns, gradient, Real(0.0f)));
        at.write(job.image, channel, (shown - c.offsets[channel]) * (1.0f / c.gains[channel]));
    }
}
