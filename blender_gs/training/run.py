"""A whole training: from a capture on disk to a run folder."""

import time
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..capture.capture import Capture, View
from ..capture.photos import fitted_camera, load_layers
from ..capture.reader import read_capture
from ..core.errors import UserError
from ..core.threads import map_ahead
from . import run_folder
from .evaluation import evaluate
from .progress import Observer
from .recipe import Recipe
from .run_folder import CHECKPOINT, Record
from .run_settings import LEAST_WIDTH, RunSettings
from .runs.beginning import begin
from .runs.claim import claimed, move_up, newest_run
from .runs.curves import Curves, event_writer
from .runs.inputs import save_inputs
from .runs.milestones import Milestones
from .trainer import Trainer

type Metrics = dict[str, Any]


def train_capture(
    capture_path: Path,
    folder: Path,
    recipe: Recipe | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    observer: Observer | None = None,
    **given: Any,
) -> Metrics:
    """Returns the run's metrics, and the paths of the run and its PLY.

    `given` are fields of `RunSettings` and of `Recipe`, and `recipe` takes the place of the preset's.
    With `resume`, the run in `folder` goes on, and keeps each setting that is not given.
    """
    started, observer, folder = time.perf_counter(), observer or Observer(), Path(folder).absolute()
    if resume and overwrite:
        raise UserError("A run is either resumed or overwritten. Give one of the two.")
    earlier = run_folder.read_record(newest_run(folder)) if resume else None
    settings = (earlier.settings if earlier else RunSettings(base=recipe)).changed(given)
    if recipe not in {None, settings.base}:
        raise UserError("A resumed run keeps its recipe. Give each change to it by name.")
    if settings.refine and not settings.start:
        raise UserError("There are no splats to refine. Give them with --start.")
    if settings.tensorboard:
        event_writer()

    observer.status("Reading the capture")
    capture = read_capture(Path(capture_path), settings.images)
    views, test_views = capture.split() if settings.hold_out else (capture.photographed(), [])
    if settings.hold_out and not (views and test_views):
        raise UserError(f"{capture.path} has too few photos to both train and test. Leave out --eval.")
    for name in ("images", "depths"):  # a later resume may have another working folder
        if (place := getattr(settings, name)) and not (capture.path / place).is_dir():
            settings = settings.changed({name: place.absolute()})
    record = Record(settings, capture.model or capture.path, run_folder.fingerprint(capture))
    if earlier:
        earlier.settings.check_resumable_as(settings, given, len(views))
        if earlier.photos != record.photos:
            raise UserError(f"This run began on other photos or cameras, those of {earlier.capture}.")
    for note in capture.notes:
        observer.note(note)
    # A damaged test photo would otherwise come to light only after the last step.
    list(map_ahead(lambda view: load_layers(view, LEAST_WIDTH), test_views))

    with claimed(folder, resume=resume, overwrite=overwrite) as place:
        has_new_start = bool(earlier and settings.start != earlier.settings.start)
        has_new_depths = earlier and settings.depths and not earlier.settings.depths
        if has_new_depths and not has_new_start and (place / CHECKPOINT).exists():
            raise UserError("This run began without depth maps. Leave them out, or begin a new run.")
        metrics = run_folder.read_metrics(place)
        has_finished = metrics and not metrics["stopped"] and not (place / CHECKPOINT).exists()
        if has_finished and not has_new_start and settings.changes.get("steps", 0) <= metrics["steps"]:
            observer.note("This run has already finished. To train on, ask for more --steps.")
        else:
            if not resume:
                run_folder.save_record(place, record)
            run = _Run(capture, views, test_views, record, observer, started)
            place, metrics = run.train(place, folder, device, has_new_start=has_new_start)
    return {**metrics, "run": str(place), "ply": str(run_folder.model_path(place, metrics["steps"]))}


@dataclass(frozen=True)
class _Run:
    capture: Capture
    views: list[View]
    test_views: list[View]
    record: Record
    observer: Observer
    started: float

    def train(self, place: Path, folder: Path, device: str, *, has_new_start: bool) -> tuple[Path, Metrics]:
        """Works in `place`. Gives the folder that the run ended in, and its metrics."""
        settings, observer = self.record.settings, self.observer
        trainer, seconds = begin(
            self.capture, self.views, place, settings, device, observer, has_new_start=has_new_start
        )
        with closing(Curves(place, observer, trainer.steps_done, tensorboard=settings.tensorboard)) as curves:
            scored = self.test_views or self.views
            milestones = Milestones(trainer, place, settings, scored, curves, observer, self.started, seconds)
            if has_new_start and trainer.steps_done:  # or a kill would bring the old splats back
                milestones.save_checkpoint()
            run_folder.save_record(place, self.record)
            observer.status(f"Training on {len(self.views)} photos with {trainer.backend.description}")
            trainer.run(milestones.report, observer.should_stop, milestones.after_step)

            observer.status("Saving")
            last_point, (step, splats) = milestones.measure(), trainer.result()
            metrics = {"steps": step, "splats": len(splats), **self._metrics(trainer)}
            run_folder.save_model(place, splats, step)
            if metrics["stopped"]:
                milestones.save_checkpoint()
            backend, scoring = trainer.backend, trainer.scoring
            del trainer, milestones  # the renders below need their memory
            if self.test_views:
                observer.status(f"Scoring {len(self.test_views)} test photos")
                metrics |= asdict(evaluate(splats, self.test_views, backend, **scoring))
                last_point = replace(last_point, psnr=metrics["psnr"], ssim=metrics["ssim"])
            curves.add(last_point)
            curves.save()
        if tested := [point for point in curves.points if point.psnr is not None]:
            metrics["tests"] = {str(point.step): {"psnr": point.psnr, "ssim": point.ssim} for point in tested}

        if place != folder and metrics["stopped"]:
            observer.note(f"This training was stopped, so the run in {folder} is kept.")
        elif place != folder:
            move_up(place, folder)
            place = folder
        save_inputs(place, self.capture, [*self.test_views, *self.views], settings, splats.sh_degree)
        metrics["total_seconds"] = seconds + time.perf_counter() - self.started
        run_folder.save_metrics(place, metrics)
        if not metrics["stopped"]:
            (place / CHECKPOINT).unlink(missing_ok=True)
        return place, metrics

    def _metrics(self, trainer: Trainer) -> Metrics:
        settings = self.record.settings
        camera = fitted_camera(self.views[0], settings.photo_width)
        return {
            "splat_steps": trainer.splat_steps,
            "stopped": trainer.steps_done < trainer.recipe.steps,
            "loop_seconds": trainer.loop_seconds,
            "device": trainer.backend.name,
            "width": camera.width,
            "height": camera.height,
            "near": self.capture.near,
            "origin": self.capture.origin.tolist(),
            "vignette": trainer.vignette,
            "background": settings.background,
            "cutouts_are_empty": trainer.scoring["empty"],
            "held_out": settings.hold_out,
            "seed": settings.seed,
            "recipe": asdict(trainer.recipe),
        }
