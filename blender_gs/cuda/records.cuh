// Stores and loads a projected splat's Record, by its slot.
#pragma once
#include "device.cuh"
#include "record.h"

INLINE void store_record(uint32_t slot, const Record& record) {
    const Footprint& shape = record.footprint;
    scratch.records[2 * slot] = make_uint4(as_word(shape.x), as_word(shape.y), as_word(shape.p), as_word(shape.q));
    scratch.records[2 * slot + 1] = make_uint4(as_word(shape.r), as_word(shape.log_opacity), record.red_green, record.blue);
}

INLINE Record load_record(uint32_t slot) {
    const uint4 front = __ldg(scratch.records + 2 * slot), back = __ldg(scratch.records + 2 * slot + 1);
    return {{as_real(front.x), as_real(front.y), as_real(front.z), as_real(front.w), as_real(back.x), as_real(back.y)},
            back.z, back.w};
}
