// What the rasterizer's kernels start from: the job, the scratch memory, and a thread's place in its workgroup.
//
// Threads talk only through workgroup memory and barriers, so nothing depends on the width of a subgroup.
// That memory starts with whatever the last workgroup left: wgpu does not clear it, though WebGPU says it should.
#pragma once
#include "lane.slang"

#include "rows.h"
#include "shapes.h"

// The dispatch's first workgroup, the step to its next, one number for the kernel's own use, and then the job.
struct Call {
    uint4 words[CALL_BYTES / 16];
};
ConstantBuffer<Call> call;
#include "load_job.slang"

// A pipeline is compiled for each value of these that is used.
[SpecializationConstant] const int sh_degree = 0;
[SpecializationConstant] const int variant = 0;  // 1 for a deep projection, or for detailed sums

// For each slot:
RWStructuredBuffer<uint4> places_binding;   // depth key, first bin, and size in bins (zero if hidden), as x | y << 16
RWStructuredBuffer<uint4> records_binding;  // two
RWStructuredBuffer<float4> reliefs_binding;
RWStructuredBuffer<float4> sums_binding;  // three: PixelSums and DetailSums
RWStructuredBuffer<Atomic<uint>> sums_binding_atomic;
// For each pair, bin by bin: a depth key and a slot. Once they are sorted, `pairs` has a tile mask in place of the key.
RWStructuredBuffer<uint2> pairs_binding, spare_pairs_binding;
// The visible splats, and then for each bin its pairs; later, where its next pair goes.
RWStructuredBuffer<Atomic<uint>> counters_binding;
// The totals, and then each bin's first pair, pairs and first chunk. The fourth words list the bins, longest first.
RWStructuredBuffer<uint4> bins_binding;
RWStructuredBuffer<uint> bins_binding_words;

#define KERNEL(name, threads) \
    [shader("compute")] [numthreads(threads, 1, 1)] void name(uint3 group: SV_GroupID, uint thread: SV_GroupIndex)
#define STATUS(job, FIELD) status_binding[job.status.start + STATUS_##FIELD##_WORD]
#define barrier GroupMemoryBarrierWithGroupSync

uint group_number(uint3 group) { return call.words[0].x + group.x * call.words[0].y; }
uint divide_up(uint value, uint divisor) { return (value + divisor - 1) / divisor; }
uint bin_count(Job job) { return job.view.bins_x * job.view.bins_y; }
uint plane_size(Job job) { return job.view.width * job.view.height; }
bool has_overflowed(Job job) { return STATUS(job, OVERFLOWED).load() != 0; }

// All zero if the pairs do not fit, so that the kernels that follow need not bind the status.
struct Totals {
    uint fit, longest_bin, chunks;
};
Totals totals() { return {bins_binding[0].x, bins_binding[0].y, bins_binding[0].z}; }

struct Bin {
    uint number, start, count, first_chunk;
};
Bin numbered_bin(uint number) {
    const uint4 stored = bins_binding[1 + number];
    return {number, stored.x, stored.y, stored.z};
}

uint add_saturating(uint a, uint b) { return a + min(b, ~a); }

struct Prefix {
    uint before, total;
};

groupshared uint prefix_values[GROUP_THREADS], prefix_eights[GROUP_THREADS / 8];

// All GROUP_THREADS threads call this. The sums stop at 2^32 - 1.
Prefix group_prefix(uint thread, uint value) {
    prefix_values[thread] = value;
    barrier();
    Prefix prefix = {0, 0};
    UNROLL
    for (uint k = 0; k < 7; ++k) prefix.before = add_saturating(prefix.before, k < thread % 8 ? prefix_values[thread / 8 * 8 + k] : 0);
    if (thread % 8 == 7) prefix_eights[thread / 8] = add_saturating(prefix.before, value);
    barrier();
    UNROLL
    for (uint k = 0; k < GROUP_THREADS / 8; ++k) {
        prefix.before = add_saturating(prefix.before, k < thread / 8 ? prefix_eights[k] : 0);
        prefix.total = add_saturating(prefix.total, prefix_eights[k]);
    }
    return prefix;
}
