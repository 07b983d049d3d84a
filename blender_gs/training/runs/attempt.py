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
from .beginning import Beginning, begin
from .curves import CHARTS, Curves
from .inputs import save_inputs
from .job import Job
from .milestones import Milestones
from .recovery import Retreat, is_unexpected
from .run_folder import CHECKPOINT, STEREO, model_path, save_metrics, save_model, save_record
from .saving import Saver, failure_of
from .scored_views import scored

type Metrics = dict[str, Any]

# Untouched, so it costs only addresses. With none left, Python waits for ever for a saving thread to start.
SAVING_RESERVE = 2**27


def attempt(job: Job, saver: Saver, retreat: Retreat) -> Metrics:
    settings, observer, place = job.record.settings, job.observer, job.place
    beginning = begin(job, saver, retreat)
    trainer, seconds = beginning.trainer, beginning.seconds
    curves = Curves(job, trainer.steps_done)
    milestones = Milestones(job, beginning, curves, saver)
    try:
        if beginning.has_new_start:  # or a kill would bring the old splats back
            saver.checkpoint(milestones.checkpoint())
        save_record(place, job.record)
        observer.status(f"Training on {len(beginning.views)} photos with {trainer.backend.description}")
        with mmap.mmap(-1, SAVING_RESERVE):
            trainer.run(milestones.report, observer.should_stop, milestones.after_step)

        observer.status("Saving")
        is_stopped = trainer.steps_done < trainer.recipe.steps
        problem = failure_of(partial(saver.checkpoint, milestones.checkpoint())) if is_stopped else None
        step, splats = trainer.result()
        saver.insist(partial(save_model, place, splats, step))
        last_point = milestones.measure()
        if problem:  # the splats are smaller, and did fit
            observer.note(f"{problem} A resume will go back to step {saver.step:,}.")
    except Exception as error:
        if is_unexpected(error) and trainer.is_consistent and trainer.steps_done > saver.step:
            with suppress(Exception):  # The first error is the one to report.
                saver.checkpoint(milestones.checkpoint())
                observer.note(f"The run is saved at step {saver.step:,}, and can be resumed.")
        raise
    finally:
        retreat.reached = trainer.splat_count
    metrics = {"steps": step, "splats": len(splats), "stopped": is_stopped, **_described(job, beginning)}
    score = partial(evaluate, splats, backend=trainer.backend, **trainer.scoring)
    del beginning, trainer, milestones  # the renders below need their memory

    if job.test_views:
        observer.status(f"Scoring {len(job.test_views)} test photos")
    if scores := scored(job, score):
        metrics |= asdict(scores)
        last_point = replace(last_point, psnr=scores.psnr, ssim=scores.ssim)
    curves.add(last_point)
    if tested := [point for point in curves.points if point.psnr is not None]:
        metrics["tests"] = {str(point.step): {"psnr": point.psnr, "ssim": point.ssim} for point in tested}

    def save_the_rest() -> None:
        home, views = place if is_stopped else job.folder, [*job.test_views, *job.views]
        save_inputs(place, home, job.capture, views, settings, splats.sh_degree)
        metrics["total_seconds"] = seconds + time.perf_counter() - job.started
        save_metrics(place, metrics)

    (place / STEREO).unlink(missing_ok=True)
    saver.insist(save_the_rest)
    with job.by_products.making(CHARTS):
        curves.save()
    if not is_stopped:
        if saver.step or place != job.folder:  # a power cut must not find both the old and the new work gone
            with suppress(OSError), model_path(place, step).open("r+b") as stream:
                os.fsync(stream.fileno())
        (place / CHECKPOINT).unlink(missing_ok=True)
    return metrics


def _described(job: Job, beginning: Beginning) -> Metrics:
    settings, trainer = job.record.settings, beginning.trainer
    camera = fitted_camera(job.views[0], settings.photo_width)
    return {
        "splat_steps": trainer.splat_steps,
        "loop_seconds": trainer.loop_seconds,
        "device": beginning.device.name,
        "device_reason": beginning.device.reason,
        "width": camera.width,
        "height": camera.height,
        "near": job.capture.near,
        "origin": job.capture.origin.tolist(),
        "vignette": trainer.vignette,
        "background": settings.background,
        "cutouts_are_empty": trainer.scoring["empty"],
        "held_out": settings.hold_out,
        "seed": settings.seed,
        "recipe": asdict(trainer.recipe),
    }
