"""One try at a run: from its beginning or its checkpoint, through its steps, to its files."""

import mmap
import os
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from ...capture.photos import fitted_camera
from ..scoring.evaluation import evaluate
from .callbacks import Callbacks
from .context import RunContext
from .curves import CHARTS, Curves
from .recovery import Backoff, is_unexpected
from .reference_files import save_reference_files
from .run_folder import CHECKPOINT, PHOTOS, STEREO, model_path, save_metrics, save_model, save_record
from .saving import Saver, failure_of
from .scores import scored
from .trainer_setup import TrainerSetup, set_up_trainer

type Metrics = dict[str, Any]

# Untouched, so it costs only addresses. With none left, Python waits for ever for a saving thread to start.
SAVING_RESERVE = 2**27


def attempt(run: RunContext, saver: Saver, backoff: Backoff) -> Metrics:
    settings, observer, place = run.record.settings, run.observer, run.folder
    setup = set_up_trainer(run, saver, backoff)
    trainer, seconds = setup.trainer, setup.seconds
    curves = Curves(run, trainer.steps_done)
    callbacks = Callbacks(run, setup, curves, saver)
    try:
        if setup.has_new_start:  # or a kill would bring the old splats back
            saver.checkpoint(callbacks.checkpoint())
        save_record(place, run.record)
        observer.status(f"Training on {len(setup.views)} photos with {trainer.backend.description}")
        with mmap.mmap(-1, SAVING_RESERVE):
            trainer.run(callbacks.report, observer.should_stop, callbacks.after_step)

        observer.status("Saving")
        is_stopped = trainer.steps_done < trainer.recipe.steps
        problem = failure_of(partial(saver.checkpoint, callbacks.checkpoint())) if is_stopped else None
        step, splats = trainer.result()
        saver.insist(partial(save_model, place, splats, step))
        last_point = callbacks.measure()
        if is_stopped:
            trainer.prepared.archive_photos()
        if problem:  # the splats are smaller, and did fit
            observer.note(f"{problem} A resume will go back to step {saver.step:,}.")
    except Exception as error:
        if is_unexpected(error) and trainer.is_consistent and trainer.steps_done > saver.step:
            with suppress(Exception):  # The first error is the one to report.
                saver.checkpoint(callbacks.checkpoint())
                observer.note(f"The run is saved at step {saver.step:,}, and can be resumed.")
        raise
    finally:
        backoff.reached = trainer.splat_count
    metrics = {"steps": step, "splats": len(splats), "stopped": is_stopped, **_described(run, setup)}
    score = partial(evaluate, splats, backend=trainer.backend, **trainer.scoring)
    del setup, trainer, callbacks  # the renders below need their memory

    if run.test_views:
        observer.status(f"Scoring {len(run.test_views)} test photos")
    if scores := scored(run, score):
        metrics |= asdict(scores)
        last_point = replace(last_point, psnr=scores.psnr, ssim=scores.ssim)
    curves.add(last_point)
    if tested := [point for point in curves.points if point.psnr is not None]:
        metrics["tests"] = {str(point.step): {"psnr": point.psnr, "ssim": point.ssim} for point in tested}

    def save_the_rest() -> None:
        home, views = place if is_stopped else run.output, [*run.test_views, *run.views]
        save_reference_files(place, home, run.capture, views, settings, splats.sh_degree)
        metrics["total_seconds"] = seconds + time.perf_counter() - run.started
        save_metrics(place, metrics)

    (place / STEREO).unlink(missing_ok=True)
    saver.insist(save_the_rest)
    with run.by_product(CHARTS):
        curves.save()
    if not is_stopped:
        if saver.step or place != run.output:  # a power cut must not find both the old and the new work gone
            with suppress(OSError), model_path(place, step).open("r+b") as stream:
                os.fsync(stream.fileno())
        (place / CHECKPOINT).unlink(missing_ok=True)
        (place / PHOTOS).unlink(missing_ok=True)
    return metrics


def _described(run: RunContext, setup: TrainerSetup) -> Metrics:
    settings, trainer = run.record.settings, setup.trainer
    camera = fitted_camera(run.views[0], settings.photo_width)
    return {
        "splat_steps": trainer.splat_steps,
        "loop_seconds": trainer.loop_seconds,
        "device": setup.device.name,
        "device_reason": setup.device.reason,
        "width": camera.width,
        "height": camera.height,
        "near": run.capture.near,
        "origin": run.capture.origin.tolist(),
        "vignette": trainer.vignette,
        "background": settings.background,
        "cutouts_are_empty": trainer.scoring["empty"],
        "held_out": settings.hold_out,
        "seed": settings.seed,
        "recipe": asdict(trainer.recipe),
    }
