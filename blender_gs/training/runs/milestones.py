"""What a run does between its steps: measuring, testing, saving and checkpoints. None changes the result."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...capture.capture import View
from ...core.errors import UserError
from ..evaluation import Sample, evaluate
from ..progress import Measurement, Observer, Progress
from ..run_folder import CHECKPOINT, save_model
from ..run_settings import RunSettings
from ..trainer import Trainer
from .checkpoint import write_checkpoint
from .curves import Curves

CHECKPOINT_SECONDS = 60.0
REST_PER_CHECKPOINT = 10  # times what one took, so that a slow disk cannot take over the run
LOSS_POINTS, PSNR_POINTS = 100, 10


class Milestones:
    def __init__(
        self,
        trainer: Trainer,
        folder: Path,
        settings: RunSettings,
        views: Sequence[View],
        curves: Curves,
        observer: Observer,
        started: float,
        earlier_seconds: float,
    ) -> None:
        """`views` are those to score. This part of the run `started` after parts of `earlier_seconds`."""
        self._trainer, self._folder, self._settings, self._views = trainer, folder, settings, views
        self._curves, self._observer, self._started = curves, observer, started - earlier_seconds
        self._sample = Sample(views, trainer.backend, **trainer.scoring)
        self._interval = max(1, trainer.recipe.steps // LOSS_POINTS)
        self._last_point = trainer.steps_done, trainer.loss_sum
        self._next_checkpoint = started + CHECKPOINT_SECONDS
        if late := [step for step in (*settings.save_at, *settings.test_at) if step > trainer.recipe.steps]:
            observer.note(f"The run ends at step {trainer.recipe.steps:,}, before step {min(late):,}.")

    def report(self, progress: Progress) -> None:
        self._observer.progress(progress)
        if self._observer.wants_splats():
            self._observer.show(self._trainer.live_splats())

    def after_step(self) -> None:
        trainer, settings, step = self._trainer, self._settings, self._trainer.steps_done
        if step == trainer.recipe.steps:  # the run's end does all of this
            return
        if step in settings.save_at:
            save_model(self._folder, trainer.splats(), step)
        if step in settings.test_at:
            scores = evaluate(trainer.splats(), self._views, trainer.backend, **trainer.scoring)
            self._observer.status(f"Step {step:,}: PSNR {scores.psnr:.2f} dB, SSIM {scores.ssim:.4f}")
            self._curves.add(replace(self.measure(), psnr=scores.psnr, ssim=scores.ssim))
        elif step % self._interval == 0:
            is_sampled = (step // self._interval) % (LOSS_POINTS // PSNR_POINTS) == 1
            self._curves.add(self.measure(with_sample=is_sampled))
        if time.perf_counter() >= self._next_checkpoint:
            try:
                self.save_checkpoint()
            except UserError as error:  # the disk may have room again by the end
                self._observer.note(f"{error} Training goes on without checkpoints.")
                self._next_checkpoint = float("inf")

    def measure(self, *, with_sample: bool = True) -> Measurement:
        trainer = self._trainer
        trainer.flush()
        (step, loss_sum), self._last_point = self._last_point, (trainer.steps_done, trainer.loss_sum)
        steps = trainer.steps_done - step
        loss = (trainer.loss_sum - loss_sum) / steps if steps else trainer.loss
        psnr = self._sample.psnr(trainer.model(), trainer.vignette) if with_sample else None
        return Measurement(trainer.steps_done, trainer.splat_count, loss, psnr)

    def save_checkpoint(self) -> None:
        before = time.perf_counter()
        state = {"trainer": self._trainer.saved(), "seconds": before - self._started}
        write_checkpoint(self._folder / CHECKPOINT, state)
        self._curves.save()
        now = time.perf_counter()
        self._next_checkpoint = now + max(CHECKPOINT_SECONDS, REST_PER_CHECKPOINT * (now - before))
