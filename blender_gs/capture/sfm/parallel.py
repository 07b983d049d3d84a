"""A stage's loop on all cores."""

from collections.abc import Callable, Sequence
from contextlib import closing

from ...core.progress import Observer
from ...core.threads import map_ahead


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], what: str, observer: Observer
) -> list[Result]:
    """The results in order. After a stop or an error, no thread is still at work."""
    results = []
    observer.advance(what, 0, len(items))
    with closing(map_ahead(work, items)) as stream:
        for done, result in enumerate(stream, start=1):
            results.append(result)
            observer.raise_if_stopping()
            if done == len(items) or done % (len(items) // 200 + 1) == 0:
                observer.count(what, done, len(items))
    return results
