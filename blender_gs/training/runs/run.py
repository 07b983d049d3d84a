"""A whole training: from a capture on disk to a run folder."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from ...capture.capture import Capture
from ...capture.pose_check.check import check_poses
from ...capture.reader import read_capture
from ...core.errors import Stopped, UserError
from ...core.progress import Observer
from ..blocks.training import planned_blocks, train_in_blocks, workers_at
from ..settings.recipe import Recipe
from ..settings.run_settings import RunSettings
from . import run_folder
from .attempt import attempt
from .context import RunContext
from .curves import require_tensorboard
from .recovery import recovering
from .results import Metrics, TrainResult
from .run_folder import SETTINGS, Record, newest_run
from .saving import Saver
from .scores import unreadable_photos
from .working_folder import check_and_repair, replace_old_run, working_folder


def train_capture(
    capture_path: Path,
    folder: Path,
    recipe: Recipe | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    cluster: str | None = None,
    observer: Observer | None = None,
    **given: Any,
) -> TrainResult:
    """Returns the run's metrics, and the paths of the run and its PLY.

    `given` are fields of `RunSettings` and of `Recipe`, and `recipe` takes the place of the preset's.
    With `resume`, any run in `folder` goes on, and keeps each setting that is not given. `cluster` is the
    address of a Dask scheduler. No run stores it, so that resuming a stranger's run connects to nothing.
    """
    started, observer, folder = time.perf_counter(), observer or Observer(), Path(folder).absolute()
    if resume and overwrite:
        raise UserError("A run is either resumed or overwritten. Give one of the two.")
    check_and_repair(folder)
    has_run = (newest_run(folder) / SETTINGS).exists()
    earlier = run_folder.read_record(newest_run(folder)) if resume and has_run else None
    settings = _settings(earlier, recipe, given)

    observer.status("Reading the capture")
    capture = read_capture(Path(capture_path), settings.images)
    # A run that has begun must go on with the same poses, whatever the setting now says.
    is_checked = earlier.corrects_poses if earlier else settings.check_poses
    capture, corrects_poses = _with_checked_poses(capture, observer) if is_checked else (capture, False)
    views, test_views = capture.split() if settings.hold_out else (capture.photographed(), [])
    if settings.hold_out and not (views and (test_views or earlier)):
        raise UserError(f"{capture.path} has too few photos to both train and test. Leave out --eval.")
    for name in ("images", "depths"):  # a later resume may have another working folder
        if (place := getattr(settings, name)) and not (capture.path / place).is_dir():
            settings = settings.changed({name: place.absolute()})
    record = Record(settings, capture.model or capture.path, run_folder.fingerprint(capture), corrects_poses)
    if earlier:
        earlier.settings.check_resumable_as(settings, given)
        if earlier.cameras != record.cameras:
            raise UserError(f"This run began with other cameras, those of {earlier.capture}.")
    elif damaged := unreadable_photos(test_views):  # or it would show only after the last step
        raise next(iter(damaged.values()))
    for note in capture.notes:
        observer.note(note)
    if observer.should_stop():
        raise Stopped

    with working_folder(folder, resume=bool(earlier), overwrite=overwrite) as place:
        if resume and not earlier:
            observer.note(f"{folder} holds no run to resume, so one begins.")
        if earlier:
            record = replace(record, finished_at=_finished_at(place, earlier, settings))
        run = RunContext(capture, views, test_views, record, folder, place, device, observer, started)
        if not earlier:
            run_folder.save_record(place, record)
        metrics = _left_as_it_is(run, earlier.settings) if earlier else Metrics()
        metrics = metrics or _trained(run, cluster)
        if place != folder and metrics["stopped"]:
            observer.note(f"{folder} now holds two runs: the old one, and this stopped one in {place}.")
        elif place != folder:
            replace_old_run(place, folder)
            place = folder
    ply = run_folder.model_path(place, metrics["steps"])
    return cast("TrainResult", {**metrics, "run": str(place), "ply": str(ply)})


def _trained(run: RunContext, cluster: str | None) -> Metrics:
    with workers_at(cluster, run.observer) as workers:
        if count := planned_blocks(run, workers):
            return train_in_blocks(run, count, workers)
    saver = Saver(run.folder, run.observer, run.started)
    return recovering(partial(attempt, run, saver), saver, run.observer)


def _with_checked_poses(capture: Capture, observer: Observer) -> tuple[Capture, bool]:
    """Returns the capture with its poses checked, and whether they had to be corrected."""
    found = check_poses(capture, observer)
    if found.problem:
        raise UserError(
            f"{found.problem} Solve the cameras again from the photos. To train anyway, give "
            "--no-check-poses (check_poses=False in Python), or in Blender import the capture with "
            "Check Poses turned off."
        )
    return found.applied(capture), found.correction is not None


def _finished_at(folder: Path, earlier: Record, settings: RunSettings) -> int:
    """Returns the step of an earlier result that this run only adds steps to, and so must not do worse than.

    Zero if there is none.
    """

    def goal(each: RunSettings) -> tuple[object, ...]:
        return each.start, each.most_splats, each.changes.get("sh_degree")

    if goal(settings) != goal(earlier.settings):
        return 0
    return run_folder.finished_metrics(folder).get("steps", earlier.finished_at)


def _settings(earlier: Record | None, recipe: Recipe | None, given: dict[str, Any]) -> RunSettings:
    settings = (earlier.settings if earlier else RunSettings(base=recipe)).changed(given)
    if recipe not in {None, settings.base}:
        raise UserError("A resumed run keeps its recipe. Give each change to it by name.")
    if settings.refine and not settings.start:
        raise UserError("There are no splats to refine. Give them with --start.")
    if settings.tensorboard:
        require_tensorboard()
    return settings


def _left_as_it_is(run: RunContext, before: RunSettings) -> Metrics:
    """Returns the metrics of a resumed run that has nothing more to do. They are empty if it has."""
    settings = run.record.settings
    if settings.start != before.start:
        return {}
    if settings.depths and not before.depths and run_folder.can_resume(run.folder):
        raise UserError("This run began without depth maps. Leave them out, or begin a new run.")
    metrics = run_folder.finished_metrics(run.folder)
    if not metrics or settings.changes.get("steps", 0) > metrics["steps"]:
        return {}
    run.observer.note("This run has already finished. To train on, ask for more --steps.")
    return metrics
