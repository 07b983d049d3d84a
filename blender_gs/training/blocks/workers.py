"""Who trains the parts of a run. Without a cluster it is this process, one part after another."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from ...core.progress import Observer
from ...raster.backends import open_backend
from ..memory import room_for_splats


class Task(NamedTuple):
    work: Callable[[Observer], None]  # It can be pickled, and leaves its result in the run's folder.
    observer: Observer


class Workers(Protocol):
    count: int

    def room(self, device: str) -> int:
        """The splats that each of them has the memory to train."""

    def run(self, tasks: Sequence[Task]) -> Iterator[Task]:
        """Gives each task once it has finished. A stop raises `Stopped` when all have saved their work."""


class ThisProcess:
    count = 1

    def room(self, device: str) -> int:
        return room_for_splats(open_backend(device))

    def run(self, tasks: Sequence[Task]) -> Iterator[Task]:
        for task in tasks:
            task.observer.raise_if_stopping()
            task.work(task.observer)
            yield task
