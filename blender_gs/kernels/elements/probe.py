"""A kernel that uses every way to read and write, by which a back end is checked."""

from ..element import (
    Bytes,
    BytesOut,
    Counters,
    ElementKernel,
    Float3,
    Floats,
    FloatsOut,
    Signed,
    Words,
    WordsOut,
)

PROBE_RESULTS = 4
PROBE_COUNTERS = 4


class Probe(ElementKernel):
    """Launched over the shape of `levels`. `places` is a permutation of its elements."""

    values: Floats  # twice as wide
    places: Words
    levels: Bytes
    results: FloatsOut  # PROBE_RESULTS of that shape
    scattered: WordsOut
    inverted: BytesOut
    histogram: Counters
    weights: Float3
    shift: Signed
    threshold: float
