"""A run's charts, previews, TensorBoard events and scores. A failure in one never ends the training."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...core.errors import Stopped
from ...core.explain import explain
from ...core.progress import Observer


class ByProducts:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._failed: set[str] = set()

    @contextmanager
    def making(self, what: str) -> Iterator[None]:
        """An error ends only the block. The user hears of the first for each `what`.

        If the cause was a failed GPU, the next training step meets it too, and the run recovers from there.
        """
        try:
            yield
        except Stopped:
            raise
        except Exception as error:  # noqa: BLE001
            if what not in self._failed:
                self._failed.add(what)
                self._observer.note(
                    f"Could not make {what}, which does no harm to the splats. {explain(error)}"
                )
