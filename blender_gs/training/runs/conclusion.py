"""How a run ends once its splats are saved: its scores and other files, the clearing up, and the verdict."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

from ...capture.capture import View
from ...capture.photos import fitted_camera
from ...core.progress import Device, Measurement
from ..scoring.evaluation import Scores
from .context import RunContext
from .curves import CHARTS, Curves
from .reference_files import save_reference_files
from .refined_cameras import changes_of
from .results import Metrics, Verdict
from .run_folder import BLOCK_PLAN, CHECKPOINT, PHOTOS, STEREO, model_path, save_metrics
from .saving import Saver
from .scores import on_readable, scored


@dataclass(frozen=True)
class Outcome:
    """What a training has come to, in one piece or in blocks, finished or stopped."""

    metrics: Metrics  # all but the scores, the verdict and the total time
    sh_degree: int
    last_point: Measurement
    earlier_seconds: float  # that the run had taken before this command
    score: Callable[[Sequence[View]], Scores]
    unaligned: Sequence[View]  # the test views before their cameras were aligned to the splats
    judge: Callable[[], Verdict | None]


def conclude(
    run: RunContext, outcome: Outcome, saver: Saver, curves: Curves, superseded: Path | None
) -> Metrics:
    """`superseded` is the splat file of an earlier stop."""
    metrics, last_point, place = outcome.metrics.copy(), outcome.last_point, run.folder
    step, is_stopped = metrics["steps"], metrics["stopped"]
    if run.test_views:
        run.observer.status(f"Scoring {len(run.test_views)} test photos")
    if scores := scored(run, outcome.score):
        metrics |= cast("Metrics", asdict(scores))
        last_point = replace(last_point, psnr=scores.psnr, ssim=scores.ssim)
    if any(view.refined for view in run.test_views):
        with run.by_product("the scores"):
            if plain := on_readable(outcome.score, outcome.unaligned):
                metrics["psnr_unaligned"] = plain.psnr
    if changes := changes_of([*run.views, *run.test_views], run.capture):
        metrics["refined_cameras"] = changes
    curves.add(last_point)
    if tested := [point for point in curves.points if point.psnr is not None]:
        metrics["tests"] = {str(point.step): {"psnr": point.psnr, "ssim": point.ssim} for point in tested}

    def save_timed_metrics() -> None:
        metrics["total_seconds"] = outcome.earlier_seconds + time.perf_counter() - run.started
        save_metrics(place, metrics)

    def save_the_rest() -> None:
        home, views = place if is_stopped else run.output, [*run.test_views, *run.views]
        save_reference_files(place, home, run.capture, views, run.record.settings, outcome.sh_degree)
        save_timed_metrics()

    (place / STEREO).unlink(missing_ok=True)
    saver.insist(save_the_rest)
    with run.by_product(CHARTS):
        curves.save()
    if saver.step or superseded or place != run.output or (place / BLOCK_PLAN).exists():
        make_durable(model_path(place, step))
    if superseded:
        _remove_superseded(run, superseded, step, is_stopped=is_stopped)
    if not is_stopped:
        for name in (CHECKPOINT, BLOCK_PLAN, PHOTOS):
            (place / name).unlink(missing_ok=True)
        with run.by_product("the verdict"):
            if verdict := outcome.judge():
                metrics["verdict"] = verdict
                save_timed_metrics()
    return metrics


def described(run: RunContext, device: Device) -> Metrics:
    """Returns the metrics that do not depend on how the training went."""
    settings = run.record.settings
    camera = fitted_camera(run.views[0], settings.photo_width)
    return {
        "device": device.name,
        "device_reason": device.reason,
        "width": camera.width,
        "height": camera.height,
        "near": run.capture.near,
        "origin": run.capture.origin.tolist(),
        "background": settings.background,
        "held_out": settings.hold_out,
        "seed": settings.seed,
    }


def make_durable(file: Path) -> None:
    """Flushes a file to the disk.

    Call it before removing older work, so that a power cut cannot lose both.
    """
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
