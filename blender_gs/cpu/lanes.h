// Operations across a vector's lanes, which the shared mathematics never needs.
#pragma once
#include "simd.h"

using Octet = Vector<float, 8>;
constexpr int OCTETS = LANES / 8;  // in a vector

INLINE Word lane_numbers() {
    static constexpr uint32_t NUMBERS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(NUMBERS);
}

// Bit n is lane n.
INLINE uint32_t lane_bits(Mask mask) {
    const auto bits = __builtin_convertvector(mask < 0, Vector<bool>);
    return __builtin_bit_cast(unsigned _BitInt(LANES), bits);
}
INLINE bool any_lane(Mask mask) { return lane_bits(mask); }
INLINE Mask lanes_of(uint32_t bits) { return (Word(bits) & Word(1u) << lane_numbers()) != 0u; }

INLINE Octet octet(Real value, int which) { return read_as<Octet>(reinterpret_cast<const float*>(&value) + 8 * which); }

// Adds a vector's octets together, which leaves eight partial sums.
INLINE Octet fold(Real value) { return OCTETS == 1 ? octet(value, 0) : octet(value, 0) + octet(value, OCTETS - 1); }

INLINE float lane_sum(Real value) {
    const Octet eight = fold(value);
    const auto four = eight.lo + eight.hi;
    const auto two = four.lo + four.hi;
    return two.x + two.y;
}

// Each of these stays within the 128-bit halves, or moves them whole: one cheap instruction everywhere.
INLINE Octet zip_low(Octet a, Octet b) { return __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13); }
INLINE Octet zip_high(Octet a, Octet b) { return __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15); }
INLINE Octet low_quads(Octet a, Octet b) { return __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11); }
INLINE Octet high_quads(Octet a, Octet b) { return __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15); }

// Transposes the 4x4 matrix in each half of four rows.
INLINE void transpose_quads(Octet* rows) {
    const Octet a = zip_low(rows[0], rows[2]), b = zip_low(rows[1], rows[3]);
    const Octet c = zip_high(rows[0], rows[2]), d = zip_high(rows[1], rows[3]);
    rows[0] = zip_low(a, b), rows[1] = zip_high(a, b), rows[2] = zip_low(c, d), rows[3] = zip_high(c, d);
}

INLINE void transpose(Octet (&rows)[8]) {
    transpose_quads(rows);
    transpose_quads(rows + 4);
    UNROLL
    for (int k = 0; k < 4; ++k) {
        const Octet upper = rows[k], lower = rows[k + 4];
        rows[k] = low_quads(upper, lower), rows[k + 4] = high_quads(upper, lower);
    }
}

// Lane n of the result is the sum of values[n].
INLINE Octet lane_sums(const Real (&values)[8]) {
    const auto merge = [](Octet a, Octet b) { return zip_low(a, b) + zip_high(a, b); };
    const auto merge_four = [&](const Real* four) {
        return merge(merge(fold(four[0]), fold(four[2])), merge(fold(four[1]), fold(four[3])));
    };
    const Octet first = merge_four(values), second = merge_four(values + 4);
    return low_quads(first, second) + high_quads(first, second);
}

// For the ragged end of a row: the first `count` values, which may be more than a T holds. The rest is zero.
template <class T, class Value>
INLINE T read_some(const Value* from, uint32_t count) {
    if (count * sizeof(Value) >= sizeof(T)) [[likely]]
        return read_as<T>(from);
    T some = {};
    __builtin_memcpy(&some, from, count * sizeof(Value));
    return some;
}

INLINE Real read_bytes(const uint8_t* from, uint32_t count) {
    return to_real(__builtin_convertvector(read_some<Vector<uint8_t>>(from, count), Word));
}

template <class T>
INLINE void write_some(float* to, const T& values, uint32_t count) {
    if (count * sizeof(float) >= sizeof(T)) [[likely]]
        __builtin_memcpy(to, &values, sizeof(T));
    else __builtin_memcpy(to, &values, count * sizeof(float));
}
