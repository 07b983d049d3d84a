// The stages that treat each pixel on its own, with a thread for each: exposure correction and the depth loss.
#pragma once
#include "tile_walk.cuh"
#include "correction.h"
#include "depth_prior.h"

struct PixelAt {
    uint32_t index;
    template <class T>
    INLINE float read(const T* planes, int plane) const { return planes[plane * plane_size() + index]; }
    INLINE void write(float* planes, int plane, float value) const { planes[plane * plane_size() + index] = value; }
};

template <void Pass(const Job&, const PixelAt&)>
INLINE void pass_pixel() {
    if (thread_index() < plane_size() && !job.status->overflowed) Pass(job, PixelAt{thread_index()});
}

KERNEL(PIXEL_THREADS) correct_pixels() { pass_pixel<correct_at<PixelAt>>(); }
KERNEL(PIXEL_THREADS) correct_pixels_backward() { pass_pixel<correct_backward_at<PixelAt>>(); }
KERNEL(PIXEL_THREADS) depth_loss() { pass_pixel<depth_loss_at<PixelAt>>(); }
