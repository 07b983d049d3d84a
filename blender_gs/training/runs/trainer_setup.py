"""Where a run's trainer begins: at the recipe's own start, at given splats, or where the run had come to."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from ...capture.capture import View
from ...capture.photos import fitted_camera
from ...core.errors import UserError
from ...core.progress import Device
from ...core.splats import Splats
from ...editing.ranking import reduced
from ...formats.splat_files import read_splats
from ...raster.backends import Backend, open_backend
from ..loop.trainer import SavedTrainer, Totals, Trainer
from ..scoring.wording import SEEN
from ..settings.box import Box
from ..start.given_splats import aligned
from .checkpoint import distrusted, read_checkpoint
from .context import RunContext
from .recovery import Backoff
from .refined_cameras import as_refined
from .run_folder import CHECKPOINT, PHOTOS, finished_metrics, metrics_beside, model_path, read_record, run_of
from .saving import Saver


class TrainerSetup(NamedTuple):
    trainer: Trainer
    views: Sequence[View]  # that it trains on
    device: Device
    seconds: float  # that the run has already taken
    has_new_start: bool  # the settings' splats have taken the place of those that the run had come to


def set_up_trainer(run: RunContext, saver: Saver, backoff: Backoff) -> TrainerSetup:
    settings, observer, file = run.record.settings, run.observer, run.folder / CHECKPOINT
    backend = open_backend(run.device)
    observer.device(device := Device(backend.name, backend.description, backend.reason))
    for note in backend.notes:
        observer.note(note)
    has_new_start = settings.start != read_record(run.folder).settings.start
    from_run = settings.from_run
    views, start, seconds, unsure = run.views, settings.start, 0.0, 0.0
    saved: SavedTrainer | None = None
    totals: Totals | None = None
    if file.exists():
        observer.status("Reading the checkpoint")
        checkpoint = read_checkpoint(file)
        saved, seconds = checkpoint.trainer, checkpoint.seconds
        saver.has_saved(saved.totals.steps_done, saved.splats.model.count)
        if has_new_start:  # The run's length follows `unsure`, which must outlast the user's edits.
            totals, unsure, saved = saved.totals, saved.calibration.unsure, None
        else:
            by_name = {view.name: view for view in run.capture.views}
            with distrusted(file):
                views, start = [by_name[name] for name in checkpoint.photos], None
        del checkpoint
    # A finished run keeps no checkpoint, which is larger than its splats.
    elif metrics := finished_metrics(run.folder):
        totals = Totals(
            metrics["steps"], metrics.get("splat_steps", 0), metrics.get("loop_seconds", 0.0), 0.0
        )
        if not has_new_start:
            start, from_run = model_path(run.folder, metrics["steps"]), None
        seconds, saver.step = metrics["total_seconds"], metrics["steps"]

    limit = min(filter(None, (settings.most_splats, backoff.most_splats)), default=None)
    splats = None
    if start:
        # The splats fit the cameras that their run refined. A user's edits of them lie in no run.
        views = as_refined(views, run.capture, run_of(start) or run.folder, from_run, observer)
        observer.status(f"Reading {start.name}")
        splats = aligned(read_splats(start, observer.note), run.capture.origin)
        if settings.hold_out and metrics_beside(start, from_run).get("held_out") is False:
            observer.note(SEEN)
        splats = splats.with_sh_degree(
            min(splats.sh_degree, settings.changes.get("sh_degree", splats.sh_degree))
        )
        if limit and limit < len(splats):
            splats = _reduced(splats, limit, run, backend)
        backoff.reached = len(splats)

    with distrusted(file) if saved else nullcontext():
        trainer = Trainer(
            run.capture,
            backoff.applied(settings.recipe()),
            views=views,
            device=backend,
            seed=settings.seed,
            start=splats,
            keep_edits=bool(settings.start) and settings.keep_edits,
            background=settings.color,
            observer=observer,
            saved=saved,
            width=settings.photo_width,
            box=Box.from_numbers(settings.box, run.capture.origin) if settings.box else None,
            depths=settings.depths,
            archive=run.folder / PHOTOS,
            unsure=unsure,
        )
    del saved, splats
    if totals:
        trainer.count_from(totals)
    if trainer.steps_done >= trainer.recipe.steps + (not has_new_start):
        raise UserError(
            f"This run has had {trainer.steps_done:,} steps. Ask for more than that with --steps."
        )
    if limit and limit < trainer.splat_count:
        trainer.take_splats(_reduced(trainer.splats(), limit, run, backend))
    for note in trainer.notes:
        observer.note(note)
    return TrainerSetup(trainer, views, device, seconds, has_new_start)


def _reduced(splats: Splats, limit: int, run: RunContext, backend: Backend) -> Splats:
    run.observer.status(f"Keeping the {limit:,} splats that matter most")
    cameras = [fitted_camera(view, run.record.settings.photo_width) for view in run.views]
    return reduced(splats, limit, cameras, backend)
