// A second pass after a step, for an L1 loss on inverse depth. It draws that as the splats' red, so the usual
// blending differentiates it, and steps without a prior pay nothing.
#pragma once
#include "adam.h"
#include "splat_backward.h"

// The red value that stands for a depth of one. It centres a scene of any size in float16's range.
INLINE float inverse_depth_unit(IN(View) view) { return 1024.0f * view.near_depth; }

// `At` is as in correction.h.
GENERIC(class At)
INLINE void depth_loss_at(IN(Job) job, IN(At) at) {
    const float unit = inverse_depth_unit(job.view);
    const Real pull = Real(job.depth_weight / (unit * float(job.view.width) * float(job.view.height)));
    const Real wanted = at.read(job.inverse_depth, 0) * unit, zero = Real(0.0f);
    const Real gradient = select(at.read(job.image, 0) > wanted, pull, -pull);
    at.write(job.image_gradient, 0, select(UNLESS_NAN(wanted, wanted > 0.0f), gradient, zero));
    at.write(job.image_gradient, 1, zero);
    at.write(job.image_gradient, 2, zero);
}

// A gradient sink (sink.h) that only adds to Adam's moments, so that the following steps apply the gradient.
struct MomentNudge IS_A_SINK {
    IN(Adam) adam;
    MomentPointer moments;
    Word noise;
    Real by_position[3];  // through the depth as a colour

    INLINE MUTATING void value(int word, Real gradient) {
        if (word >= int(SH_DC_WORD)) return;
        if (word < int(LOG_SCALE_WORD)) gradient += usable(by_position[word]);
        const Word old = load(moments + word * BLOCK_SPLATS);
        // It has missed this step's move, which the larger gain makes up for.
        const Real first = low_bfloat(old) + gradient * (adam.first_gain / (1.0f - adam.first_gain));
        const Real second = high_bfloat(old) + adam.second_gain * gradient * gradient;
        store(moments + word * BLOCK_SPLATS, pack_bfloats(first, second, noise));
    }
    INLINE MUTATING void start_higher_sh(Vec3 dL_dcolour) {}
    INLINE MUTATING void higher_sh(int word, Real low, Real high) {}
};

GENERIC(class Row)
INLINE void depth_backward(IN(Job) job, IN(Row) row, IN(PixelSums) sums, Word splat, MomentPointer moments) {
    const Real inverse_depth = project(job, row).inverse_depth;
    const Real dL_ddepth = -sums.dL_dcolour.x * inverse_depth_unit(job.view) * inverse_depth * inverse_depth;
    const Vec3 by_position = camera_axis(job, 2) * dL_ddepth;
    MomentNudge nudge = {job.adam, moments, rounding_noise(splat, ~job.adam.noise_seed),
                         {by_position.x, by_position.y, by_position.z}};
    splat_backward(0, job, row, sums, nudge);
}
