// All the kernels, as one module. launches.py has their order.
#include "device.cuh"

#include "blend.cuh"
#include "blend_backward.cuh"
#include "blend_deep.cuh"
#include "long_bins.cuh"
#include "loss.cuh"
#include "pairs.cuh"
#include "pixel_passes.cuh"
#include "project.cuh"
#include "sort.cuh"
#include "update.cuh"

__constant__ Shapes shapes = {
    .project_threads = PROJECT_THREADS,
    .update_threads = UPDATE_THREADS,
    .task_pairs = TASK_PAIRS,
    .emit_threads = EMIT_THREADS,
    .place_threads = PLACE_THREADS,
    .sort_threads = SORT_THREADS,
    .blend_warps = BLEND_WARPS,
    .backward_warps = BACKWARD_WARPS,
    .loss_threads = LOSS_THREADS,
    .loss_width = LOSS_WIDTH,
    .loss_height = LOSS_HEIGHT,
};
