// The stages that treat each pixel on its own, with a thread for each: exposure correction and the depth loss.
#pragma once
#include "dispatch.slang"

#include "correction.h"
#include "depth_prior.h"

#define PIXEL_KERNEL(name, pass)                                                  \
    KERNEL(name, GROUP_THREADS) {                                                 \
        const Job job = load_job();                                               \
        const At at = {group_number(group) * GROUP_THREADS + thread, plane_size(job)}; \
        if (at.index < at.pixels && !has_overflowed(job)) pass(job, at);          \
    }

PIXEL_KERNEL(correct_pixels, correct_at)
PIXEL_KERNEL(correct_pixels_backward, correct_backward_at)
PIXEL_KERNEL(depth_loss, depth_loss_at)
