// The LOSS stage, with a workgroup per patch of one channel. One kernel finds SSIM's partials, and a second the
// gradient.
//
// Each blurs down and then across, a thread making a run of outputs from a window that slides through its registers.
// One kernel for both would need more workgroup memory than every card has.
#pragma once
#include "dispatch.slang"

#include "loss.h"

static const int INPUT_WIDTH = LOSS_WIDTH + 2 * WINDOW_RADIUS, PITCH = INPUT_WIDTH + 1;
static const int DOWN_RUN = LOSS_HEIGHT * INPUT_WIDTH / GROUP_THREADS, ACROSS_RUN = 6, RUNS_ACROSS = LOSS_WIDTH / ACROSS_RUN;

RWStructuredBuffer<float> partials_binding;  // [channel][map][y][x]
groupshared float4 blurred_down[LOSS_HEIGHT * PITCH];
groupshared float thread_losses[GROUP_THREADS];

struct Patch {
    int channel, left, top;
};

Patch patch_of(Job job, uint3 group) {
    const uint number = group_number(group), across = divide_up(job.view.width, LOSS_WIDTH);
    return {int(number % 3), int(number / 3 % across * LOSS_WIDTH), int(number / 3 / across * LOSS_HEIGHT)};
}

bool is_inside(Job job, int x, int y) { return uint(x) < job.view.width && uint(y) < job.view.height; }
uint index_of(Job job, int plane, int x, int y) { return (plane * job.view.height + y) * job.view.width + x; }

float4 blur_input(Job job, bool of_partials, int channel, int x, int y) {
    if (!is_inside(job, x, y)) return 0.0f;
    if (of_partials) {
        const uint index = index_of(job, 3 * channel, x, y), plane = plane_size(job);
        return float4(partials_binding[index], partials_binding[index + plane], partials_binding[index + 2 * plane], 0.0f);
    }
    const uint index = index_of(job, channel, x, y);
    const Maps<4> inputs = ssim_inputs(load(job.image + index), photo_value(load(job.photo + index)));
    return float4(inputs.map[0], inputs.map[1], inputs.map[2], inputs.map[3]);
}

void add_input<let Outputs : int>(inout float4 sums[Outputs], int number, float4 input) {
    UNROLL
    for (int output = 0; output < Outputs; ++output) {
        if (output <= number && number < output + WINDOW) sums[output] += window_weight(number - output) * input;
    }
}

// This thread's pixels of the blurred patch. A thread with none has a y beyond the image.
struct BlurredRun {
    int x, y;
    float4 values[ACROSS_RUN];
};

BlurredRun blur_patch(Job job, bool of_partials, Patch patch, int thread) {
    const int column = thread % INPUT_WIDTH, first_row = thread / INPUT_WIDTH * DOWN_RUN;
    float4 down[DOWN_RUN] = {};
    UNROLL
    for (int k = 0; k < DOWN_RUN + WINDOW - 1; ++k) {
        const int x = patch.left + column - WINDOW_RADIUS, y = patch.top + first_row + k - WINDOW_RADIUS;
        add_input(down, k, blur_input(job, of_partials, patch.channel, x, y));
    }
    UNROLL
    for (int k = 0; k < DOWN_RUN; ++k) blurred_down[(first_row + k) * PITCH + column] = down[k];
    barrier();

    const int row = thread / RUNS_ACROSS, first_column = thread % RUNS_ACROSS * ACROSS_RUN;
    BlurredRun run = {patch.left + first_column, -1, {}};
    if (row >= int(LOSS_HEIGHT)) return run;
    run.y = patch.top + row;
    UNROLL
    for (int k = 0; k < ACROSS_RUN + WINDOW - 1; ++k) add_input(run.values, k, blurred_down[row * PITCH + first_column + k]);
    return run;
}

// Adds the workgroup's loss to the status, as a number of two words with LOSS_UNIT_BITS after the point.
void add_loss(Job job, uint thread, float own) {
    thread_losses[thread] = own;
    barrier();
    if (thread != 0) return;
    float total = 0.0f;
    for (uint k = 0; k < GROUP_THREADS; k += 4) total += (thread_losses[k] + thread_losses[k + 1]) + (thread_losses[k + 2] + thread_losses[k + 3]);
    if (!is_finite(total) || total > 1e6f) {
        status_binding[job.status.start + STATUS_LOSS_SUM_WORD + 1].store(0x7FF80000u);  // a float64 NaN
        return;
    }
    const float high = max(total, 0.0f) * float(1u << (LOSS_UNIT_BITS - 32));
    const uint low = uint((high - floor(high)) * 4294967296.0f);
    const uint carry = STATUS(job, LOSS_UNITS).add(low) > ~low ? 1 : 0;
    status_binding[job.status.start + STATUS_LOSS_UNITS_WORD + 1].add(uint(high) + carry);
}

KERNEL(find_ssim_partials, GROUP_THREADS) {
    const Job job = load_job();
    if (has_overflowed(job)) return;
    const Patch patch = patch_of(job, group);
    const BlurredRun run = blur_patch(job, false, patch, thread);
    float dissimilarity = 0.0f;
    UNROLL
    for (int k = 0; k < ACROSS_RUN; ++k) {
        if (!is_inside(job, run.x + k, run.y)) continue;
        const Maps<4> blurred = {{run.values[k].x, run.values[k].y, run.values[k].z, run.values[k].w}};
        float ssim = 0.0f;
        const Maps<3> partials = ssim_partials(blurred, ssim);
        dissimilarity += 1.0f - ssim;
        UNROLL
        for (int map = 0; map < 3; ++map) partials_binding[index_of(job, 3 * patch.channel + map, run.x + k, run.y)] = partials.map[map];
    }
    add_loss(job, thread, loss_weights(job).ssim * dissimilarity);
}

KERNEL(find_loss_gradient, GROUP_THREADS) {
    const Job job = load_job();
    if (has_overflowed(job)) return;
    const Patch patch = patch_of(job, group);
    const BlurredRun run = blur_patch(job, true, patch, thread);
    const LossWeights weights = loss_weights(job);
    float loss = 0.0f;
    UNROLL
    for (int k = 0; k < ACROSS_RUN; ++k) {
        if (!is_inside(job, run.x + k, run.y)) continue;
        const uint index = index_of(job, patch.channel, run.x + k, run.y);
        const float drawn = load(job.image + index), wanted = photo_value(load(job.photo + index));
        const Maps<3> blurred = {{run.values[k].x, run.values[k].y, run.values[k].z}};
        loss += difference_loss(weights, drawn, wanted);
        store(job.image_gradient + index, loss_gradient(weights, drawn, wanted, blurred));
    }
    add_loss(job, thread, loss);
}
