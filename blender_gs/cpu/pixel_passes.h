// The stages that take each pixel on its own.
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

template <class Pass>
bool pass_pixels(Frame& frame, const Job& shared_job) {
    constexpr uint32_t RUN = 1 << 14;
    const uint32_t pixels = shared_job.view.width * shared_job.view.height;
    frame.pool.run(divide_up(pixels, RUN), [&](uint32_t task, uint32_t) {
        const Job job = shared_job;
        for (uint32_t index = task * RUN, end = lesser(index + RUN, pixels); index < end; index += LANES)
            Pass()(job, PixelsAt{index, pixels, end - index});
    });
    return true;
}

inline bool measure_cells(Frame& frame, const Job& job) {
    const size_t width = job.view.width, pixels = width * job.view.height;
    frame.pool.run(CELL_COUNT, [&](uint32_t number, uint32_t) {
        const Cell cell(job.view, number);
        Real sums[CELL_SUMS] = {};
        for (uint32_t y = cell.top; y < cell.bottom; y += cell.row_step)
            for (uint32_t x = cell.left; x < cell.right; x += LANES)
                add_to_cell(job, PixelsAt{y * width + x, pixels, cell.right - x}, lane_numbers() + x < cell.right, sums);
        for (uint32_t k = 0; k < CELL_SUMS; ++k) job.correction.cells[k * CELL_COUNT + number] = lane_sum(sums[k]);
    });
    return true;
}
