// Sorts each bin's pairs by depth, and by slot where depths are equal.
//
// A workgroup sorts a chunk of a bin in its own memory. Runs are then merged MERGED_RUNS at a time, each pair finding
// its place by binary search. So the whole GPU shares a long bin, and no spread of depths is slower than another.
#pragma once
#include "records.slang"

#include "overlap.h"

bool precedes(uint2 a, uint2 b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }

// The last bin that starts at or before this chunk. The empty ones that start there too come before it.
Bin bin_of_chunk(Job job, uint chunk) {
    uint low = 0, high = bin_count(job);
    while (high - low > 1) {
        const uint middle = (low + high) / 2;
        if (numbered_bin(middle).first_chunk <= chunk) low = middle;
        else high = middle;
    }
    return numbered_bin(low);
}

uint merges_left(Bin bin, uint run_length) {
    uint merges = 0;
    for (; run_length < bin.count; run_length *= MERGED_RUNS) ++merges;
    return merges;
}

// The merges go back and forth between the two buffers, and begin in the one that makes them end in `pairs`.
void store_sorted(Job job, Bin bin, uint merges, uint rank, uint2 pair) {
    if (merges == 0) {
        const float left = bin.number % job.view.bins_x * BIN_WIDTH, top = bin.number / job.view.bins_x * BIN_HEIGHT;
        pair.x = tile_mask(load_record(pair.y).footprint, left, top);
    }
    if (merges % 2 == 0) pairs_binding[bin.start + rank] = pair;
    else spare_pairs_binding[bin.start + rank] = pair;
}

uint2 load_sorted(Bin bin, uint merges, uint rank) {
    if (merges % 2 == 0) return pairs_binding[bin.start + rank];
    return spare_pairs_binding[bin.start + rank];
}

groupshared uint2 chunk_pairs[SORT_CHUNK];

KERNEL(sort_chunks, SORT_THREADS) {
    const uint chunk = group_number(group);
    if (chunk >= totals().chunks) return;
    const Job job = load_job();
    const Bin bin = bin_of_chunk(job, chunk);
    const uint first = (chunk - bin.first_chunk) * SORT_CHUNK, count = min(bin.count - first, SORT_CHUNK);
    for (uint k = thread; k < count; k += SORT_THREADS) chunk_pairs[k] = pairs_binding[bin.start + first + k];
    // Batcher's bitonic network, in the form whose comparisons all point one way, so that any count will do.
    for (uint span = 1; span < count; span *= 2) {
        for (uint stride = span; stride > 0; stride /= 2) {
            barrier();
            UNROLL
            for (uint k = 0; k < SORT_CHUNK / 2; k += SORT_THREADS) {
                const uint low = k + thread + ((k + thread) & ~(stride - 1));
                const uint high = low ^ (stride == span ? 2 * span - 1 : stride);
                if (high >= count) continue;
                const uint2 a = chunk_pairs[low], b = chunk_pairs[high];
                if (precedes(b, a)) {
                    chunk_pairs[low] = b;
                    chunk_pairs[high] = a;
                }
            }
        }
    }
    barrier();
    const uint merges = merges_left(bin, SORT_CHUNK);
    for (uint k = thread; k < count; k += SORT_THREADS) store_sorted(job, bin, merges, first + k, chunk_pairs[k]);
}

KERNEL(merge_runs, SORT_THREADS) {
    const uint chunk = group_number(group), run_length = call.words[0].z;
    if (chunk >= totals().chunks || run_length >= totals().longest_bin) return;
    const Job job = load_job();
    const Bin bin = bin_of_chunk(job, chunk);
    const uint merges = merges_left(bin, run_length);
    if (merges == 0) return;
    const uint first = (chunk - bin.first_chunk) * SORT_CHUNK, end = min(first + SORT_CHUNK, bin.count);
    const uint own_run = first / run_length, first_run = own_run / MERGED_RUNS * MERGED_RUNS;
    for (uint index = first + thread; index < end; index += SORT_THREADS) {
        const uint2 pair = load_sorted(bin, merges, index);
        uint rank = first_run * run_length + index % run_length;
        for (uint run = first_run; run < first_run + MERGED_RUNS && run * run_length < bin.count; ++run) {
            if (run == own_run) continue;
            uint low = run * run_length, high = min(low + run_length, bin.count);
            while (low < high) {
                const uint middle = (low + high) / 2;
                if (precedes(load_sorted(bin, merges, middle), pair)) low = middle + 1;
                else high = middle;
            }
            rank += low - run * run_length;
        }
        store_sorted(job, bin, merges - 1, rank, pair);
    }
}
