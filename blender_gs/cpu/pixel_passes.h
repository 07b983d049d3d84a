// The stages that treat each pixel on its own: exposure correction and the depth loss.
#pragma once
#include "correction.h"
#include "frame.h"

// A vector of pixels, or the fewer that are left.
struct PixelsAt {
    size_t index, plane_size;
    uint32_t count;

    INLINE Real read(const float* planes, int plane) const {
        return read_some<Real>(planes + plane * plane_size + index, count);
    }
    INLINE Real read(const uint8_t* planes, int plane) const { return read_bytes(planes + plane * plane_size + index, count); }
    INLINE void write(float* planes, int plane, Real value) const {
        write_some(planes + plane * plane_size + index, value, count);
    }
};

template <void Pass(const Job&, const PixelsAt&)>
bool pass_pixels(Frame& frame, const Job& shared_job) {
    constexpr uint32_t RUN = 1 << 14;
    const uint32_t pixels = shared_job.view.width * shared_job.view.height;
    frame.pool.run(divide_up(pixels, RUN), [&](uint32_t task, uint32_t) {
        const Job job = shared_job;
        for (uint32_t index = task * RUN, end = lesser(index + RUN, pixels); index < end; index += LANES)
            Pass(job, PixelsAt{index, pixels, end - index});
    });
    return true;
}
