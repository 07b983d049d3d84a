// The numbers that a benchmark may sweep with -D. docs/reference/performance.md says how the defaults were chosen.
// A kernel's RESIDENT is how many of its thread blocks must fit on a multiprocessor at once, which caps its registers.
#pragma once

// Data-centre chips hold 2,048 threads and over 160 KB of shared memory on a multiprocessor. RTX cards hold 1,024
// or 1,536, and 64 or 100 KB.
#ifndef ROOMY
#define ROOMY (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000)
#endif

#ifndef PROJECT_THREADS
#define PROJECT_THREADS 128
#endif
#ifndef PROJECT_RESIDENT
#define PROJECT_RESIDENT (ROOMY ? 12 : 8)
#endif
// 1 tests a ball round each splat before the rest of its shape is read.
#ifndef EARLY_CULL
#define EARLY_CULL 1
#endif

// The most pairs that one warp emits.
#ifndef TASK_PAIRS
#define TASK_PAIRS 64
#endif
#ifndef EMIT_THREADS
#define EMIT_THREADS 128
#endif
#ifndef PLACE_THREADS
#define PLACE_THREADS 512
#endif

#ifndef SORT_THREADS
#define SORT_THREADS (ROOMY ? 1024 : 512)
#endif
#ifndef SORT_RESIDENT
#define SORT_RESIDENT 2
#endif
// Reads that a thread has in flight.
#ifndef SORT_LOADS
#define SORT_LOADS 2
#endif
#ifndef BUCKET_BITS
#define BUCKET_BITS 11
#endif
// The longest bin that is sorted in shared memory.
#ifndef SORT_SHARED_PAIRS
#define SORT_SHARED_PAIRS 8192
#endif

// A warp draws a tile on its own, so this only sets how many are scheduled together.
#ifndef BLEND_WARPS
#define BLEND_WARPS 4
#endif
#ifndef BLEND_RESIDENT
#define BLEND_RESIDENT 8
#endif
// Splats between two checks that every pixel has stopped.
#ifndef BLEND_ROUND
#define BLEND_ROUND 8
#endif
#ifndef BLEND_PREFETCH
#define BLEND_PREFETCH ROOMY
#endif
// Entries of a bin's list that a lane reads at once.
#ifndef LIST_LOADS
#define LIST_LOADS 4
#endif

#ifndef BACKWARD_WARPS
#define BACKWARD_WARPS 4
#endif
#ifndef BACKWARD_RESIDENT
#define BACKWARD_RESIDENT (__CUDA_ARCH__ == 900 ? 6 : 5)
#endif
// Splats whose fragments wait in shared memory together: 4 or 8.
#ifndef BACKWARD_ROUND
#define BACKWARD_ROUND (ROOMY ? 8 : 4)
#endif
#ifndef BACKWARD_PREFETCH
#define BACKWARD_PREFETCH 0
#endif
// 1 keeps a tile's image gradient in shared memory instead of registers.
#ifndef SHARE_GRADIENTS
#define SHARE_GRADIENTS ROOMY
#endif

// The rows of SSIM that a thread of the loss computes; a thread block does four times as many.
#ifndef LOSS_ROWS
#define LOSS_ROWS 10
#endif
#ifndef LOSS_RESIDENT
#define LOSS_RESIDENT (ROOMY ? 4 : 2)
#endif
// 1 gives patches away from the edge a copy of the code that checks no bounds.
#ifndef LOSS_INTERIOR
#define LOSS_INTERIOR 1
#endif

#ifndef UPDATE_THREADS
#define UPDATE_THREADS 128
#endif
#ifndef UPDATE_RESIDENT
#define UPDATE_RESIDENT 4
#endif
// 0 gives every splat every Adam step, at the cost of reading and writing them all.
#ifndef SKIP_UNSEEN
#define SKIP_UNSEEN 1
#endif
