"""Where a run's trainer begins: at the recipe's own start, at given splats, or where the run had come to."""

from collections.abc import Sequence
from pathlib import Path

from ...capture.capture import Capture, View
from ...capture.photos import fitted_camera
from ...core.errors import UserError
from ...core.splats import Splats
from ...editing.ranking import reduced
from ...formats.splat_files import read_splats
from ...raster.backends import Backend
from ..box import Box
from ..device import open_device
from ..given_splats import aligned
from ..progress import Observer
from ..run_folder import CHECKPOINT, metrics_beside, model_path, read_metrics
from ..run_settings import RunSettings
from ..scores import SEEN
from ..trainer import TOTALS, Trainer
from .checkpoint import read_checkpoint


def begin(
    capture: Capture,
    views: Sequence[View],
    folder: Path,
    settings: RunSettings,
    device: str,
    observer: Observer,
    *,
    has_new_start: bool,
) -> tuple[Trainer, float]:
    """The trainer, and the seconds that the run has already taken.

    With `has_new_start`, the settings' splats take the place of those that the run had come to.
    """
    backend, notes = open_device(device)
    start, saved, totals, seconds = settings.start, None, None, 0.0
    if (folder / CHECKPOINT).exists():
        observer.status("Reading the checkpoint")
        checkpoint = read_checkpoint(folder / CHECKPOINT, backend.torch_device)
        saved, seconds = checkpoint["trainer"], checkpoint["seconds"]
        if has_new_start:
            saved, totals = None, checkpoint["trainer"]["totals"]
        del checkpoint
    elif (metrics := read_metrics(folder)) and not metrics["stopped"]:
        # A finished run keeps no checkpoint, which is larger than its splats.
        totals = {name: metrics.get(name, 0) for name in TOTALS} | {"steps_done": metrics["steps"]}
        start = start if has_new_start else model_path(folder, metrics["steps"])
        seconds = metrics["total_seconds"]

    trainer = Trainer(
        capture,
        settings.recipe(len(views)),
        views=views,
        width=settings.photo_width,
        device=backend,
        seed=settings.seed,
        start=None if saved or not start else _read_start(start, capture, views, settings, backend, observer),
        keep_edits=bool(settings.start) and settings.keep_edits,
        background=settings.color,
        box=Box.from_numbers(settings.box, capture.origin) if settings.box else None,
        depths=settings.depths,
        scratch=folder,
        observer=observer,
        saved=saved,
    )
    if totals:
        trainer.count_from(totals)
    if trainer.steps_done >= trainer.recipe.steps + (not has_new_start):
        raise UserError(
            f"This run has had {trainer.steps_done:,} steps. Ask for more than that with --steps."
        )
    for note in (*notes, *trainer.notes):
        observer.note(note)
    return trainer, seconds


def _read_start(
    path: Path,
    capture: Capture,
    views: Sequence[View],
    settings: RunSettings,
    backend: Backend,
    observer: Observer,
) -> Splats:
    observer.status(f"Reading {path.name}")
    splats, changes = aligned(read_splats(path, observer.note), capture.origin), settings.changes
    if settings.hold_out and metrics_beside(path).get("held_out") is False:
        observer.note(SEEN)
    if changes.get("sh_degree", splats.sh_degree) < splats.sh_degree:
        splats = splats.with_sh_degree(changes["sh_degree"])
    limit = changes.get("max_splats", settings.budget)
    if limit and limit < len(splats):
        observer.status(f"Keeping the {limit:,} splats that matter most")
        splats = reduced(
            splats, limit, [fitted_camera(view, settings.photo_width) for view in views], backend
        )
    return splats
