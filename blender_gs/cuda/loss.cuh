// The LOSS stage, with a thread block per patch of one channel. Only the loss and its gradient reach memory.
//
// There are four blurs: down and across for SSIM, then across and down for its partials. In each a thread makes
// a run of outputs from a window that slides through its registers. The first and last have a column per
// lane, which suits global memory.
#pragma once
#include "scan.cuh"
#include "blur.h"

constexpr int LOSS_THREADS = 256;
constexpr int INPUT_WIDTH = 64, SSIM_WIDTH = INPUT_WIDTH - 2 * WINDOW_RADIUS, LOSS_WIDTH = SSIM_WIDTH - 2 * WINDOW_RADIUS;
constexpr int SSIM_HEIGHT = LOSS_ROWS * (LOSS_THREADS / INPUT_WIDTH), LOSS_HEIGHT = SSIM_HEIGHT - 2 * WINDOW_RADIUS;
constexpr int PITCH = INPUT_WIDTH + 1;  // odd, so that a lane per row meets no bank conflict

// Shares lines of Length outputs among the threads. The last run of a line overlaps the one before it.
template <int Lines, int Length>
struct Run {
    static constexpr int COUNT = LOSS_THREADS / Lines, OUTPUTS = (Length + COUNT - 1) / COUNT;
    const int line = threadIdx.x % Lines, own_start = threadIdx.x / Lines * OUTPUTS;
    const int start = min(own_start, Length - OUTPUTS);
    const bool active = own_start < Length;
    INLINE bool owns(int output) const { return start + output >= own_start; }
};

// This thread's share of the loss. An interior patch reads nothing beyond the image, so it checks no bounds.
template <bool Interior>
INLINE float patch_loss(float4 (&maps)[SSIM_HEIGHT][PITCH], int left, int top) {
    const int width = job.view.width, height = job.view.height;
    const uint64_t plane = blockIdx.x % 3 * (uint64_t(width) * height);
    const float* image = job.image + plane;
    const uint8_t* photo = job.photo + plane;
    const LossWeights weights = loss_weights(job);
    const auto inside = [&](int x, int y) {
        return Interior || (uint32_t(x) < uint32_t(width) && uint32_t(y) < uint32_t(height));
    };
    const auto get = [&]<int Count>(Maps<Count> values, int row, int column) {
        const float4 stored = maps[row][column];
        values = {{stored.x, stored.y, stored.z}};
        if constexpr (Count == 4) values.map[3] = stored.w;
        return values;
    };
    const auto put = [&]<int Count>(const Maps<Count>& values, int row, int column) {
        maps[row][column] = make_float4(values.map[0], values.map[1], values.map[2], values.map[Count - 1]);
    };
    // Blurs rows in place; `finish` makes the three maps to store from each output.
    const auto blur_rows = [&]<int Count>(Maps<Count> kind, auto run, auto finish) {
        Maps<Count> blurred[run.OUTPUTS];
        if (run.active) blur(blurred, [&](int k) { return get(kind, run.line, run.start + k); });
        __syncthreads();
        UNROLL
        for (int k = 0; k < run.OUTPUTS; ++k) {
            if (run.active && run.owns(k)) put(finish(blurred[k], run.line, run.start + k), run.line, run.start + k);
        }
        __syncthreads();
    };
    float loss = 0.0f;

    {
        const Run<INPUT_WIDTH, SSIM_HEIGHT> run;
        const int x = left - 2 * WINDOW_RADIUS + run.line, first_y = top - 2 * WINDOW_RADIUS + run.start;
        const float* image_column = image + (first_y * width + x);
        const uint8_t* photo_column = photo + (first_y * width + x);
        Maps<4> blurred[run.OUTPUTS];
        blur(blurred, [&](int k) {
            const bool present = inside(x, first_y + k);
            return ssim_inputs(present ? __ldg(image_column + k * width) : 0.0f,
                               photo_value(present ? __ldg(photo_column + k * width) : 0));
        });
        UNROLL
        for (int k = 0; k < run.OUTPUTS; ++k) put(blurred[k], run.start + k, run.line);
        __syncthreads();
    }
    blur_rows(Maps<4>{}, Run<SSIM_HEIGHT, SSIM_WIDTH>(), [&](const Maps<4>& blurred, int row, int column) {
        const int x = column - WINDOW_RADIUS, y = row - WINDOW_RADIUS;
        if (!inside(left + x, top + y)) return Maps<3>{};
        float ssim;
        const Maps<3> partials = ssim_partials(blurred, ssim);
        if (uint32_t(x) < LOSS_WIDTH && uint32_t(y) < LOSS_HEIGHT) loss += weights.ssim * (1.0f - ssim);
        return partials;
    });
    blur_rows(Maps<3>{}, Run<SSIM_HEIGHT, LOSS_WIDTH>(), [](const Maps<3>& blurred, int, int) { return blurred; });

    if (const Run<LOSS_WIDTH, LOSS_HEIGHT> run; run.active) {
        Maps<3> blurred[run.OUTPUTS];
        blur(blurred, [&](int k) { return get(Maps<3>{}, run.start + k, run.line); });
        UNROLL
        for (int k = 0; k < run.OUTPUTS; ++k) {
            const int x = left + run.line, y = top + run.start + k, index = y * width + x;
            if (!run.owns(k) || !inside(x, y)) continue;
            const float drawn = __ldg(image + index), wanted = photo_value(__ldg(photo + index));
            loss += difference_loss(weights, drawn, wanted);
            job.image_gradient[plane + index] = loss_gradient(weights, drawn, wanted, blurred[k]);
        }
    }
    return loss;
}

KERNEL(LOSS_THREADS, LOSS_RESIDENT) photo_loss() {
    __shared__ float4 maps[SSIM_HEIGHT][PITCH];
    const int width = job.view.width, height = job.view.height, margin = 2 * WINDOW_RADIUS;
    const int patch = blockIdx.x / 3, patches_across = divide_up(width, LOSS_WIDTH);
    const int left = patch % patches_across * LOSS_WIDTH, top = patch / patches_across * LOSS_HEIGHT;
    const bool interior =
        LOSS_INTERIOR && left >= margin && top >= margin && left + LOSS_WIDTH + margin <= width && top + LOSS_HEIGHT + margin <= height;
    const float total = block_prefix(interior ? patch_loss<true>(maps, left, top) : patch_loss<false>(maps, left, top)).total;
    if (threadIdx.x == 0 && !job.status->overflowed) atomicAdd(&job.status->loss_sum, double(total));
}
