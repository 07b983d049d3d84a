"""A stable radix sort, sums, and access by lists of indices."""

from ..element import ElementKernel, Floats, FloatsOut, Words, WordsOut

DIGIT_BITS = 8
DIGITS = 1 << DIGIT_BITS


class Enumerate(ElementKernel):
    """Writes each element's own index."""

    indices: WordsOut


class DescendingKeys(ElementKernel):
    """Keys that rise as the values fall."""

    values: Floats
    keys: WordsOut


class CountDigits(ElementKernel):
    """Launched over runs of consecutive keys."""

    keys: Words
    counts: WordsOut  # (runs, DIGITS), zero at first
    key_count: int
    run_length: int
    shift: int


class SumEarlierRuns(ElementKernel):
    """Launched over the digits. Each count becomes the sum of those of the same digit in earlier runs."""

    counts: WordsOut
    totals: WordsOut
    runs: int


class SumLowerDigits(ElementKernel):
    """Launched over the digits."""

    totals: Words
    starts: WordsOut  # where each digit's keys will begin


class MoveByDigit(ElementKernel):
    """Launched over the runs. Moves each key, with its index, to its place in the order of one digit."""

    keys: Words
    indices: Words
    counts: WordsOut
    starts: Words
    moved_keys: WordsOut
    moved_indices: WordsOut
    key_count: int
    run_length: int
    shift: int


class PartialSums(ElementKernel):
    """Each element sums its share of the values, and counts the positive ones among them."""

    values: Floats
    sums: FloatsOut
    positives: WordsOut
    count: int


class TakeWords(ElementKernel):
    """Launched over the indices: target[i] = source[indices[i]]."""

    source: Words
    indices: Words
    target: WordsOut


class FillFloats(ElementKernel):
    """Launched over the indices: target[indices[i]] = value."""

    indices: Words
    target: FloatsOut
    value: float
