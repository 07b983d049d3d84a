// Stores and loads a projected splat's Record, by its slot.
#pragma once
#include "dispatch.slang"

#include "record.h"

void store_record(uint slot, Record record) {
    const Footprint shape = record.footprint;
    records_binding[2 * slot] = asuint(float4(shape.x, shape.y, shape.p, shape.q));
    records_binding[2 * slot + 1] = uint4(asuint(shape.r), asuint(shape.log_opacity), record.red_green, record.blue);
}

Record load_record(uint slot) {
    const float4 front = asfloat(records_binding[2 * slot]);
    const uint4 back = records_binding[2 * slot + 1];
    const Footprint shape = {front.x, front.y, front.z, front.w, asfloat(back.x), asfloat(back.y)};
    return {shape, back.z, back.w};
}
