"""The coarse model: the whole scene, trained briefly on small photos, and what the blocks share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import View
from ...capture.photos import fitted_camera
from ...core.camera import Camera
from ...core.progress import Device, Observer
from ...core.splats import Splats
from ...formats.pieces import gathered, with_sky_last
from ...raster.backends import Backend
from ..loop.splat_state import HostModel
from ..loop.trainer import SavedTrainer, Trainer
from ..preparation.calibration import Calibration
from ..preparation.preparation import Preparation
from ..review.reviewer import Findings
from ..runs.by_products import TEST_CAMERAS, by_product
from ..runs.checkpoint import read_checkpoint, read_value, write_value
from ..runs.recovery import Backoff
from ..runs.run_folder import CHECKPOINT, PHOTOS
from ..settings.run_settings import LEAST_WIDTH
from ..start.sky import Dome
from .demand import Demand
from .part import PHOTO_BYTES_PER_SPLAT, SPLATS, SUMMARY, Cost, Job, part_folder, train_part

COARSE = "coarse"
# These are shares of what a training in one piece would have.
WIDTH_SHARE, STEP_SHARE, SPLAT_SHARE = 1 / 2, 1 / 3, 1 / 12
LEAST_SPLATS = 20_000  # unless a block has fewer


@dataclass(frozen=True)
class Shared:
    """What must be the same in all blocks, or their seams would show."""

    photos: list[str]  # the names, in the order of the calibration's tables
    calibration: Calibration
    findings: Findings
    refined: dict[str, Camera]  # by name, of test photos too
    dome: Dome | None
    is_opaque: bool  # false if a backdrop shows between the splats
    extent: float
    sh_rate: float  # as it was fitted to the photos' overlap
    cost: Cost


@dataclass(frozen=True, eq=False)
class _Stored:
    model: HostModel
    sky: NDArray[np.int64]  # indices
    origin: NDArray[np.float64]
    vignette: float


def read_coarse(run: Path) -> Splats:
    stored = read_value(part_folder(run, COARSE) / SPLATS, _Stored)
    sky = np.isin(np.arange(stored.model.count), stored.sky) if len(stored.sky) else None
    # A file can mark only its last splats as the sky.
    splats = replace(stored.model.splats(), sky=sky, origin=stored.origin, vignette=stored.vignette)
    return gathered(with_sky_last(splats))


def read_shared(run: Path) -> Shared:
    return read_value(part_folder(run, COARSE) / SUMMARY, Shared)


def train_coarse(
    job: Job, test_views: Sequence[View], demand: Demand, blocks: int, observer: Observer
) -> None:
    job.require_run()
    settings, capture, file = job.settings, job.capture, job.folder / CHECKPOINT
    if file.exists():  # A photo may have gone since, and the checkpoint counts on its place in the order.
        by_name = {view.name: view for view in capture.views}
        absent = replace(capture.views[0], photo=None)
        views = (by_name.get(name, replace(absent, name=name)) for name in read_checkpoint(file).photos)
        capture = replace(capture, views=tuple(views))
    widest = max(fitted_camera(view, settings.photo_width).width for view in capture.views)
    budget = min(max(round(SPLAT_SHARE * demand.splats), LEAST_SPLATS), math.ceil(demand.splats / blocks))
    recipe = replace(
        demand.recipe.lasting(max(1, round(STEP_SHARE * demand.recipe.steps))),
        least_budget=budget,
        max_splats=budget,
        stereo_pixels=max(1000, round(demand.recipe.stereo_pixels * WIDTH_SHARE**2)),
    )

    def begin(backend: Backend, backoff: Backoff, saved: SavedTrainer | None) -> Trainer:
        prepared = Preparation(
            capture,
            capture.views,
            backoff.applied(recipe),
            backend,
            observer,
            width=max(LEAST_WIDTH, round(WIDTH_SHARE * widest)),
            depths=settings.depths,
            archive=job.folder / PHOTOS,
            calibration=saved.calibration if saved else None,
            photo_bytes=PHOTO_BYTES_PER_SPLAT * demand.splats // blocks,
        )
        trainer = Trainer(
            capture,
            device=backend,
            seed=settings.seed,
            background=settings.color,
            observer=observer,
            saved=saved,
            prepared=prepared,
        )
        for note in (*backend.notes, *trainer.notes):
            observer.note(note)
        return trainer

    def save_splats(trainer: Trainer) -> None:
        splats = trainer.splats()
        stored = _Stored(HostModel.of(splats), np.flatnonzero(splats.is_sky), splats.origin, splats.vignette)
        write_value(job.folder / SPLATS, stored)

    def finish(trainer: Trainer, device: Device) -> None:
        for note in trainer.reviewer.notes():
            observer.note(note)
        views = list(map(trainer.refined, capture.views))
        with by_product(TEST_CAMERAS, observer, set()):
            views += map(trainer.refined, test_views)
        shared = Shared(
            [view.name for view in capture.views],
            trainer.prepared.calibration,
            trainer.reviewer.findings,
            {view.name: view.refined for view in views if view.refined},
            trainer.priors.dome,
            trainer.priors.dome is not None or trainer.prepared.backdrop is None,
            trainer.extent,
            trainer.recipe.sh_rate,
            Cost(device, trainer.splat_count, trainer.splat_steps, trainer.loop_seconds),
        )
        save_splats(trainer)
        write_value(job.folder / SUMMARY, shared)

    train_part(job, observer, begin, finish, pause=save_splats)
