// The BIN stage: a counting sort of the (splat, bin) pairs by bin. Each bin is ordered by depth later, by the thread
// that blends it.
#pragma once
#include "frame.h"

// Calls function(bin, splat, record) for each pair of a block.
template <class Function>
INLINE void for_pairs(const Frame& frame, uint32_t block, uint32_t bins_x, Function function) {
    const BlockPlaces& places = frame.places[block];
    uint32_t record = block * BLOCK_SPLATS;
    for (uint32_t left = frame.summaries[block].visible; left; left &= left - 1, ++record) {
        const uint32_t splat = __builtin_ctz(left), columns = places.columns[splat], rows = places.rows[splat];
        for (uint32_t y = rows & 0xFFFF; y <= rows >> 16; ++y)
            for (uint32_t x = columns & 0xFFFF; x <= columns >> 16; ++x) function(y * bins_x + x, splat, record);
    }
}

// Sets the status' counts, and where each block's pairs start. Those starts are meaningless if the pairs overflow.
inline void count_pairs(Frame& frame, const Job& job) {
    const uint32_t blocks = job.slot_count / BLOCK_SPLATS;
    uint64_t pairs = 0;
    uint32_t visible = 0;
    for (uint32_t block = 0; block < blocks; ++block) {
        frame.block_starts[block] = uint32_t(pairs);
        pairs += frame.summaries[block].pairs;
        visible += __builtin_popcount(frame.summaries[block].visible);
    }
    Status& status = *job.status;
    status.visible = visible;
    status.pairs = frame.block_starts[blocks] = frame.pair_count = uint32_t(lesser<uint64_t>(pairs, UINT32_MAX));
    status.most_pairs = greater(status.most_pairs, status.pairs);
    if (pairs > job.pair_capacity) status.overflowed = 1;
}

// Runs of blocks with about equal numbers of pairs. Each has its own cursor in every bin, so the outcome is the
// same however many there are.
class Chunks {
  public:
    Chunks(const Frame& frame, const Job& job)
        : bins(job.view.bins_x * job.view.bins_y),
          // No more cursors than pairs, and long stretches of a bin for each, which threads then do not share.
          count(lesser(frame.pair_count / greater(bins, 4096u) + 1, 4 * frame.pool.size())),
          frame(frame),
          blocks(job.slot_count / BLOCK_SPLATS),
          stride(__builtin_align_up(bins, 16)) {}

    size_t cursor_count() const { return count * stride; }
    uint32_t* cursors(uint32_t chunk) const { return frame.chunk_cursors + chunk * stride; }

    uint32_t first_block(uint32_t chunk) const {
        const uint64_t pair = uint64_t(frame.pair_count) * chunk / count;
        uint32_t low = 0, high = blocks;
        while (low < high) {
            const uint32_t middle = (low + high) / 2;
            if (frame.block_starts[middle] < pair) low = middle + 1;
            else high = middle;
        }
        return low;
    }

    const uint32_t bins, count;

  private:
    const Frame& frame;
    const uint32_t blocks;
    const size_t stride;
};

// Turns each chunk's counts into offsets within the bins, and finds where the bins start.
inline void place_bins(Frame& frame, const Chunks& chunks) {
    constexpr uint32_t GROUP = 1024;
    uint32_t* const sizes = frame.bin_starts + 1;
    frame.pool.run(divide_up(chunks.bins, GROUP), [&](uint32_t group, uint32_t) {
        const uint32_t first = group * GROUP, count = lesser(GROUP, chunks.bins - first);
        uint32_t totals[GROUP] = {};
        for (uint32_t chunk = 0; chunk < chunks.count; ++chunk) {
            uint32_t* const cursors = chunks.cursors(chunk) + first;
            for (uint32_t bin = 0; bin < count; ++bin) {
                const uint32_t own = cursors[bin];
                cursors[bin] = totals[bin];
                totals[bin] += own;
            }
        }
        __builtin_memcpy(sizes + first, totals, count * sizeof *sizes);
    });
    frame.bin_starts[0] = frame.largest_bin = 0;
    for (uint32_t bin = 0; bin < chunks.bins; ++bin) {
        frame.largest_bin = greater(frame.largest_bin, sizes[bin]);
        sizes[bin] += frame.bin_starts[bin];
    }
}

template <bool KeepsHistory>
void scatter_pairs(Frame& frame, const Chunks& chunks, uint32_t chunk, uint32_t bins_x) {
    uint32_t* const cursors = chunks.cursors(chunk);
    for (uint32_t bin = 0; bin < chunks.bins; ++bin) cursors[bin] += frame.bin_starts[bin];
    Keyed* const pairs = frame.pairs;
    uint32_t* const block_pairs = frame.block_pairs;
    uint8_t* const block_pair_splats = frame.block_pair_splats;
    for (uint32_t block = chunks.first_block(chunk), end = chunks.first_block(chunk + 1); block < end; ++block) {
        const uint32_t* const keys = frame.places[block].depth_keys;
        uint32_t next = frame.block_starts[block];
        for_pairs(frame, block, bins_x, [&](uint32_t bin, uint32_t splat, uint32_t record) {
            const uint32_t pair = cursors[bin]++;
            pairs[pair] = {keys[splat], record};
            if (KeepsHistory) block_pairs[next] = pair, block_pair_splats[next++] = uint8_t(splat);
        });
    }
}

inline bool bin_splats(Frame& frame, const Job& job) {
    if (!frame.block_starts.reserve(job.slot_count / BLOCK_SPLATS + 1)) return false;
    count_pairs(frame, job);
    if (job.status->overflowed) return true;

    const Chunks chunks(frame, job);
    const uint32_t history = keeps_history(job) ? frame.pair_count : 0;
    if (!frame.chunk_cursors.reserve(chunks.cursor_count()) || !frame.bin_starts.reserve(chunks.bins + 1) ||
        !frame.pairs.reserve(frame.pair_count) || !frame.block_pairs.reserve(history) ||
        !frame.block_pair_splats.reserve(history))
        return false;
    const uint32_t bins_x = job.view.bins_x;
    frame.pool.run(chunks.count, [&](uint32_t chunk, uint32_t) {
        uint32_t* const counts = chunks.cursors(chunk);
        __builtin_memset(counts, 0, chunks.bins * sizeof *counts);
        for (uint32_t block = chunks.first_block(chunk), end = chunks.first_block(chunk + 1); block < end; ++block)
            for_pairs(frame, block, bins_x, [&](uint32_t bin, uint32_t, uint32_t) { ++counts[bin]; });
    });
    place_bins(frame, chunks);
    frame.pool.run(chunks.count, [&](uint32_t chunk, uint32_t) {
        (history ? scatter_pairs<true> : scatter_pairs<false>)(frame, chunks, chunk, bins_x);
    });
    return true;
}
