// A stable radix sort, sums, and access by lists of indices. With no atomics, every back end gives the same order.

INLINE void enumerate(IN(Enumerate) given, IN(Element) at) { write(given.indices, at, at.index); }

INLINE void descending_keys(IN(DescendingKeys) given, IN(Element) at) {
    const Word bits = as_word(read(given.values, at));
    write(given.keys, at, select(bits >= 0x80000000u, bits, 0x7FFFFFFFu - bits));
}

INLINE void count_digits(IN(CountDigits) given, IN(Element) at) {
    for (uint32_t offset = 0; offset < given.run_length; ++offset) {
        const Word place = at.x * given.run_length + offset;
        const Word key = gather(given.keys, lesser(place, Word(given.key_count - 1)));
        const Word counter = at.x * DIGITS + ((key >> given.shift) & (DIGITS - 1));
        scatter(given.counts, counter, gather(given.counts, counter) + 1u, place < given.key_count);
    }
}

INLINE void sum_earlier_runs(IN(SumEarlierRuns) given, IN(Element) at) {
    Word sum = Word(0u);
    for (uint32_t run = 0; run < given.runs; ++run) {
        const Word count = read(given.counts, at, run * DIGITS);
        write(given.counts, at, run * DIGITS, sum);
        sum += count;
    }
    write(given.totals, at, sum);
}

INLINE void sum_lower_digits(IN(SumLowerDigits) given, IN(Element) at) {
    Word sum = Word(0u);
    for (uint32_t digit = 0; digit < DIGITS; ++digit) sum += select(at.x > digit, Word(given.totals[digit]), Word(0u));
    write(given.starts, at, sum);
}

INLINE void move_by_digit(IN(MoveByDigit) given, IN(Element) at) {
    for (uint32_t offset = 0; offset < given.run_length; ++offset) {
        const Mask exists = at.x * given.run_length + offset < given.key_count;
        const Word place = lesser(at.x * given.run_length + offset, Word(given.key_count - 1));
        const Word key = gather(given.keys, place), digit = (key >> given.shift) & (DIGITS - 1);
        const Word earlier = gather(given.counts, at.x * DIGITS + digit);
        const Word destination = gather(given.starts, digit) + earlier;
        scatter(given.counts, at.x * DIGITS + digit, earlier + 1u, exists);
        scatter(given.moved_keys, destination, key, exists);
        scatter(given.moved_indices, destination, gather(given.indices, place), exists);
    }
}

INLINE void partial_sums(IN(PartialSums) given, IN(Element) at) {
    Real sum = Real(0.0f);
    Word positives = Word(0u);
    for (uint32_t start = 0; start < given.count; start += at.width) {
        const Real stored = read_clamped(given.values, at, start, 0, given.count - start);
        const Real value = select(start + at.x < given.count, stored, Real(0.0f));
        sum += value;
        positives += select(value > 0.0f, Word(1u), Word(0u));
    }
    write(given.sums, at, sum);
    write(given.positives, at, positives);
}

INLINE void take_words(IN(TakeWords) given, IN(Element) at) {
    write(given.target, at, gather(given.source, read(given.indices, at)));
}

INLINE void fill_floats(IN(FillFloats) given, IN(Element) at) {
    scatter(given.target, read(given.indices, at), Real(given.value), at.x < at.width);
}
