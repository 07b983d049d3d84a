"""Loops of the preparation that show their progress and can be stopped."""

from collections.abc import Iterator, Sequence

from ..core.errors import Stopped
from ..core.progress import Observer


def counted[Item](items: Sequence[Item], what: str, observer: Observer) -> Iterator[Item]:
    observer.status(what)
    for done, item in enumerate(items, start=1):
        if observer.should_stop():
            raise Stopped
        yield item
        observer.count(what, done, len(items))
