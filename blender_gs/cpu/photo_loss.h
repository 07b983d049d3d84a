// The LOSS stage, with a task for each patch of one channel. Its rows stream through two small ring buffers, so SSIM's
// intermediate images never reach memory.
#pragma once
#include "frame.h"

#include "blur.h"

class PatchLoss {
  public:
    static constexpr int MAX_WIDTH = 256, MAX_HEIGHT = 112;
    static constexpr int GROUP = 4;  // rows blurred down at once

    struct Patch {
        int channel, left, top, right, bottom;
    };

    // Writes the patch's gradient, and returns its part of the loss.
    INLINE double run(const Job& job, const Patch& patch) {
        const Pass pass = {patch, int(job.view.width), int(job.view.height), loss_weights(job)};
        const size_t plane = size_t(patch.channel) * pass.width * pass.height;
        const float* const image = job.image + plane;
        const uint8_t* const photo = job.photo + plane;
        double loss = 0;
        // Each blur makes the next step lag WINDOW_RADIUS rows behind.
        for (int y = patch.top - 4 * WINDOW_RADIUS; y < patch.bottom; y += GROUP) {
            for (int row = 0; row < GROUP; ++row) add_inputs(pass, image, photo, y + 2 * WINDOW_RADIUS + row);
            if (y + GROUP > patch.top - 2 * WINDOW_RADIUS)
                loss += pass.weights.ssim * add_partials(pass, y + WINDOW_RADIUS);
            if (y >= patch.top) loss += write_gradient(pass, image, photo, job.image_gradient + plane, y);
        }
        return loss;
    }

  private:
    static constexpr int RING = 16, LINE = MAX_WIDTH + 48;
    static_assert(RING >= GROUP + WINDOW - 1 && 4 * WINDOW_RADIUS % GROUP == 0);

    struct Pass : Patch {
        int width, height;
        LossWeights weights;
        int columns(int margin) const { return right - left + 2 * margin; }
    };

    static INLINE Real read_photo(const uint8_t* from, uint32_t count) { return photo_value(read_bytes(from, count)); }

    static INLINE void blur_across(const float* from, float* to, int columns) {
        for (int x = 0; x < columns; x += LANES) {
            Maps<1> out[1];
            blur(out, [&](int tap) { return Maps<1>{{load(from + x + tap)}}; });
            store(to + x, out[0].map[0]);
        }
    }

    // Blurs one map at a time, which needs few registers.
    template <int Count>
    static INLINE void blur_down(const float (&ring)[RING][Count][LINE], int x, int y, Maps<Count> (&to)[GROUP]) {
        UNROLL
        for (int k = 0; k < Count; ++k) {
            Maps<1> out[GROUP];
            blur(out, [&](int tap) { return Maps<1>{{load(ring[(y - WINDOW_RADIUS + tap) & (RING - 1)][k] + x)}}; });
            UNROLL
            for (int row = 0; row < GROUP; ++row) to[row].map[k] = out[row].map[0];
        }
    }

    INLINE void add_inputs(const Pass& pass, const float* image, const uint8_t* photo, int y) {
        auto& row = inputs[y & (RING - 1)];
        if (y < 0 || y >= pass.height) return void(__builtin_memset(row, 0, sizeof row));
        const int origin = pass.left - 2 * WINDOW_RADIUS, end = pass.right + 2 * WINDOW_RADIUS;
        const size_t start = size_t(y) * pass.width;
        auto& line = lines[0];
        for (int x = origin; x < 0; x += LANES)
            for (auto& map : line) store(map + (x - origin), Real(0.0f));
        for (int x = greater(origin, 0); x < end; x += LANES) {
            const int inside = lesser(x, pass.width), count = pass.width - inside;
            __builtin_prefetch(image + start + x + 2 * pass.width),
                __builtin_prefetch(photo + start + x + 2 * pass.width);
            const Maps<4> maps =
                ssim_inputs(read_some<Real>(image + start + inside, count), read_photo(photo + start + inside, count));
            UNROLL
            for (int k = 0; k < 4; ++k) store(line[k] + (x - origin), maps.map[k]);
        }
        for (int k = 0; k < 4; ++k) blur_across(line[k], row[k], pass.columns(WINDOW_RADIUS));
    }

    // Returns the sum of 1 - SSIM over the patch's own pixels in these rows.
    INLINE float add_partials(const Pass& pass, int first_y) {
        Real sum = Real(0.0f);
        for (int x = 0; x < pass.columns(WINDOW_RADIUS); x += LANES) {
            const Real column = to_real(lane_numbers()) + float(pass.left - WINDOW_RADIUS + x);
            const Mask inside = (column >= 0.0f) & (column < float(pass.width));
            const Mask own = (column >= float(pass.left)) & (column < float(pass.right));
            Maps<4> blurred[GROUP];
            blur_down(inputs, x, first_y, blurred);
            UNROLL
            for (int row = 0; row < GROUP; ++row) {
                Real ssim;
                const Maps<3> maps = ssim_partials(blurred[row], ssim);
                UNROLL
                for (int k = 0; k < 3; ++k) store(lines[row][k] + x, select(inside, maps.map[k], Real(0.0f)));
                if (first_y + row >= pass.top && first_y + row < pass.bottom)
                    sum += select(own, 1.0f - ssim, Real(0.0f));
            }
        }
        for (int row = 0; row < GROUP; ++row) {
            const int y = first_y + row;
            auto& to = partials[y & (RING - 1)];
            if (y < 0 || y >= pass.height) __builtin_memset(to, 0, sizeof to);
            else
                for (int k = 0; k < 3; ++k) blur_across(lines[row][k], to[k], pass.columns(0));
        }
        return lane_sum(sum);
    }

    // Returns these rows' part of the loss, SSIM aside.
    INLINE float write_gradient(const Pass& pass, const float* image, const uint8_t* photo, float* gradient,
                                int first_y) {
        Real sum = Real(0.0f);
        for (int x = 0; x < pass.columns(0); x += LANES) {
            Maps<3> blurred[GROUP];
            blur_down(partials, x, first_y, blurred);
            const uint32_t count = pass.columns(0) - x;
            UNROLL
            for (int row = 0; row < GROUP; ++row) {
                if (first_y + row >= pass.bottom) break;
                const size_t at = size_t(first_y + row) * pass.width + pass.left + x;
                __builtin_prefetch(gradient + at + GROUP * pass.width, 1);
                const Real drawn = read_some<Real>(image + at, count), wanted = read_photo(photo + at, count);
                write_some(gradient + at, loss_gradient(pass.weights, drawn, wanted, blurred[row]), count);
                sum += difference_loss(pass.weights, drawn, wanted);
            }
        }
        return lane_sum(sum);
    }

    // The rings hold rows that are already blurred across. Lanes past a row's end hold anything, and are never used.
    alignas(64) float inputs[RING][4][LINE], partials[RING][3][LINE], lines[GROUP][4][LINE];
};

inline bool photo_loss(Frame& frame, const Job& job) {
    const uint32_t width = job.view.width, height = job.view.height;
    const uint32_t across = divide_up(width, PatchLoss::MAX_WIDTH), down = divide_up(height, PatchLoss::MAX_HEIGHT);
    const uint32_t patch_width = __builtin_align_up(divide_up(width, across), 16);
    const uint32_t patch_height = __builtin_align_up(divide_up(height, down), PatchLoss::GROUP);
    const uint32_t patches = 3 * across * down;
    if (!frame.loss_space.reserve(frame.pool.size() * sizeof(PatchLoss)) || !frame.loss_parts.reserve(patches))
        return false;
    frame.pool.run(patches, [&](uint32_t patch, uint32_t thread) {
        const uint32_t left = patch % across * patch_width, top = patch / across % down * patch_height;
        const uint32_t right = lesser(left + patch_width, width), bottom = lesser(top + patch_height, height);
        PatchLoss& loss = reinterpret_cast<PatchLoss*>(&frame.loss_space[0])[thread];
        frame.loss_parts[patch] =
            loss.run(job, {int(patch / across / down), int(left), int(top), int(right), int(bottom)});
    });
    for (uint32_t patch = 0; patch < patches; ++patch) job.status->loss_sum += frame.loss_parts[patch];
    return true;
}
