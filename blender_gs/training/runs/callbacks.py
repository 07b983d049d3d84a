"""What a run does between its steps: measuring, testing, saving and checkpoints. None changes the result."""

import time
from dataclasses import replace
from functools import partial

from ...core.progress import Measurement, Progress
from ..scoring.evaluation import Sample, evaluate
from .by_products import PREVIEW
from .checkpoint import Checkpoint
from .context import RunContext
from .curves import CHARTS, Curves
from .run_folder import save_model
from .saving import Saver
from .scores import on_readable, scored
from .trainer_setup import TrainerSetup

LOSS_POINTS, PSNR_POINTS = 100, 10
SAMPLE_SCORE = "the PSNR curve"


class Callbacks:
    def __init__(self, run: RunContext, setup: TrainerSetup, curves: Curves, saver: Saver) -> None:
        trainer, settings = setup.trainer, run.record.settings
        self._job, self._trainer, self._curves, self._saver = run, trainer, curves, saver
        self._photos, self._started = [view.name for view in setup.views], run.started - setup.seconds
        sample = partial(Sample, backend=trainer.backend, **trainer.scoring)
        self._sample = None
        with run.by_product(SAMPLE_SCORE):
            self._sample = on_readable(sample, run.test_views or run.views)
        self._interval = max(1, trainer.recipe.steps // LOSS_POINTS)
        self._last_point = trainer.steps_done, trainer.loss_sum
        if late := [step for step in (*settings.save_at, *settings.test_at) if step > trainer.recipe.steps]:
            run.observer.note(f"The run ends at step {trainer.recipe.steps:,}, before step {min(late):,}.")

    def report(self, progress: Progress) -> None:
        observer = self._job.observer
        observer.progress(progress)
        if observer.wants_splats():
            with self._job.by_product(PREVIEW):
                observer.show(self._trainer.live_splats())

    def after_step(self) -> None:
        trainer, settings, step = self._trainer, self._job.record.settings, self._trainer.steps_done
        if step == trainer.recipe.steps:  # the run's end does all of this
            return
        if step in settings.save_at:
            self._saver.if_possible(partial(save_model, self._job.folder, trainer.splats(), step))
        if is_saving := self._saver.is_due():
            self._saver.regularly(partial(self._saver.checkpoint, self.checkpoint()))
            trainer.prepared.archive_photos()
        if step in settings.test_at:
            self._test()
        elif step % self._interval == 0:
            is_sampled = (step // self._interval) % (LOSS_POINTS // PSNR_POINTS) == 1
            self._curves.add(self.measure(with_sample=is_sampled))
        if is_saving:
            with self._job.by_product(CHARTS):
                self._saver.if_possible(self._curves.save)

    def measure(self, *, with_sample: bool = True) -> Measurement:
        trainer = self._trainer
        trainer.flush()
        (step, loss_sum), self._last_point = self._last_point, (trainer.steps_done, trainer.loss_sum)
        steps = trainer.steps_done - step
        loss = (trainer.loss_sum - loss_sum) / steps if steps else trainer.loss
        psnr = None
        if with_sample and self._sample:
            with self._job.by_product(SAMPLE_SCORE):
                psnr = self._sample.psnr(trainer.model(), trainer.vignette, trainer.refined)
        return Measurement(trainer.steps_done, trainer.splat_count, loss, psnr)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._trainer.saved(), self._photos, time.perf_counter() - self._started)

    def _test(self) -> None:
        trainer, observer = self._trainer, self._job.observer
        score = partial(evaluate, trainer.splats(), backend=trainer.backend, **trainer.scoring)
        if scores := scored(self._job, lambda views: score(list(map(trainer.refined, views)))):
            observer.status(f"Step {trainer.steps_done:,}: PSNR {scores.psnr:.2f} dB, SSIM {scores.ssim:.4f}")
            self._curves.add(replace(self.measure(), psnr=scores.psnr, ssim=scores.ssim))
