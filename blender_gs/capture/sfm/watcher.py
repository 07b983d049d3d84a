"""How a reconstruction tells its progress, and hears that it should stop."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import pycolmap

SECONDS_BETWEEN_COUNTS = 0.25


class Cancelled(Exception):
    """The user asked for a stop."""


@dataclass(frozen=True)
class Watcher:
    count: Callable[[str, int, int], None] = lambda _stage, _done, _total: None
    note: Callable[[str], None] = lambda _message: None
    should_stop: Callable[[], bool] = lambda: False

    def tell(self, stage: str, done: int, total: int) -> None:
        if self.should_stop():
            raise Cancelled
        self.count(stage, min(done, total), total)

    def through[Item](self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        self.tell(stage, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            if done == total or done % (total // 200 + 1) == 0 or self.should_stop():
                self.tell(stage, done, total)

    def follow[Result](
        self, stage: str, work: Callable[..., Result], done: Callable[[], int], total: int
    ) -> Result:
        """Runs one of pycolmap's stages on a thread of its own, so that a stop is heard meanwhile."""
        token = pycolmap.CancellationToken()
        self.tell(stage, 0, total)
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(work, cancellation_token=token)
            try:
                while wait([result], SECONDS_BETWEEN_COUNTS).not_done:
                    self.tell(stage, min(done(), total - 1), total)
            finally:
                token.cancel()
        self.tell(stage, total, total)
        return result.result()
