// The UPDATE stage, with a thread per splat. It turns the splat's gradient sums into an Adam step, or writes them out.
#pragma once
#include "blend_backward.cuh"
#include "degrees.h"
#include "depth_prior.h"

// Calls `function(splat, visible, sums, degree, parameters)` in each block of splats that has work.
template <bool SkipUnseen, class Function>
INLINE void for_seen_blocks(Function function) {
    const uint32_t splat = thread_index(), slot = job.model.first_slot + splat;
    if (splat - lane_index() >= job.model.count) return;
    const bool visible = scratch.depth_keys[slot] != HIDDEN;
    if (job.status->overflowed || (SkipUnseen && !__any_sync(ALL_LANES, visible))) return;
    const SplatSums sums = visible ? load_sums(slot) : SplatSums{};
    with_degree(job.model.sh_degree, [&](auto degree) {
        LoadedRow<SH_REST_WORD + sh_words(degree.VALUE)> parameters;
        parameters.fetch(first_word<SPLAT_WORDS>(job.model.parameters, splat));
        function(splat, visible, sums, degree, parameters);
    });
}

// Loads the float32 words' moments once the higher SH are half done: before that, the registers are full.
template <int Words>
struct StagedAdam : AdamUpdate<LoadedRow<Words>> {
    LoadedRow<Words>& moments;
    const uint32_t* stored_moments;

    INLINE void higher_sh(int word, float low, float high) {
        AdamUpdate<LoadedRow<Words>>::higher_sh(word, low, high);
        if (word == (SH_REST_WORD + Words) / 2) moments.fetch(stored_moments, 0, SH_REST_WORD);
    }
};

KERNEL(UPDATE_THREADS, UPDATE_RESIDENT) update_splats() {
    if (thread_index() == 0 && !job.status->overflowed) ++job.status->steps_done;
    for_seen_blocks<SKIP_UNSEEN>([]<int Words>(uint32_t splat, bool visible, const SplatSums& sums, auto degree,
                                               const LoadedRow<Words>& parameters) {
        uint32_t* stored_parameters = first_word<SPLAT_WORDS>(job.model.parameters, splat);
        uint32_t* stored_moments = first_word<SPLAT_WORDS>(job.moments, splat);
        float* stored_statistics = first_word<STATISTIC_WORDS>(job.statistics, splat);
        LoadedRow<Words> moments;
        moments.fetch(stored_moments, SH_REST_WORD);
        LoadedRow<MAX_RADIUS_WORD + 1> statistics;
        statistics.fetch(reinterpret_cast<const uint32_t*>(stored_statistics));
        if (job.detailed) add_detail_statistics(job.view, stored_statistics, sums.detail);
        StagedAdam<Words> adam = {{job.adam, parameters, moments, stored_parameters, stored_moments}, moments, stored_moments};
        adam.start(splat);
        add_statistics(statistics, stored_statistics, visible, splat_backward(degree.VALUE, job, parameters, sums, adam));
    });
}

KERNEL(UPDATE_THREADS) add_depth_gradients() {
    for_seen_blocks<true>([](uint32_t splat, bool, const PixelSums& sums, auto, const auto& parameters) {
        depth_backward(job, parameters, sums, splat, first_word<SPLAT_WORDS>(job.moments, splat));
    });
}

KERNEL(UPDATE_THREADS) tally_splats() {
    for_seen_blocks<true>([](uint32_t splat, bool, const SplatSums& sums, auto, const auto&) {
        add_tally(first_word<STATISTIC_WORDS>(job.statistics, splat), sums, sums.detail.uu);
    });
}

KERNEL(UPDATE_THREADS) write_gradients() {
    for_seen_blocks<false>([](uint32_t splat, bool, const PixelSums& sums, auto degree, const auto& parameters) {
        write_splat_gradients(degree.VALUE, job, parameters, sums, first_word<GRADIENT_WORDS>(job.gradients, splat));
    });
}
