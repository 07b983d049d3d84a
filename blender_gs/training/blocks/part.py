"""What the coarse model and each block have in common: a training of their own, in a folder of their own.

A part needs nothing but its job and the run's folder, so any process that can reach both may train it.
"""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from ...capture.capture import Capture
from ...core.errors import Stopped, UserError
from ...core.progress import Device, Observer, Progress
from ...raster.backends import Backend, open_backend
from ..loop.trainer import SavedTrainer, Trainer
from ..runs.checkpoint import Checkpoint, distrusted, read_checkpoint
from ..runs.recovery import Backoff, guarded, recovering
from ..runs.run_folder import BLOCK_PLAN, BLOCKS, CHECKPOINT
from ..runs.saving import Saver
from ..settings.run_settings import RunSettings

# The splats are packed as the kernels read them. A part is finished once it has its summary.
SPLATS, SKY, SUMMARY, LAYOUT, LOCK = "splats.npz", "sky.npz", "summary.npz", "layout.npz", ".lock"
PHOTO_BYTES_PER_SPLAT = 128  # in memory; further photos wait on disk, or they would outweigh the splats

type Begin = Callable[[Backend, Backoff, SavedTrainer | None], Trainer]


@dataclass(frozen=True)
class Job:
    capture: Capture  # with only the views to train on, and with absolute paths
    settings: RunSettings
    run: Path  # the folder in which the run works
    name: str  # of the part's folder
    device: str

    @property
    def folder(self) -> Path:
        return part_folder(self.run, self.name)

    def require_run(self) -> None:
        if not (self.run / BLOCK_PLAN).exists():
            raise UserError(f"A worker does not find the run's folder. All must have it at {self.run}.")


@dataclass(frozen=True)
class Cost:
    device: Device
    splats: int
    splat_steps: int
    loop_seconds: float


def part_folder(run: Path, name: str) -> Path:
    return run / BLOCKS / name


def is_finished(folder: Path) -> bool:
    return (folder / SUMMARY).exists()


def train_part(
    job: Job,
    observer: Observer,
    begin: Begin,
    finish: Callable[[Trainer, Device], None],
    *,
    after_step: Callable[[Trainer], None] = lambda _: None,
    pause: Callable[[Trainer], None] = lambda _: None,
) -> None:
    """Goes on from any checkpoint of the part. A stop saves one, calls `pause`, and raises `Stopped`.

    `finish` must write the summary last.
    """
    saver, file = Saver(job.folder, observer, time.perf_counter()), job.folder / CHECKPOINT

    def attempt(backoff: Backoff) -> None:
        backend = open_backend(job.device)
        observer.device(device := Device(backend.name, backend.description, backend.reason))
        if saved := read_checkpoint(file).trainer if file.exists() else None:
            saver.has_saved(saved.totals.steps_done, saved.splats.model.count)
        with distrusted(file) if saved else nullcontext():
            trainer = begin(backend, backoff, saved)
        del saved
        with guarded(trainer, partial(_checkpoint, trainer), saver, backoff, observer):
            _run(trainer, saver, observer, after_step)
        if trainer.steps_done < trainer.recipe.steps:
            saver.if_possible(lambda: saver.checkpoint(_checkpoint(trainer)))
            saver.if_possible(partial(pause, trainer))
            steps = trainer.steps_done, trainer.recipe.steps
            observer.progress(Progress(*steps, trainer.splat_count, trainer.loss, 0.0))
            raise Stopped
        saver.insist(partial(finish, trainer, device))

    job.folder.mkdir(exist_ok=True)
    with _own_turn(job.folder, observer):
        if not is_finished(job.folder):
            recovering(attempt, saver, observer)
            gc.collect()  # The next part needs this one's memory.
        for each in job.folder.iterdir():
            if each.name not in {SPLATS, SKY, SUMMARY, LAYOUT, LOCK}:
                each.unlink()


def _run(trainer: Trainer, saver: Saver, observer: Observer, adjust: Callable[[Trainer], None]) -> None:
    def report(progress: Progress) -> None:
        observer.progress(progress)
        if observer.wants_splats():
            observer.show(trainer.live_splats())

    def after_step() -> None:
        adjust(trainer)
        if saver.is_due():
            saver.regularly(lambda: saver.checkpoint(_checkpoint(trainer)))

    observer.status(f"Training on {len(trainer.prepared.photos)} photos with {trainer.backend.description}")
    trainer.run(report, observer.should_stop, after_step)


def _checkpoint(trainer: Trainer) -> Checkpoint:
    return Checkpoint(trainer.saved(), [view.name for view in trainer.prepared.capture.views], 0.0)


@contextmanager
def _own_turn(folder: Path, observer: Observer) -> Iterator[None]:
    """Locks the part's folder.

    A worker that the cluster took for dead, or that an earlier command left, may still be using it.
    """
    lock = FileLock(folder / LOCK, timeout=1)
    while not lock.is_locked:
        observer.raise_if_stopping()
        with suppress(Timeout):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
