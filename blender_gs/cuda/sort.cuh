// Sorts each screen bin's list of splats by depth, with a thread block per bin. An entry of the list is a tile mask and
// a slot, the splat's index in the frame, which breaks ties.
//
// A sample of the depths says how they are spread, and so roughly where each entry belongs. One counting pass puts
// the entries in buckets by that guess, a few to each, and comparing within a bucket gives the exact place.
#pragma once
#include "scan.cuh"

constexpr uint32_t CELL_BITS = 10, SAMPLE_BITS = 10;
constexpr uint32_t CELLS = 1 << CELL_BITS, SAMPLES = 1 << SAMPLE_BITS, BUCKETS = 1 << BUCKET_BITS;
// Comparing costs a bucket's size squared. Larger buckets, which come of equal depths, go to sort_by_network.
constexpr uint32_t LARGEST_COMPARED = 512;

// Replaces each count by the sum of those before it, and returns the total. Has barriers before and after.
template <uint32_t Size>
INLINE uint32_t scan_counts(uint32_t* counts) {
    constexpr uint32_t EACH = Size / SORT_THREADS;
    uint32_t own[EACH], sum = 0;
    __syncthreads();
    UNROLL
    for (uint32_t k = 0; k < EACH; ++k) sum += own[k] = counts[threadIdx.x * EACH + k];
    const Prefix<uint32_t> prefix = block_prefix(sum);
    sum = prefix.before;
    UNROLL
    for (uint32_t k = 0; k < EACH; ++k) {
        counts[threadIdx.x * EACH + k] = sum;
        sum += own[k];
    }
    __syncthreads();
    return prefix.total;
}

// Estimates the share of a bin's keys that lie below a key, in units of 2^-32. It never falls as the key rises.
class Spread {
  public:
    // `samples_below` is CELLS + 1 words of shared memory.
    INLINE Spread(const uint32_t* keys, uint32_t count, uint32_t* samples_below) : samples_below(samples_below) {
        __shared__ uint32_t lows[WARP], highs[WARP];
        uint32_t samples[SAMPLES / SORT_THREADS];
        UNROLL
        for (uint32_t k = 0; k < SAMPLES / SORT_THREADS; ++k) {
            samples[k] = __ldg(keys + (uint64_t(k * SORT_THREADS + threadIdx.x) * count >> SAMPLE_BITS));
            low = min(low, samples[k]);
            high = max(high, samples[k]);
        }
        for (uint32_t cell = threadIdx.x; cell <= CELLS; cell += SORT_THREADS) samples_below[cell] = cell / CELLS * SAMPLES;
        widen_across_warp();
        if (lane_index() == 0) lows[warp_index()] = low, highs[warp_index()] = high;
        __syncthreads();
        low = lows[lane_index() % (SORT_THREADS / WARP)];
        high = highs[lane_index() % (SORT_THREADS / WARP)];
        widen_across_warp();
        stretch = __clz((high - low) | 1);
        UNROLL
        for (const uint32_t sample : samples) atomicAdd(&samples_below[stretched(sample) >> (32 - CELL_BITS)], 1u);
        scan_counts<CELLS>(samples_below);
    }

    // Linear within each cell. No key's cell starts at SAMPLES, since the highest key is a sample.
    INLINE uint32_t operator()(uint32_t key) const {
        const uint32_t place = stretched(key), cell = place >> (32 - CELL_BITS), below = samples_below[cell];
        return (below << (32 - SAMPLE_BITS)) + (samples_below[cell + 1] - below) * (place << CELL_BITS >> SAMPLE_BITS);
    }

  private:
    INLINE uint32_t stretched(uint32_t key) const { return (min(max(key, low), high) - low) << stretch; }

    INLINE void widen_across_warp() {
        UNROLL
        for (uint32_t flip = 1; flip < WARP; flip *= 2) {
            low = min(low, __shfl_xor_sync(ALL_LANES, low, flip));
            high = max(high, __shfl_xor_sync(ALL_LANES, high, flip));
        }
    }

    uint32_t* const samples_below;
    uint32_t low = HIDDEN, high = 0, stretch;
};

INLINE uint64_t full_key(uint32_t depth_key, uint2 entry) { return uint64_t(depth_key) << 32 | entry.y; }

// Batcher's bitonic network, in the form whose comparisons all point one way, so that any count will do.
INLINE void sort_by_network(uint2* entries, uint32_t count) {
    const auto key_of = [](uint2 entry) { return full_key(scratch.depth_keys[entry.y], entry); };
    for (uint32_t half = 1; half < count; half *= 2) {
        for (uint32_t stride = half; stride > 0; stride /= 2) {
            __syncthreads();
            for (uint32_t pair = threadIdx.x;; pair += SORT_THREADS) {
                const uint32_t low = pair + (pair & ~(stride - 1)), high = low ^ (stride == half ? 2 * half - 1 : stride);
                if (low >= count) break;
                if (high >= count) continue;
                const uint2 first = entries[low], second = entries[high];
                if (key_of(second) < key_of(first)) entries[low] = second, entries[high] = first;
            }
        }
    }
}

// Calls `use(index, read(index))` for each index below `count`, with several reads in flight.
template <class Read, class Use>
INLINE void for_each_index(uint32_t count, Read read, Use use) {
    for (uint32_t first = threadIdx.x; first < count; first += SORT_LOADS * SORT_THREADS) {
        decltype(read(0)) values[SORT_LOADS];
        UNROLL
        for (uint32_t k = 0; k < SORT_LOADS; ++k) values[k] = read(min(first + k * SORT_THREADS, count - 1));
        UNROLL
        for (uint32_t k = 0; k < SORT_LOADS; ++k) {
            if (first + k * SORT_THREADS < count) use(first + k * SORT_THREADS, values[k]);
        }
    }
}

// Sorts a bin or, if it is Sliced, only those of its entries whose guesses fall in one of `slices` equal ranges.
template <bool Sliced>
INLINE void sort_entries(uint32_t bin_start, uint32_t bin_pairs, uint32_t slice, uint32_t slices) {
    __shared__ __align__(16) uint32_t samples_below[CELLS + 1], bucket_ends[BUCKETS], shared_guesses[SORT_SHARED_PAIRS];
    __shared__ uint32_t in_earlier_slices, unsorted_begin, unsorted_end;
    const uint32_t* keys = scratch.loose_keys + bin_start;
    const uint2* loose = scratch.loose_entries + bin_start;

    for (uint32_t bucket = threadIdx.x; bucket < BUCKETS; bucket += SORT_THREADS) bucket_ends[bucket] = 0;
    if (threadIdx.x == 0) unsorted_begin = bin_pairs, unsorted_end = 0;
    if (Sliced && threadIdx.x == 0) in_earlier_slices = 0;
    const Spread spread(keys, bin_pairs, samples_below);
    // The low bits of a guess are replaced by the entry's index, so that both fit one word.
    const uint32_t index_bits = ALL_LANES >> __clz(bin_pairs);
    const auto read_key = [&](uint32_t index) { return __ldg(keys + index); };
    const auto bucket_of = [&](uint32_t guess) { return (guess & ~index_bits) >> (32 - BUCKET_BITS); };
    // Returns how many of this thread's entries belong to earlier slices.
    const auto for_own_guesses = [&](auto use) {
        uint32_t earlier = 0;
        for_each_index(bin_pairs, read_key, [&](uint32_t index, uint32_t key) {
            const uint64_t slice_and_guess = uint64_t(spread(key)) * slices;
            earlier += slice_and_guess >> 32 < slice;
            if (slice_and_guess >> 32 == slice) use(uint32_t(slice_and_guess), index);
        });
        return earlier;
    };
    const uint32_t earlier = for_own_guesses([&](uint32_t guess, uint32_t) { atomicAdd(&bucket_ends[bucket_of(guess)], 1u); });
    if (Sliced && earlier) atomicAdd(&in_earlier_slices, earlier);
    const uint32_t in_slice = scan_counts<BUCKETS>(bucket_ends), count = Sliced ? in_slice : bin_pairs;
    const uint32_t start = bin_start + (Sliced ? in_earlier_slices : 0);
    uint2* sorted = scratch.entries + start;

    const auto sort_through = [&](uint32_t* guesses) {
        for_own_guesses([&](uint32_t guess, uint32_t index) {
            guesses[atomicAdd(&bucket_ends[bucket_of(guess)], 1u)] = (guess & ~index_bits) | index;
        });
        __syncthreads();
        const auto read_entry = [&](uint32_t place) { return __ldg(loose + (guesses[place] & index_bits)); };
        for_each_index(count, read_entry, [&](uint32_t place, uint2 entry) {
            const uint32_t own = guesses[place], bucket = bucket_of(own);
            const uint32_t begin = bucket ? bucket_ends[bucket - 1] : 0, end = bucket_ends[bucket];
            if (end - begin > LARGEST_COMPARED) {
                if (place == begin) atomicMin(&unsorted_begin, begin), atomicMax(&unsorted_end, end);
                sorted[place] = entry;
                return;
            }
            uint32_t rank = begin;
            for (uint32_t rival = begin; rival < end; ++rival) {
                const uint32_t other = guesses[rival], index = other & index_bits;
                const bool tied = (other ^ own) - 1 < index_bits;
                rank += tied ? full_key(read_key(index), __ldg(loose + index)) < full_key(read_key(own & index_bits), entry)
                             : other < own;
            }
            sorted[rank] = entry;
        });
    };
    // Two calls, so that the compiler knows in each whether the memory is shared or global.
    if (count <= SORT_SHARED_PAIRS) sort_through(shared_guesses);
    else sort_through(scratch.guesses + start);
    __syncthreads();
    if (unsorted_end > 0) sort_by_network(sorted + unsorted_begin, unsorted_end - unsorted_begin);
}

KERNEL(SORT_THREADS, SORT_RESIDENT) sort_bins() {
    const uint32_t bin = scratch.bin_order[blockIdx.x], start = scratch.bin_starts[bin];
    const uint32_t count = scratch.bin_starts[bin + 1] - start;
    if (job.status->overflowed || count == 0 || count > job.long_bin) return;
    sort_entries<false>(start, count, 0, 1);
}
