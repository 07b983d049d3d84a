// The scratch data that the CPU's stages hand each other.
#pragma once
#include "lanes.h"
#include "pool.h"
#include "record.h"
#include "strips.h"

// One splat's Record (kernels/record.h), as plain floats.
struct SplatRecord {
    float x, y, p, q, r, log_opacity;
    uint32_t red_green, blue;
};
static_assert(sizeof(SplatRecord) * LANES == sizeof(Record));

// One splat's Relief, its depth plane (kernels/relief.h), as plain floats.
struct SplatRelief {
    float centre, by_s, by_v, thinness;
};

struct BlockSummary {
    uint32_t visible;  // a bit for each splat
    uint32_t pairs;
};

// A block's splats on the screen. Only the visible ones' entries mean anything.
struct BlockPlaces {
    uint32_t depth_keys[BLOCK_SPLATS];
    uint32_t columns[BLOCK_SPLATS], rows[BLOCK_SPLATS];  // of bins: the first, and the last in the top half
};

struct Keyed {
    uint32_t key, value;
};

// One pair's PixelSums and, in a detailed step, its DetailSums, as plain floats.
template <bool Detailed>
struct PairSums {
    static constexpr int COUNT = (sizeof(PixelSums) + Detailed * sizeof(DetailSums)) / sizeof(Real);
    float values[COUNT];
};

struct Frame {
    explicit Frame(uint32_t threads) : pool(threads) {}
    Pool pool;

    // From PROJECT. A block's visible splats have their records at its first slots.
    Array<BlockSummary> summaries;
    Array<BlockPlaces> places;
    Array<SplatRecord> records;
    Array<SplatRelief> reliefs;  // beside the records of a deep frame

    // From BIN. A bin's pairs are a depth key and a record each, in the order of their slots.
    Array<Keyed> pairs;
    Array<uint32_t> bin_starts;  // and the end of the last
    Array<uint32_t> chunk_cursors;
    uint32_t pair_count = 0, largest_bin = 0;
    // The same pairs block by block: where each is in `pairs`, and which of the block's splats it belongs to.
    Array<uint32_t> block_starts, block_pairs;
    Array<uint8_t> block_pair_splats;

    // From BLEND. A bin's plans end where its last pixel stopped.
    Array<Plan> plans;
    Array<uint32_t> plan_counts;
    Plan* plans_of(uint32_t bin) const { return plans + bin_starts[bin] / Plan::SIZE + bin; }
    Array<Keyed> bin_order, sort_space;
    Array<uint8_t> canvas_space;  // a deep canvas is too large for a thread's stack

    // From BLEND_BACKWARD, beside `pairs`.
    Array<float> sum_values;
    template <bool Detailed>
    PairSums<Detailed>* sums() const {
        return reinterpret_cast<PairSums<Detailed>*>(&sum_values[0]);
    }

    Array<uint8_t> loss_space;
    Array<double> loss_parts;
};

// Only OUTPUT_PLANES can be differentiated, so only it keeps what the backward pass needs.
INLINE bool keeps_history(const Job& job) { return job.output == OUTPUT_PLANES; }

// Prefetches a share of a block's words, as many as one vector of splats has. The kernels read a block in an order that
// the processor cannot predict. Prefetching past the last block does no harm.
INLINE void prefetch_share(const uint32_t* blocks, uint32_t block, uint32_t lane, uint32_t words) {
    const uint32_t* const first = first_word<SPLAT_WORDS>(blocks, block * BLOCK_SPLATS) + lane * words;
    UNROLL
    for (uint32_t value = 0; value < words * LANES; value += 16) __builtin_prefetch(first + value);
}

// Calls function(first, end) on runs of blocks that are long enough to stream, and short enough to share evenly.
template <class Function>
void for_block_runs(Pool& pool, uint32_t blocks, const Function& function) {
    const uint32_t run = lesser(greater(blocks / (32 * pool.size()), 16u), 256u);
    pool.run(divide_up(blocks, run),
             [&](uint32_t task, uint32_t) { function(task * run, lesser(task * run + run, blocks)); });
}
