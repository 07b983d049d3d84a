"""Sorting, ranking and summing arrays that stay on the device."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.array import Array
from ..kernels.elements import sorting as kernels
from ..kernels.elements.sorting import DIGIT_BITS, DIGITS
from ..raster.backends import Backend

PARTIAL_SUMS = 2000


class Total(NamedTuple):
    sum: float
    positives: int  # how many of the values are above zero


def sorted_order(backend: Backend, *keys: Array) -> Array:
    """The indices that sort uint32 keys, as `np.lexsort` gives them: the last array decides first."""
    count = len(keys[0])
    # The keys are divided into runs. A thread works through one run, and then through all runs for one digit,
    # so this length balances the two. An odd length keeps neighbouring runs from competing for the same lines
    # of a CPU's cache.
    run_length = max(math.isqrt(count), DIGITS) | 1
    runs = -(-count // run_length)
    order, spare_order, spare_keys = (backend.zeros(count, np.uint32) for _ in range(3))
    counts = backend.zeros((runs, DIGITS), np.uint32)
    totals, starts = (backend.zeros(DIGITS, np.uint32) for _ in range(2))
    backend.launch(kernels.Enumerate(order), count)
    for given in keys:
        key = take(backend, given, order)
        for shift in range(0, 32, DIGIT_BITS):
            counts.clear()
            backend.launch(kernels.CountDigits(key, counts, count, run_length, shift), runs)
            backend.launch(kernels.SumEarlierRuns(counts, totals, runs), DIGITS)
            backend.launch(kernels.SumLowerDigits(totals, starts), DIGITS)
            moved = spare_keys, spare_order
            backend.launch(
                kernels.MoveByDigit(key, order, counts, starts, *moved, count, run_length, shift), runs
            )
            (spare_keys, spare_order), (key, order) = (key, order), moved
    return order


def highest(backend: Backend, values: Array, count: int) -> Array:
    """The indices of the `count` highest floats, from the highest down. Equal ones keep their order."""
    keys = backend.zeros(len(values), np.uint32)
    if count <= 0:
        return keys[:0]
    backend.launch(kernels.DescendingKeys(values, keys), len(values))
    return sorted_order(backend, keys)[:count]


def total(backend: Backend, values: Array) -> Total:
    sums, positives = backend.zeros(PARTIAL_SUMS), backend.zeros(PARTIAL_SUMS, np.uint32)
    backend.launch(kernels.PartialSums(values, sums, positives, values.size), PARTIAL_SUMS)
    return Total(float(sums.read().sum(dtype=np.float64)), int(positives.read().sum()))


def take(backend: Backend, values: Array, indices: Array) -> Array:
    """The flattened array's values at those indices."""
    taken = backend.zeros(indices.shape, values.dtype)
    backend.launch(kernels.TakeWords(values.view(np.uint32), indices, taken.view(np.uint32)), indices.size)
    return taken


def fill(backend: Backend, values: Array, indices: Array, value: float) -> None:
    backend.launch(kernels.FillFloats(indices, values, value), len(indices))
