"""Counting the usable cores, and a threaded `map` that works ahead of its caller."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

MOST_THREADS = 8  # each holds a few full-size images


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """`map` on threads, with results in order. `items` is read on the caller's thread, only a few ahead."""
    threads = min(usable_cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
