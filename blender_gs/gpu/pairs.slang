// Counts the (splat, bin) pairs, gives them room, and emits them unsorted.
//
// A workgroup shares out the pairs of its splats, a pair to a thread, so a splat that fills the screen holds no
// thread up. Splats in Morton order mostly share their bins, and threads with the same bin share one atomic.
#pragma once
#include "dispatch.slang"

#define BIN_COUNTER(bin) counters_binding[(1 + bin) * COUNTER_WORDS]

static const uint CELLS = 256;
groupshared uint4 group_places[GROUP_THREADS];  // the fourth word is the pairs of the threads before
// A small hash table of bins. One of the bins that hash to a cell gets it, and the others' threads use their own
// atomics.
groupshared Atomic<uint> cell_bins[CELLS], cell_pairs[CELLS];
groupshared uint cell_starts[CELLS];

// Adds the workgroup's pairs to their bins' counters, and if it `emits`, stores each where the counter stood.
void add_pairs(Job job, uint thread, uint4 own_place, uint first_slot, bool emits) {
    for (uint cell = thread; cell < CELLS; cell += GROUP_THREADS) cell_pairs[cell].store(0);
    const Prefix prefix = group_prefix(thread, (own_place.z & 0xFFFF) * (own_place.z >> 16));
    group_places[thread] = uint4(own_place.xyz, prefix.before);
    barrier();
    for (uint first = 0; first < prefix.total; first += GROUP_THREADS) {
        const uint number = first + thread;
        const bool exists = number < prefix.total;
        uint owner = 0;
        UNROLL
        for (uint stride = GROUP_THREADS / 2; stride > 0; stride /= 2) {
            if (group_places[owner + stride].w <= number) owner += stride;
        }
        const uint4 place = group_places[owner];
        const uint within = number - place.w, width = max(place.z & 0xFFFF, 1);
        const uint bin = ((place.y >> 16) + within / width) * job.view.bins_x + (place.y & 0xFFFF) + within % width;
        const uint cell = bin % CELLS;
        if (exists) cell_bins[cell].store(bin);
        barrier();
        const bool shares = exists && cell_bins[cell].load() == bin;
        uint rank = 0, start = 0;
        if (shares) rank = cell_pairs[cell].add(1);
        barrier();
        if (exists && rank == 0) {
            uint count = 1;
            if (shares) count = cell_pairs[cell].exchange(0);
            start = BIN_COUNTER(bin).add(count);
            if (shares && emits) cell_starts[cell] = start;
        }
        if (emits) {
            barrier();
            if (shares) start = cell_starts[cell] + rank;
            if (exists) pairs_binding[start] = uint2(place.x, first_slot + owner);
        }
    }
}

KERNEL(clear_counters, GROUP_THREADS) {
    const uint number = group_number(group) * GROUP_THREADS + thread;
    if (number <= bin_count(load_job())) counters_binding[number * COUNTER_WORDS].store(0);
}

groupshared Atomic<uint> class_starts[GROUP_THREADS], longest_bin;

// A float's top bits are a logarithm: this leaves four classes to the octave, with the longest first.
uint length_class(uint length) {
    return GROUP_THREADS - 1 - min((asuint(float(length) + 1.0f) - asuint(1.0f)) >> 21, GROUP_THREADS - 1);
}

// One workgroup gives each bin its place in memory, and orders the bins longest first, so that no long one is left
// running alone at the end.
KERNEL(place_bins, GROUP_THREADS) {
    const Job job = load_job();
    const uint run = divide_up(bin_count(job), GROUP_THREADS), begin = thread * run, end = min(begin + run, bin_count(job));
    uint pairs = 0, chunks = 0, longest = 0;
    class_starts[thread].store(0);
    if (thread == 0) longest_bin.store(0);
    barrier();
    for (uint bin = begin; bin < end; ++bin) {
        const uint length = BIN_COUNTER(bin).load();
        pairs = add_saturating(pairs, length);
        chunks += divide_up(length, SORT_CHUNK);
        longest = max(longest, length);
        class_starts[length_class(length)].add(1);
    }
    longest_bin.max(longest);
    Prefix pair_prefix = group_prefix(thread, pairs), chunk_prefix = group_prefix(thread, chunks);
    class_starts[thread].store(group_prefix(thread, class_starts[thread].load()).before);
    barrier();
    for (uint bin = begin; bin < end; ++bin) {
        const uint length = BIN_COUNTER(bin).exchange(pair_prefix.before);
        // Word by word, since another thread writes the fourth.
        bins_binding_words[4 * (1 + bin)] = pair_prefix.before;
        bins_binding_words[4 * (1 + bin) + 1] = length;
        bins_binding_words[4 * (1 + bin) + 2] = chunk_prefix.before;
        bins_binding_words[4 * (1 + class_starts[length_class(length)].add(1)) + 3] = bin;
        pair_prefix.before += length;
        chunk_prefix.before += divide_up(length, SORT_CHUNK);
    }
    if (thread == 0) {
        STATUS(job, PAIRS).store(pair_prefix.total);
        STATUS(job, VISIBLE).store(counters_binding[0].load());
        STATUS(job, MOST_PAIRS).max(pair_prefix.total);
        const bool met_long_bin = longest_bin.load() > job.long_bin && job.has_long_bins == 0;
        const bool fit = pair_prefix.total <= job.pair_capacity && !met_long_bin && !has_overflowed(job);
        if (met_long_bin) STATUS(job, MET_LONG_BIN).store(1);
        STATUS(job, OVERFLOWED).store(fit ? 0 : 1);
        bins_binding_words[0] = fit ? 1 : 0;
        bins_binding_words[1] = fit ? longest_bin.load() : 0;
        bins_binding_words[2] = fit ? chunk_prefix.total : 0;
        bins_binding_words[3] = fit ? pair_prefix.total : 0;
    }
}

KERNEL(emit_pairs, GROUP_THREADS) {
    if (totals().fit == 0) return;
    const Job job = load_job();
    const uint first_slot = group_number(group) * GROUP_THREADS;
    uint4 place = 0;
    if (first_slot + thread < job.slot_count) place = places_binding[first_slot + thread];
    add_pairs(job, thread, place, first_slot, true);
}
