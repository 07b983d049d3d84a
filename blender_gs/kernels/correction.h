// What comes between the render and the loss: a photo's exposure, its clipped highlights and its mask.
//
// `At` is some consecutive pixels. It has read(planes, plane) for floats and bytes, and write(planes, plane, value).
#pragma once
#include "loss.h"

template <class At>
INLINE Mask is_unmasked(const Job& job, const At& at) {
    return (job.correction.mask ? at.read(job.correction.mask, 0) : Real(1.0f)) > 0.0f;
}

// Where there is nothing to learn, the image becomes the photo.
struct Correct {
    template <class At>
    INLINE void operator()(const Job& job, const At& at) const {
        const Correction& c = job.correction;
        const Mask unmasked = is_unmasked(job, at);
        UNROLL
        for (int channel = 0; channel < 3; ++channel) {
            const Real shown = at.read(job.image, channel) * c.gains[channel] + c.offsets[channel];
            const Real photo = photo_value(at.read(job.photo, channel));
            const Real clipped = select(photo >= c.white, minimum(shown, photo), shown);
            at.write(job.image, channel, select(unmasked, clipped, photo));
        }
    }
};

// Also restores the image for the backward pass, which reads only values that have a gradient.
struct CorrectBackward {
    template <class At>
    INLINE void operator()(const Job& job, const At& at) const {
        const Correction& c = job.correction;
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
};

// The pixels that a cell samples: whole rows, up to about eight.
struct Cell {
    uint32_t left, right, top, bottom, row_step;

    INLINE Cell(const View& view, uint32_t number)
        : left(number % CELLS_ACROSS * view.width / CELLS_ACROSS),
          right((number % CELLS_ACROSS + 1) * view.width / CELLS_ACROSS),
          top(number / CELLS_ACROSS * view.height / CELLS_ACROSS),
          bottom((number / CELLS_ACROSS + 1) * view.height / CELLS_ACROSS),
          row_step((bottom - top) / 8 + 1) {}
};

template <class At>
INLINE void add_to_cell(const Job& job, const At& at, Mask inside, Real (&sums)[CELL_SUMS]) {
    Real values[CELL_SUMS];
    Mask counts = inside & is_unmasked(job, at);
    UNROLL
    for (int channel = 0; channel < 3; ++channel) {
        values[channel] = at.read(job.image, channel);
        values[3 + channel] = photo_value(at.read(job.photo, channel));
        counts = counts & (values[3 + channel] < CLIPPED_WHITE);
    }
    values[6] = Real(1.0f);
    UNROLL
    for (uint32_t k = 0; k < CELL_SUMS; ++k) sums[k] += select(counts, values[k], Real(0.0f));
}
