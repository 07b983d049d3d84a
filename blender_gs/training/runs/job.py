"""What stays the same through a run's tries."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...capture.capture import Capture, View
from ...core.progress import Observer
from .by_products import ByProducts
from .run_folder import Record


@dataclass(frozen=True)
class Job:
    capture: Capture
    views: Sequence[View]  # a checkpoint names its own
    test_views: Sequence[View]
    record: Record
    folder: Path  # where the run ends up
    place: Path  # and where it works
    device: str
    observer: Observer
    started: float
    by_products: ByProducts
