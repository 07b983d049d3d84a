// The UPDATE stage: adds up the gradient sums of a block's pairs, and backpropagates them through the projection.
#pragma once
#include "degrees.h"
#include "depth_prior.h"
#include "frame.h"

class BlockSums {
  public:
    // A splat's pairs are added in the order of their bins.
    template <bool Detailed>
    INLINE void gather(const Frame& frame, uint32_t block) {
        constexpr uint32_t AHEAD = 32, VALUES = PairSums<Detailed>::COUNT;
        __builtin_memset(values, 0, VALUES * sizeof values[0]);
        const uint32_t* const pairs = frame.block_pairs;
        const uint8_t* const splats = frame.block_pair_splats;
        const PairSums<Detailed>* const sums = frame.sums<Detailed>();
        const uint32_t last = frame.pair_count - 1;
        for (uint32_t index = frame.block_starts[block], end = frame.block_starts[block + 1]; index < end; ++index) {
            const float* const later = sums[pairs[lesser(index + AHEAD, last)]].values;
            __builtin_prefetch(later), __builtin_prefetch(later + VALUES - 1);
            const PairSums<Detailed> pair = sums[pairs[index]];
            const uint32_t splat = splats[index];
            UNROLL
            for (uint32_t k = 0; k < VALUES; ++k) values[k][splat] += pair.values[k];
        }
    }

    INLINE PixelSums pixel_sums(uint32_t splat) const {
        const auto at = [&](int k) { return load(values[k] + splat % BLOCK_SPLATS); };
        return {at(0), at(1), at(2), at(3), at(4), at(5), {at(6), at(7), at(8)}};
    }

    INLINE DetailSums detail_sums(uint32_t splat) const {
        const auto at = [&](int k) { return load(values[PairSums<false>::COUNT + k] + splat % BLOCK_SPLATS); };
        return {at(0), at(1), at(2)};
    }

  private:
    alignas(64) float values[PairSums<true>::COUNT][BLOCK_SPLATS];
};

// Calls function(degree, job, splat, sums, visible) for each vector of splats in the blocks that were seen.
template <class Function>
void for_seen_splats(Frame& frame, const Job& shared_job, Function function) {
    with_degree(shared_job.model.sh_degree, [&](auto degree) {
        for_block_runs(frame.pool, divide_up(shared_job.model.count, BLOCK_SPLATS), [&](uint32_t first, uint32_t end) {
            const Job job = shared_job;
            const uint32_t first_block = job.model.first_slot / BLOCK_SPLATS;
            for (uint32_t block = first; block < end; ++block) {
                const uint32_t visible = frame.summaries[first_block + block].visible;
                if (!visible) continue;
                BlockSums sums;
                if (job.detailed) sums.gather<true>(frame, first_block + block);
                else sums.gather<false>(frame, first_block + block);
                for (uint32_t lane = 0; lane < BLOCK_SPLATS; lane += LANES)
                    function(degree, job, block * BLOCK_SPLATS + lane, sums, lanes_of(visible >> lane));
            }
        });
    });
}

inline bool update_splats(Frame& frame, const Job& shared_job) {
    for_seen_splats(
        frame, shared_job, [](auto degree, const Job& job, uint32_t splat, const BlockSums& sums, Mask visible) {
            uint32_t* const parameters = first_word<SPLAT_WORDS>(job.model.parameters, splat);
            uint32_t* const moments = first_word<SPLAT_WORDS>(job.moments, splat);
            float* const statistics = first_word<STATISTIC_WORDS>(job.statistics, splat);
            constexpr uint32_t WORDS = SH_REST_WORD + sh_words(degree.VALUE);
            prefetch_share(job.model.parameters, splat / BLOCK_SPLATS + 1, splat % BLOCK_SPLATS, WORDS);
            prefetch_share(job.moments, splat / BLOCK_SPLATS + 1, splat % BLOCK_SPLATS, WORDS);
            const StoredRow row = {parameters}, moment_row = {moments};
            AdamUpdate<StoredRow> adam = {job.adam, row, moment_row, parameters, moments};
            adam.start(lane_numbers() + splat);
            const ScreenStatistics seen = splat_backward(degree.VALUE, job, row, sums.pixel_sums(splat), adam);
            add_statistics(StoredRow{reinterpret_cast<const uint32_t*>(statistics)}, statistics, visible, seen);
            if (job.detailed) add_detail_statistics(job.view, statistics, sums.detail_sums(splat));
        });
    ++shared_job.status->steps_done;
    return true;
}

inline bool add_depth_gradients(Frame& frame, const Job& shared_job) {
    for_seen_splats(frame, shared_job, [](auto, const Job& job, uint32_t splat, const BlockSums& sums, Mask) {
        depth_backward(job, StoredRow{first_word<SPLAT_WORDS>(job.model.parameters, splat)}, sums.pixel_sums(splat),
                       lane_numbers() + splat, first_word<SPLAT_WORDS>(job.moments, splat));
    });
    return true;
}

inline bool tally_splats(Frame& frame, const Job& shared_job) {
    for_seen_splats(frame, shared_job, [](auto, const Job& job, uint32_t splat, const BlockSums& sums, Mask) {
        add_tally(first_word<STATISTIC_WORDS>(job.statistics, splat), sums.pixel_sums(splat),
                  job.detailed ? sums.detail_sums(splat).uu : Real(0.0f));
    });
    return true;
}

// Leaves the gradients of unseen blocks as they are: zero, in a new buffer.
inline bool write_gradients(Frame& frame, const Job& shared_job) {
    for_seen_splats(frame, shared_job, [](auto degree, const Job& job, uint32_t splat, const BlockSums& sums, Mask) {
        write_splat_gradients(degree.VALUE, job, StoredRow{first_word<SPLAT_WORDS>(job.model.parameters, splat)},
                              sums.pixel_sums(splat), first_word<GRADIENT_WORDS>(job.gradients, splat));
    });
    return true;
}
