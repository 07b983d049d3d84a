"""What every part of a run needs to know, and what stays the same when it tries again after a fault."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from ...capture.capture import Capture, View
from ...core.progress import Observer
from .by_products import by_product
from .run_folder import Record


@dataclass(frozen=True)
class RunContext:
    capture: Capture
    views: Sequence[View]  # to train on, unless a checkpoint names others
    test_views: Sequence[View]
    record: Record
    output: Path  # the folder in which the run ends up
    folder: Path  # the folder in which it works: `output`, or a subfolder while it overwrites another run
    device: str
    observer: Observer
    started: float  # by time.perf_counter
    _failed_by_products: set[str] = field(default_factory=set)

    def by_product(self, what: str) -> AbstractContextManager[None]:
        return by_product(what, self.observer, self._failed_by_products)
