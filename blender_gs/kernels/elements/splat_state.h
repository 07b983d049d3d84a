// The splats between training steps.
#include "splat_words.h"

constexpr float CLEAR_LOGIT = -20.0f;

INLINE void gather_splats(IN(GatherSplats) given, IN(Element) at) {
    const Word source = gather(given.sources, lesser(at.index, Word(given.count - 1))) - given.run_start;
    const Mask is_in_run = (source < given.run_length) & (at.index < given.count);
    if (!any_lane(is_in_run)) return;
    const Word first = place_of(select(is_in_run, source, Word(0u)), 0, SPLAT_WORDS);
    for (uint32_t word = 0; word < SPLAT_WORDS; ++word) {
        const uint32_t row = block_row(at, word, SPLAT_WORDS);
        write(given.target, at, row, select(is_in_run, gather(given.run, first + word * BLOCK_SPLATS), read(given.target, at, row)));
    }
}

INLINE void cap_opacities(IN(CapOpacities) given, IN(Element) at) {
    const uint32_t row = block_row(at, OPACITY_WORD, SPLAT_WORDS);
    write(given.parameters, at, row, as_word(minimum(as_real(read(given.parameters, at, row)), Real(given.most_logit))));
    write(given.moments, at, row, Word(0u));
}

// A float of any width is infinite or NaN when all of its exponent's bits are set.
INLINE Mask has_all(Word word, uint32_t exponent) { return (word & exponent) == exponent; }

INLINE void find_broken(IN(FindBroken) given, IN(Element) at) {
    // A given splat may be wholly opaque, so an infinite opacity is no fault.
    Mask is_broken = is_nan(as_real(read(given.parameters, at, block_row(at, OPACITY_WORD, SPLAT_WORDS))));
    for (uint32_t word = 0; word < SPLAT_WORDS; ++word) {
        const uint32_t row = block_row(at, word, SPLAT_WORDS);
        const Word value = read(given.parameters, at, row), moments = read(given.moments, at, row);
        is_broken = is_broken | has_all(moments, 0x7F800000u) | has_all(moments, 0x7F80u);
        if (word < SH_REST_WORD && word != OPACITY_WORD) is_broken = is_broken | has_all(value, 0x7F800000u);
        if (word >= SH_REST_WORD) is_broken = is_broken | has_all(value, 0x7C000000u);
        if (word > SH_REST_WORD) is_broken = is_broken | has_all(value, 0x7C00u);
    }
    for (uint32_t word = 0; word < STATISTIC_WORDS; ++word)
        is_broken = is_broken | is_nan(read(given.statistics, at, block_row(at, word, STATISTIC_WORDS)));
    write(given.is_broken, at, select(is_broken & (at.index < given.count), Real(1.0f), Real(0.0f)));
}

INLINE void replace_broken(IN(ReplaceBroken) given, IN(Element) at) {
    const Mask is_broken = read(given.is_broken, at) > 0.0f;
    if (!any_lane(is_broken)) return;
    for (uint32_t word = 0; word < SPLAT_WORDS; ++word) {
        Word bits = as_word(Real(CLEAR_LOGIT));
        if (word != OPACITY_WORD) bits = Word(given.sound_block[word * BLOCK_SPLATS + given.sound_lane]);
        scatter(given.parameters, place_of(at.index, word, SPLAT_WORDS), bits, is_broken);
        scatter(given.moments, place_of(at.index, word, SPLAT_WORDS), Word(0u), is_broken);
    }
    for (uint32_t word = 0; word < STATISTIC_WORDS; ++word)
        scatter(given.statistics, place_of(at.index, word, STATISTIC_WORDS), Real(0.0f), is_broken);
}

// Where the sum of a word's high half lies. That of its low half comes just before.
INLINE uint32_t sum_of_high_half(uint32_t word) { return 2 * word - SH_REST_WORD; }

INLINE void add_to_sum(FloatsOut sums, IN(Element) at, uint32_t word, Real value) {
    write(sums, at, block_row(at, word, SUM_WORDS), read(sums, at, block_row(at, word, SUM_WORDS)) + value);
}

INLINE void add_to_sums(IN(AddToSums) given, IN(Element) at) {
    for (uint32_t word = 0; word < SPLAT_WORDS; ++word) {
        const Word value = read(given.parameters, at, block_row(at, word, SPLAT_WORDS));
        if (word < SH_REST_WORD) add_to_sum(given.sums, at, word, as_real(value));
        if (word > SH_REST_WORD) add_to_sum(given.sums, at, sum_of_high_half(word) - 1, low_half(value));
        if (word >= SH_REST_WORD) add_to_sum(given.sums, at, sum_of_high_half(word), high_half(value));
    }
}

INLINE Real mean_of(IN(SetToMeans) given, IN(Element) at, uint32_t word) {
    return read(given.sums, at, block_row(at, word, SUM_WORDS)) / given.samples;
}

INLINE void set_to_means(IN(SetToMeans) given, IN(Element) at) {
    for (uint32_t word = 0; word < SH_REST_WORD; ++word)
        write(given.parameters, at, block_row(at, word, SPLAT_WORDS), as_word(mean_of(given, at, word)));
    for (uint32_t word = SH_REST_WORD; word < SPLAT_WORDS; ++word) {
        const uint32_t row = block_row(at, word, SPLAT_WORDS), high = sum_of_high_half(word);
        Word halves = pack_halves(mean_of(given, at, high - 1), mean_of(given, at, high));
        if (word == SH_REST_WORD) halves = (halves & 0xFFFF0000u) | (read(given.parameters, at, row) & 0xFFFFu);
        write(given.parameters, at, row, halves);
    }
}

// Moves the lowest ten bits apart, until two zeros follow each.
INLINE Word spread_bits(Word value) {
    Word bits = value & 0x3FFu;
    bits = (bits | (bits << 16)) & 0x030000FFu;
    bits = (bits | (bits << 8)) & 0x0300F00Fu;
    bits = (bits | (bits << 4)) & 0x030C30C3u;
    return (bits | (bits << 2)) & 0x09249249u;
}

INLINE Word source_of(Word slot, Words parents, uint32_t count) {
    const Mask is_copy = slot >= count;
    if (!any_lane(is_copy)) return slot;
    return select(is_copy, gather(parents, select(is_copy, slot - count, Word(0u))), slot);
}

INLINE void morton_codes(IN(MortonCodes) given, IN(Element) at) {
    const float cells = float(1u << MORTON_AXIS_BITS);
    Word low = Word(0u), high = Word(0u);
    UNROLL
    for (uint32_t axis = 0; axis < 3; ++axis) {
        const Real offset = parameter(given.parameters, at.x, POSITION_WORD + axis) - given.centre[axis];
        const Word cell = to_word(clamp(offset * given.cells_per_unit + 0.5f * cells, Real(0.0f), Real(cells - 1.0f)));
        low = low | (spread_bits(cell) << axis);
        high = high | (spread_bits(cell >> 10) << axis);
    }
    write(given.low, at, low);
    write(given.high, at, select(read(given.stays, at) > 0.0f, high, Word(0xFFFFFFFFu)));
}

INLINE void copy_codes(IN(CopyCodes) given, IN(Element) at) {
    const Word parent = read(given.parents, at);
    write(given.low, at, given.count, gather(given.low, parent));
    write(given.high, at, given.count, gather(given.high, parent));
}

INLINE void resolve_copies(IN(ResolveCopies) given, IN(Element) at) {
    const Word slot = read(given.order, at), source = source_of(slot, given.parents, given.count);
    write(given.sources, at, source);
    write(given.sides, at, select(slot >= given.count, Real(-1.0f), gather(given.is_parent, source)));
}
