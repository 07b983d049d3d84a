"""What every part of a run needs to know, and what stays the same when it tries again after a fault."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...capture.capture import Capture, View
from ...core.errors import Stopped
from ...core.explain import explain
from ...core.progress import Observer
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

    @contextmanager
    def by_product(self, what: str) -> Iterator[None]:
        """Wraps the making of a chart, a preview or a score, so that an error ends only the `with` block and
        never the training.

        The user hears of the first error for each `what`. If the cause was a failed GPU, the next training
        step meets it too, and the run recovers from there.
        """
        try:
            yield
        except Stopped:
            raise
        except Exception as error:  # noqa: BLE001
            if what not in self._failed_by_products:
                self._failed_by_products.add(what)
                self.observer.note(
                    f"Could not make {what}, which does no harm to the splats. {explain(error)}"
                )
