// The library's interface. It is compiled once for each instruction set.
#include "bin.h"
#include "blend.h"
#include "blend_backward.h"
#include "grid.h"
#include "photo_loss.h"
#include "pixel_passes.h"
#include "project.h"
#include "update.h"

inline void* operator new(size_t, Frame* place) { return place; }

EXPORT uint32_t job_size() { return sizeof(Job); }

// Returns null if there is no memory.
EXPORT Frame* open_frame(uint32_t threads) {
    Frame* const place = static_cast<Frame*>(malloc(sizeof(Frame)));
    return place ? new (place) Frame(threads) : nullptr;
}

EXPORT void close_frame(Frame* frame) {
    frame->~Frame();
    free(frame);
}

// Returns false if there is no memory. The stage has then changed nothing but the frame and the status' counts.
EXPORT bool run_stage(Frame* frame, const Job* job, uint32_t stage) {
    if (stage > STAGE_BIN && job->status->overflowed) return true;
    switch (stage) {
        case STAGE_PROJECT: return project_splats<false>(*frame, *job);
        case STAGE_PROJECT_DEEP: return project_splats<true>(*frame, *job);
        case STAGE_BIN: return bin_splats(*frame, *job);
        case STAGE_BLEND: return blend_bins<PlainCanvas>(*frame, *job);
        case STAGE_BLEND_DEEP: return blend_bins<DeepCanvas<DeepPixel>>(*frame, *job);
        case STAGE_BLEND_ORDERED: return blend_bins<DeepCanvas<OrderedPixel>>(*frame, *job);
        case STAGE_CORRECT: return pass_pixels<correct_at<PixelsAt>>(*frame, *job);
        case STAGE_LOSS: return photo_loss(*frame, *job);
        case STAGE_CORRECT_BACKWARD: return pass_pixels<correct_backward_at<PixelsAt>>(*frame, *job);
        case STAGE_DEPTH_LOSS: return pass_pixels<depth_loss_at<PixelsAt>>(*frame, *job);
        case STAGE_BLEND_BACKWARD:
            return (job->detailed ? blend_bins_backward<true> : blend_bins_backward<false>)(*frame, *job);
        case STAGE_UPDATE: return update_splats(*frame, *job);
        case STAGE_WRITE_GRADIENTS: return write_gradients(*frame, *job);
        case STAGE_DEPTH_BACKWARD: return add_depth_gradients(*frame, *job);
        case STAGE_TALLY: return tally_splats(*frame, *job);
    }
    __builtin_trap();
}

// Shares a launch of an element kernel among the threads. cpu/element.h defines the functions.
EXPORT void run_elements(Frame* frame, void (*function)(const void*, const Grid*, uint32_t, uint32_t),
                         const void* arguments, const Grid* grid) {
    const uint64_t vectors = uint64_t(divide_up(grid->width, LANES)) * grid->height * grid->depth;
    const uint32_t tasks = uint32_t(lesser<uint64_t>(vectors, 16 * frame->pool.size()));
    frame->pool.run(tasks, [&](uint32_t task, uint32_t) {
        function(arguments, grid, uint32_t(vectors * task / tasks), uint32_t(vectors * (task + 1) / tasks));
    });
}

// How many of the wider instruction sets this machine can run. Ask it of the narrowest library.
EXPORT uint32_t wider_instruction_sets() {
#ifdef __x86_64__
    struct Registers {
        uint32_t a, b, c, d;
    };
    const auto cpuid = [](uint32_t leaf) {
        Registers out;
        asm("cpuid" : "=a"(out.a), "=b"(out.b), "=c"(out.c), "=d"(out.d) : "a"(leaf), "c"(0));
        return out;
    };
    const auto all = [](uint32_t bits, auto... wanted) { return ((bits >> wanted & 1) && ...); };
    // The x86-64-v3 level: FMA, MOVBE, OSXSAVE, AVX and F16C; LZCNT; BMI1, AVX2 and BMI2.
    if (cpuid(0).a < 7 || !all(cpuid(1).c, 12, 22, 27, 28, 29) || !all(cpuid(0x80000001).c, 5) ||
        !all(cpuid(7).b, 3, 5, 8))
        return 0;
    uint32_t saved;  // the registers that the operating system preserves
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    if (!all(saved, 1, 2)) return 0;
    // The v4 level: AVX-512 F, DQ, CD, BW and VL.
    return all(saved, 5, 6, 7) && all(cpuid(7).b, 16, 17, 28, 30, 31) ? 2 : 1;
#else
    return 0;
#endif
}
