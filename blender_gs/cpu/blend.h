// The BLEND stage, with a task for each bin. Its pixels stay in the cache while its splats pass over them, front to
// back.
#pragma once
#include "canvas.h"
#include "overlap.h"
#include "sort.h"

// The same footprint with x and y swapped.
INLINE Footprint transposed(const Footprint& f) {
    const Real p = square_root(f.q * f.q + f.r * f.r), shrink = f.p * reciprocal(p);
    return {f.y, f.x, p, f.q * shrink, f.r * shrink, f.log_opacity};
}

template <class Canvas>
class BinBlender {
  public:
    INLINE BinBlender(Canvas& canvas, const BinArea& area) : canvas(canvas), area(area) {
        for (uint32_t strip = 0; strip < STRIPS; ++strip) {
            open[strip] = {0, strip < area.strips() ? area.vectors() : 0};
            narrow(strip, 0);
        }
    }

    // `order` indexes the pairs from `first_pair` on. Returns the number of plans, which go to `kept` unless it is
    // null.
    INLINE uint32_t blend_pairs(const Frame& frame, uint32_t first_pair, const Keyed* order, uint32_t count,
                                Plan* kept) {
        const auto pair_at = [&](uint32_t rank) { return first_pair + order[lesser(rank, count - 1)].value; };
        Plan own;
        uint32_t plans = 0;
        for (bool is_open = true; is_open && plans * Plan::SIZE < count; ++plans) {
            const uint32_t start = plans * Plan::SIZE;
            Plan& plan = kept ? kept[plans] : own;
            plan.size = lesser(Plan::SIZE, count - start);
            for (uint32_t entry = 0; entry < __builtin_align_up(plan.size, LANES); ++entry) {
                plan.pairs[entry] = pair_at(start + entry);
                plan.records[entry] = frame.pairs[plan.pairs[entry]].value;
            }
            find_runs(frame, plan);
            is_open = false;
            for (uint32_t strip = 0; strip < STRIPS; ++strip) {
                // Prefetch the next batch's records, a few at a time.
                for (uint32_t ahead = strip; ahead < Plan::SIZE; ahead += STRIPS)
                    Canvas::prefetch(frame, frame.pairs[pair_at(start + Plan::SIZE + ahead)].value);
                runs.start(batch, plan, strip);
                canvas.paint(frame, plan, batch, runs, strip);
                is_open |= narrow(strip, order[start + plan.size - 1].key);
            }
        }
        return plans;
    }

  private:
    NOINLINE void find_runs(const Frame& frame, Plan& plan) {
        uint64_t has_run[STRIPS] = {};
        for (uint32_t entry = 0; entry < plan.size; entry += LANES) {
            const Footprint footprint = batch.fill(frame, plan, entry, area);
            const Ellipse ellipse = ellipse_of(transposed(footprint), Real(float(area.top)));
            const Real left_dx = (area.left + 0.5f) - footprint.x;
            for (uint32_t strip = 0; strip < STRIPS; ++strip) {
                const Span rows = ellipse.span(left_dx + float(strip * STRIP_WIDTH), STRIP_WIDTH);
                const Real top = maximum(rows.left, Real(float(open[strip].first * VECTOR_ROWS)));
                const Real bottom = minimum(rows.right, Real(float(open[strip].end * VECTOR_ROWS) - 1.0f));
                has_run[strip] |= uint64_t(lane_bits(rows.cut & (top <= bottom))) << entry;
                // Whole numbers, read from the float's low bits.
                store(plan.rows[strip] + entry, as_word(top + bottom * 256.0f + ROUNDER));
            }
        }
        for (uint32_t strip = 0; strip < STRIPS; ++strip)
            plan.has_run[strip] = has_run[strip] & ~uint64_t(0) >> (64 - plan.size);
    }

    // Trims the vectors at a strip's ends that need no splat from this depth key on. Returns false once none is left.
    INLINE bool narrow(uint32_t strip, uint32_t key) {
        const auto stopped = [&](uint32_t vector) { return !any_lane(canvas.wants(strip, vector, key)); };
        auto& [first, end] = open[strip];
        while (first < end && stopped(first)) ++first;
        while (first < end && stopped(end - 1)) --end;
        return first < end;
    }

    Canvas& canvas;
    Batch batch;
    Runs runs;
    struct {
        uint32_t first, end;
    } open[STRIPS];
    const BinArea area;
};

template <class Canvas>
bool blend_bins(Frame& frame, const Job& job) {
    const uint32_t bins = job.view.bins_x * job.view.bins_y;
    // A thread sorts all its bins in one place, which stays cached. Only a crowded bin has a place of its own.
    constexpr uint32_t CROWDED = 1 << 15;
    const size_t thread_space = 2 * CROWDED, shared_space = thread_space * frame.pool.size();
    const size_t own_space = frame.largest_bin > CROWDED ? 2 * size_t(frame.pair_count) : 0;
    if (!frame.sort_space.reserve(shared_space + own_space) || !frame.plan_counts.reserve(bins) ||
        !frame.canvas_space.reserve(frame.pool.size() * sizeof(Canvas)) ||
        !frame.plans.reserve(keeps_history(job) ? frame.pair_count / Plan::SIZE + bins : 0))
        return false;
    const auto size_of = [&](uint32_t bin) { return frame.bin_starts[bin + 1] - frame.bin_starts[bin]; };
    return for_bins(frame, job.view, size_of, [&](uint32_t bin, uint32_t thread) {
        const uint32_t first = frame.bin_starts[bin], count = size_of(bin);
        Keyed* const order =
            frame.sort_space + (count > CROWDED ? shared_space + 2 * size_t(first) : thread * thread_space);
        sort_indices(count, order, [pairs = frame.pairs + first](uint32_t index) { return pairs[index].key; });
        const BinArea area(job.view, bin);
        Canvas& canvas = reinterpret_cast<Canvas*>(&frame.canvas_space[0])[thread];
        canvas.start(job, area);
        Plan* const kept = keeps_history(job) ? frame.plans_of(bin) : nullptr;
        do frame.plan_counts[bin] = BinBlender(canvas, area).blend_pairs(frame, first, order, count, kept);
        while (canvas.end_pass(area));
        canvas.write(job, area);
    });
}
