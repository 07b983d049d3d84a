"""The one protocol by which slow work reports its progress, and hears that it should stop."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .errors import Stopped

if TYPE_CHECKING:  # the command line must hear Ctrl-C before it loads numpy
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Device:
    name: str  # of the back end
    description: str
    reason: str  # why it was chosen; empty if the user named it


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    splats: int
    loss: float | None  # None for a job that does not train
    seconds_left: float


@dataclass(frozen=True)
class Measurement:
    """A point of a run's curves."""

    step: int
    splats: int
    loss: float | None = None  # the mean since the last point
    sample_psnr: float | None = None  # a rough one, of a few photos
    psnr: float | None = None  # these are of all the test photos
    ssim: float | None = None


@dataclass(frozen=True, eq=False)
class LiveSplats:
    """A snapshot of the splats during training, packed as in `raster.layout`."""

    blocks: "NDArray[np.int32]"
    count: int
    sh_degree: int
    antialiased: bool
    step: int
    vignette: float = 0.0  # these two as in `Splats`
    photo_size: int = 0


class Pace:
    """Estimates the time left from the recent speed.

    Steps slow down as splats are added, so the overall mean would be too optimistic.
    """

    def __init__(self, step: int, seconds: float) -> None:
        self._marks = deque([(step, seconds)], maxlen=100)

    def seconds_left(self, step: int, steps: int, seconds: float) -> float:
        first_step, first_seconds = self._marks[0]
        self._marks.append((step, seconds))
        return (steps - step) * (seconds - first_seconds) / max(step - first_step, 1)


class Observer:
    """Hears how a job goes, and may ask it to stop. This one is silent and never asks."""

    def status(self, message: str) -> None:
        """The job has begun another stage."""

    def note(self, message: str) -> None:
        """Something that the user should know, but that does not stop the job."""

    def device(self, device: Device) -> None:
        """Training begins on this device, or begins again after the device has failed."""

    def progress(self, progress: Progress) -> None:
        """Called a few times a second."""

    def count(self, what: str, done: int, total: int) -> None:
        """Reports how far a stage other than training has come."""

    def measured(self, measurement: Measurement) -> None:
        """Reports a point of the training curves. A resumed run first repeats its earlier points."""

    def wants_splats(self) -> bool:
        """Asked after each `progress`. If the answer is true, `show` is called next."""
        return False

    def show(self, splats: LiveSplats) -> None:
        """Receives the splats for a live preview. Their arrays are valid only during this call."""

    def should_stop(self) -> bool:
        return False

    def raise_if_stopping(self) -> None:
        if self.should_stop():
            raise Stopped

    def advance(self, what: str, done: int, total: int) -> None:
        """Reports a count, at a point where the work can be given up."""
        self.raise_if_stopping()
        self.count(what, done, total)

    def counted[Item](self, items: Sequence[Item], what: str) -> Iterator[Item]:
        """Yields the items, reporting progress and checking for a stop between them."""
        self.status(what)
        for done, item in enumerate(items, start=1):
            self.raise_if_stopping()
            yield item
            self.count(what, done, len(items))


SILENT = Observer()
