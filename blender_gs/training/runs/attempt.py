"""One try at a run: from its start or its checkpoint, through its steps, to its files and its verdict."""

import mmap
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import cast

from ...capture.capture import View, sample
from ...capture.photos import fitted_camera
from ...core.splats import Splats
from ...formats.splat_files import read_splats
from ..scoring.evaluation import Scores, evaluate
from .callbacks import Callbacks
from .context import RunContext
from .curves import CHARTS, Curves
from .recovery import Backoff, is_unexpected
from .reference_files import save_reference_files
from .results import Metrics
from .run_folder import CHECKPOINT, PHOTOS, STEREO, model_path, save_metrics, save_record, stopped_model
from .saving import Saver, failure_of
from .scores import on_readable, scored
from .trainer_setup import TrainerSetup, set_up_trainer
from .verdict import judge

# Address space that is held back during training and never touched. Under a limit on it, a full training
# would otherwise leave none for a thread that saves, and Python would wait for that thread for ever.
SAVING_RESERVE = 2**27
COMPARED_PHOTOS = 24  # by which a run without test photos tells whether more steps have helped


def attempt(run: RunContext, saver: Saver, backoff: Backoff) -> Metrics:
    settings, observer, place = run.record.settings, run.observer, run.folder
    setup = set_up_trainer(run, saver, backoff)
    trainer, seconds = setup.trainer, setup.seconds
    curves = Curves(run, trainer.steps_done)
    callbacks = Callbacks(run, setup, curves, saver)
    superseded = stopped_model(place)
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
        saver.save_result(splats, step)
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
    description, backend = _described(run, setup), trainer.backend
    score = partial(evaluate, backend=backend, **trainer.scoring)
    del setup, trainer, callbacks  # the renders below need their memory

    if run.record.finished_at and not is_stopped and (earlier := _better_earlier_result(run, splats, score)):
        saver.save_result(splats := earlier, step)
        description["kept_step"] = run.record.finished_at
    metrics = Metrics(steps=step, splats=len(splats), stopped=is_stopped) | description
    if run.test_views:
        observer.status(f"Scoring {len(run.test_views)} test photos")
    if scores := scored(run, partial(score, splats)):
        metrics |= cast("Metrics", asdict(scores))
        last_point = replace(last_point, psnr=scores.psnr, ssim=scores.ssim)
    curves.add(last_point)
    if tested := [point for point in curves.points if point.psnr is not None]:
        metrics["tests"] = {str(point.step): {"psnr": point.psnr, "ssim": point.ssim} for point in tested}

    def save_timed_metrics() -> None:
        metrics["total_seconds"] = seconds + time.perf_counter() - run.started
        save_metrics(place, metrics)

    def save_the_rest() -> None:
        home, views = place if is_stopped else run.output, [*run.test_views, *run.views]
        save_reference_files(place, home, run.capture, views, settings, splats.sh_degree)
        save_timed_metrics()

    (place / STEREO).unlink(missing_ok=True)
    saver.insist(save_the_rest)
    with run.by_product(CHARTS):
        curves.save()
    if saver.step or superseded or place != run.output:
        _make_durable(model_path(place, step))
    if superseded:
        _remove_superseded(run, superseded, step, is_stopped=is_stopped)
    if not is_stopped:
        (place / CHECKPOINT).unlink(missing_ok=True)
        (place / PHOTOS).unlink(missing_ok=True)
        with run.by_product("the verdict"):
            if verdict := judge(run, splats, backend.name):
                metrics["verdict"] = verdict
                save_timed_metrics()
    return metrics


def _better_earlier_result(
    run: RunContext, splats: Splats, score: Callable[[Splats, Sequence[View]], Scores]
) -> Splats | None:
    """The splats with which the run had finished before, if more steps have made them worse."""
    step, views = run.record.finished_at, run.test_views or sample(run.views, COMPARED_PHOTOS)
    with run.by_product(f"the comparison with step {step:,}"):
        run.observer.status(f"Comparing the result with that of step {step:,}")
        earlier = read_splats(model_path(run.folder, step), run.observer.note)
        before, after = (on_readable(partial(score, each), views) for each in (earlier, splats))
        if before and after and after.psnr < before.psnr:
            run.observer.note(
                f"More steps did not help ({after.psnr:.2f} dB against {before.psnr:.2f} dB), "
                f"so the result keeps the splats of step {step:,}."
            )
            return earlier
    return None


def _make_durable(file: Path) -> None:
    """Before older work is removed, so that a power cut cannot find both the old and the new gone."""
    with suppress(OSError), file.open("r+b") as stream:
        os.fsync(stream.fileno())


def _remove_superseded(run: RunContext, file: Path, step: int, *, is_stopped: bool) -> None:
    """Removes the splats of an earlier stop, which a user or a script could take for the result."""
    settings, earlier_step = run.record.settings, int(file.parent.name.removeprefix("iteration_"))
    is_wanted = earlier_step in {step, *settings.save_at} or file == settings.start
    # A run whose checkpoint was lost has begun again, and may not yet have come as far.
    if not (is_wanted or (is_stopped and earlier_step > step)):
        with suppress(OSError):  # The folder may hold the user's own files.
            file.unlink()
            file.parent.rmdir()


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
