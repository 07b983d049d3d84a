"""One block: an ordinary training on its own photos, amid the frozen coarse model of the rest."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import Capture, View
from ...core.pixels import to_8_bit
from ...core.progress import Device, Observer
from ...core.splats import SH_DC, Splats
from ...kernels.constants import BLOCK_SPLATS
from ...kernels.elements.seams import NarrowAtWalls
from ...raster.backends import Backend
from ...raster.layout import POSITION, block_count
from ...raster.renderer import Renderer
from ..loop.priors import Priors
from ..loop.splat_state import HostModel
from ..loop.trainer import SavedTrainer, Trainer
from ..photos.exposure import Exposures
from ..preparation.preparation import Preparation
from ..runs.checkpoint import write_value
from ..runs.recovery import Backoff
from ..runs.run_folder import PHOTOS
from ..settings.recipe import Recipe
from ..settings.schedule import FEWEST_STEREO_PHOTOS
from .block_photos import block_views, depth_folder, mask_meaning
from .coarse import read_coarse, read_shared
from .demand import Demand
from .layout import SIGMAS, read_layout
from .part import PHOTO_BYTES_PER_SPLAT, SKY, SPLATS, SUMMARY, Cost, Job, train_part
from .windows import Lookout, shown

NARROWING_INTERVAL = 20  # steps
FARTHEST = 100  # times the coarse model's radius: where the open sides of a cell are closed


class _UnseenError(Exception):
    """No photo shows enough of the block to train it, so it keeps its coarse splats."""


def train_block(job: Job, number: int, demand: Demand, observer: Observer) -> None:
    job.require_run()
    block = _Block(job, number, demand, observer)
    try:
        train_part(job, observer, block.begin, block.finish, after_step=block.narrow)
    except _UnseenError:
        block.keep_coarse()
    shutil.rmtree(depth_folder(job.folder), ignore_errors=True)


class _Block:
    def __init__(self, job: Job, number: int, demand: Demand, observer: Observer) -> None:
        self._job, self._number, self._demand, self._observer = job, number, demand, observer
        self._shared, self._layout = read_shared(job.run), read_layout(job.run)
        self._cell, self._margin = self._layout.cells[number], self._layout.margin
        shared_out = demand.splats - len(self._layout.lasting)
        self._budget = max(1, round(self._layout.shares[number] * shared_out))

    def begin(self, backend: Backend, backoff: Backoff, saved: SavedTrainer | None) -> Trainer:
        job, settings, coarse = self._job, self._job.settings, read_coarse(self._job.run)
        is_own, is_lasting = self._layout.replaced_by(self._number, coarse), self._layout.is_lasting(coarse)
        lookout = Lookout(backend, coarse, is_own, is_lasting)
        if not (views := block_views(job, self._shared, coarse, lookout, backend, self._observer)):
            raise _UnseenError
        is_shown = shown(backend, coarse, [view.camera for view in views.values()])
        capture = _own_capture(job.capture, tuple(views.values()), coarse.take(is_shown & ~is_lasting))
        middle = np.median(coarse.positions[is_own], axis=0)
        radius = max(self._shared.extent, float(np.median(np.linalg.norm(coarse.positions - middle, axis=1))))
        surroundings, dome = coarse.take(is_shown & ~is_own), self._shared.dome
        if dome:  # Its outer layer would hide holes.
            surroundings = dome.opened(surroundings)
        del lookout, coarse
        prepared = Preparation(
            capture,
            capture.views,
            backoff.applied(self._recipe(capture.views)),
            backend,
            self._observer,
            width=max(view.camera.width for view in capture.views),
            box=self._cell.widened(self._margin).box(middle, FARTHEST * radius),
            depths=depths if (depths := depth_folder(job.folder)).exists() else None,
            archive=job.folder / PHOTOS,
            calibration=saved.calibration if saved else None,
            photo_bytes=PHOTO_BYTES_PER_SPLAT * self._budget,
        )
        self._share(prepared, list(views))
        if prepared.calibration.room < self._budget:
            self._observer.note(
                "The free memory limits some blocks to fewer splats. More --blocks would fit."
            )
        trainer = Trainer(
            capture,
            device=backend,
            seed=settings.seed,
            start=None if saved else self._start(prepared),
            background=settings.color,
            observer=self._observer,
            saved=saved,
            prepared=prepared,
            surroundings=Renderer(backend).upload(surroundings) if len(surroundings) else None,
        )
        # The dome is among the surroundings, and takes nothing from the block's budget.
        guides, is_opaque = trainer.priors.guides, self._shared.is_opaque
        trainer.priors = Priors(backend, trainer.recipe, guides, dome, is_opaque=is_opaque)
        trainer.growth.budget = trainer.budget
        return trainer

    def narrow(self, trainer: Trainer) -> None:
        """Shrinks splats that reach far across a seam.

        The block beyond is trained without knowing of them.
        """
        if trainer.steps_done % NARROWING_INTERVAL == 0:
            trainer.flush()
            narrowing = NarrowAtWalls(
                trainer.state.parameters,
                trainer.backend.array(self._cell.walls(), np.float32),
                sigmas=SIGMAS,
                margin=self._margin,
                centre=self._layout.camera_centre,
                radius=self._layout.camera_radius,
                widening=self._margin / self._shared.calibration.distance,
            )
            trainer.backend.launch(narrowing, trainer.state.grid)

    def finish(self, trainer: Trainer, device: Device) -> None:
        model = replace(trainer.saved().splats.model, sh_degree=trainer.recipe.sh_degree)
        self._save(model, Cost(device, 0, trainer.splat_steps, trainer.loop_seconds))

    def keep_coarse(self) -> None:
        coarse = read_coarse(self._job.run)
        rest = coarse.take(~self._layout.is_lasting(coarse))
        self._save(HostModel.of(rest), Cost(self._shared.cost.device, 0, 0, 0.0))

    def _save(self, model: HostModel, cost: Cost) -> None:
        """Saves the splats inside the cell, and apart from them any that have become part of the sky."""
        positions = model.parameters[:, POSITION].view(np.float32).mT.reshape(-1, 3)[: model.count]
        is_kept, dome = self._cell.contains(positions), self._shared.dome
        is_sky = dome.holds(positions) if dome else np.zeros_like(is_kept)
        scene, sky = np.flatnonzero(is_kept & ~is_sky), np.flatnonzero(is_kept & is_sky)
        for name, kept in ((SPLATS, scene), (SKY, sky)):
            if len(kept):
                write_value(self._job.folder / name, _taken(model, kept))
        write_value(self._job.folder / SUMMARY, replace(cost, splats=len(scene)))

    def _recipe(self, views: Sequence[View]) -> Recipe:
        """Returns the block's recipe.

        Each photo's window gets as many steps as the photo would in an undivided training, and what the
        coarse model has measured is not measured again.
        """
        whole, share = self._demand.recipe, len(views) / self._demand.photos
        area = fmean(view.camera.width * view.camera.height for view in views) / self._demand.pixels
        return replace(
            whole.lasting(max(1, round(whole.steps * share))),
            least_budget=self._budget,
            max_splats=self._budget,
            outside_share=0.0,
            stereo_photos=min(
                whole.stereo_photos, max(FEWEST_STEREO_PHOTOS, round(whole.stereo_photos * share))
            ),
            stereo_pixels=max(1000, round(whole.stereo_pixels * area)),
            sh_rate=self._shared.sh_rate,
            sh_photos=0,
            exposure=False,
            vignette=False,
            refine_cameras=False,
            find_blur=False,
            find_transients=False,
            sky=self._shared.dome is not None,  # Stereo must know it, or would take it for a plain wall.
            mask_meaning=mask_meaning(views),
        )

    def _share(self, prepared: Preparation, numbers: list[int]) -> None:
        """Gives the block the whole scene's lengths, and the exposures that its photos still have."""
        whole = self._shared.calibration
        exposures = Exposures(np.array([whole.gains(number) for number in numbers]), rolls_off=False)
        prepared.extent = self._shared.extent
        prepared.calibration = replace(prepared.calibration, distance=whole.distance, exposures=exposures)

    def _start(self, prepared: Preparation) -> Splats:
        """Returns the block's initial splats, without a sky, since the coarse model has
        one for all blocks.
        """
        start, dome = prepared.start(np.random.default_rng(self._job.settings.seed), None)
        is_kept = self._cell.contains(start.positions, self._margin)
        if dome:
            is_kept &= ~dome.holds(start.positions)
        if not len(start := start.take(is_kept)):
            raise _UnseenError
        return start


def _taken(model: HostModel, kept: NDArray[np.intp]) -> HostModel:
    """The splats stay packed, since unpacking would take more memory than their training did."""
    block, lane = np.divmod(np.resize(kept, (block_count(len(kept)), BLOCK_SPLATS)), BLOCK_SPLATS)
    parameters = np.ascontiguousarray(model.parameters[block, :, lane].mT)
    return replace(model, parameters=parameters, count=len(kept))


def _own_capture(capture: Capture, views: tuple[View, ...], coarse: Splats) -> Capture:
    """Makes the block's capture.

    Coarse splats are added to its points, since a small window may hold too few to give stereo its depth
    range.
    """
    solid = coarse.take(coarse.opacity_logits > 0)
    points = np.vstack([capture.points, solid.positions])
    colors = np.vstack([capture.colors, to_8_bit(0.5 + SH_DC * solid.sh[:, 0])])
    return replace(capture, views=views, points=points, colors=colors)
