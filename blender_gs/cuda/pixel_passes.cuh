// A thread per pixel: the stages that take each on its own.
#pragma once
#include "scan.cuh"
#include "tile_walk.cuh"
#include "correction.h"
#include "depth_prior.h"

struct PixelAt {
    uint32_t index;
    template <class T>
    INLINE float read(const T* planes, int plane) const { return planes[plane * plane_size() + index]; }
    INLINE void write(float* planes, int plane, float value) const { planes[plane * plane_size() + index] = value; }
};

template <class Pass>
INLINE void pass_pixel() {
    if (thread_index() < plane_size() && !job.status->overflowed) Pass()(job, PixelAt{thread_index()});
}

KERNEL(PIXEL_THREADS) correct_pixels() { pass_pixel<Correct>(); }
KERNEL(PIXEL_THREADS) correct_pixels_backward() { pass_pixel<CorrectBackward>(); }
KERNEL(PIXEL_THREADS) depth_loss() { pass_pixel<DepthLoss>(); }

// A warp per cell.
KERNEL(WARP) measure_cells() {
    if (job.status->overflowed) return;
    const Cell cell(job.view, blockIdx.x);
    float sums[CELL_SUMS] = {};
    for (uint32_t y = cell.top; y < cell.bottom; y += cell.row_step) {
        for (uint32_t x = cell.left + lane_index(); x < cell.right; x += WARP) {
            add_to_cell(job, PixelAt{y * job.view.width + x}, true, sums);
        }
    }
    UNROLL
    for (uint32_t k = 0; k < CELL_SUMS; ++k) {
        const float total = warp_running_sum(sums[k]);
        if (lane_index() == WARP - 1) job.correction.cells[k * CELL_COUNT + blockIdx.x] = total;
    }
}
