"""What a run makes besides its splats: charts, previews and scores. None of them may end a training."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...core.errors import Stopped
from ...core.explain import explain
from ...core.progress import Observer

PREVIEW, TEST_CAMERAS = "the preview", "the test photos' cameras"


@contextmanager
def by_product(what: str, observer: Observer, failed: set[str]) -> Iterator[None]:
    """An error ends only the `with` block.

    The user hears of it unless `what` is among those that have `failed` before. If the cause was a failed
    GPU, the next training step meets it too, and the run recovers from there.
    """
    try:
        yield
    except Stopped:
        raise
    except Exception as error:  # noqa: BLE001
        if what not in failed:
            failed.add(what)
            observer.note(f"Could not make {what}, which does no harm to the splats. {explain(error)}")
