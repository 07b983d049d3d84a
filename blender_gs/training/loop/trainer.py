"""The training loop. Between flushes it only queues work, so that a GPU never waits for Python."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from ...capture.capture import Capture, View
from ...core.errors import Stopped, UserError
from ...core.progress import LiveSplats, Observer, Pace, Progress
from ...core.splats import Splats
from ...raster.backends import Backend, open_backend
from ...raster.optimizer import Optimizer, Rates, Step
from ...raster.pipeline import BLACK, Colour, Model
from ..preparation.calibration import Calibration
from ..preparation.preparation import Preparation
from ..review.reviewer import Findings, Reviewer
from ..settings.box import Box
from ..settings.presets import DEFAULT_PRESET, PRESETS
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan, schedule_of
from ..start.given_splats import aligned
from ..start.sky import Dome
from ..stereo.completion import Guides
from .average import Average, SavedAverage, window_of
from .edit_masks import EditMasks
from .growth import STRATEGIES, GrowthStart
from .photo_sampler import PhotoSampler, SavedSampler, Target
from .priors import Priors
from .splat_state import Diverged, HostModel, SavedSplats, SplatState

MOST_QUEUED_STEPS = 100  # If the kernels' buffers overflow, all queued steps are run again.
MOST_QUEUED_BYTES = 2**28  # of the photos that queued steps hold on to
SECONDS_BETWEEN_REPORTS = 0.25
TYPICAL_SIZE = 0.002  # in scene extents: a splat of this size moves at the recipe's position rate


class Scoring(TypedDict):
    """The keywords with which `evaluate` compares a training's splats with photos."""

    width: int | None
    background: Colour
    empty: tuple[bool, bool]


@dataclass(frozen=True)
class Totals:
    """A run's running totals. `Trainer` has attributes of the same names."""

    steps_done: int
    splat_steps: int
    loop_seconds: float
    loss_sum: float


@dataclass(frozen=True)
class BeforeReset:
    """The splats as they were before an opacity reset, kept until they have recovered from it."""

    step: int
    model: HostModel


@dataclass(frozen=True)
class SavedTrainer:
    """All that the rest of a training depends on."""

    totals: Totals
    calibration: Calibration
    splats: SavedSplats
    growth_start: GrowthStart
    sampler: SavedSampler
    average: SavedAverage | None
    before_reset: BeforeReset | None
    edited: HostModel | None  # the given splats, whose edits are kept
    findings: Findings | None = None
    guides: Guides | None = None
    dome: Dome | None = None


class Trainer:
    def __init__(
        self,
        capture: Capture,
        recipe: Recipe = PRESETS[DEFAULT_PRESET].recipe,
        *,
        views: Sequence[View] | None = None,
        device: str | Backend = "auto",
        seed: int = 0,
        start: Splats | None = None,
        keep_edits: bool = False,
        background: Colour | None = None,
        observer: Observer | None = None,
        saved: SavedTrainer | None = None,
        surroundings: Model | None = None,
        prepared: Preparation | None = None,
        width: int | None = None,
        box: Box | None = None,
        depths: Path | None = None,
        archive: Path | None = None,
        unsure: float = 0.0,
    ) -> None:
        """`views` defaults to all that have a photo; `start` and `background` to the recipe's own.

        With what `saved()` gave in a training of the same arguments, this one goes on from there. The last
        five are for the `Preparation`, unless one is given. `surroundings` are drawn with the splats, and
        are neither trained nor part of the result.
        """
        views, observer = capture.photographed() if views is None else views, observer or Observer()
        if start is not None and not len(start):
            raise UserError("There are no splats to start from.")
        self.backend = open_backend(device) if isinstance(device, str) else device
        self.prepared = prepared = prepared or Preparation(
            capture,
            views,
            recipe,
            self.backend,
            observer,
            width=width,
            box=box,
            depths=depths,
            archive=archive,
            known_vignette=None if start is None else start.vignette,
            calibration=saved.calibration if saved else None,
            unsure=unsure,
        )
        self.recipe = recipe = prepared.recipe
        self.extent, self.vignette = prepared.extent, prepared.calibration.vignette
        self.budget, self.notes = prepared.budget(recipe), prepared.notes
        self.scoring = Scoring(
            width=prepared.width, background=background or BLACK, empty=prepared.calibration.meanings[:2]
        )
        self.steps_done = self.splat_steps = 0  # the latter sums the splat counts over all steps
        self.loop_seconds = self.loss_sum = 0.0
        self.loss: float | None = None  # the mean between the last two flushes
        self.is_consistent = True  # False after an error in the middle of a change to the splats

        random = np.random.default_rng(seed)
        self._optimizer, self._queued_bytes = Optimizer(self.backend), 0
        self._surroundings = surroundings
        self._sampler = PhotoSampler(prepared, recipe, random, observer)
        self._background = background or (None if recipe.random_background else BLACK)
        self.reviewer = Reviewer(
            prepared,
            background or BLACK,
            saved.findings if saved else None,
            has_own_start=not saved and start is None,
        )
        self._seed, self._given_background, self._observer = seed, background, observer
        growth_seed = int(random.integers(2**62))
        self._growth_start = GrowthStart(0, 0)
        self._average: Average | None = None
        self._before_reset: BeforeReset | None = None
        self.growth = STRATEGIES[recipe.growth](
            recipe, self.budget, self.extent, prepared.box, len(prepared.photos), growth_seed, observer
        )
        edited = None
        if saved:
            self._restore(saved)
            edited = saved.edited
        elif start is None:
            self._take_start(prepared, random)
        else:
            start = aligned(start, capture.origin)
            self._assume(prepared.guides, prepared.dome.fitted_to(start))
            self.take_splats(start)
            edited = HostModel.of(start) if keep_edits else None
        self._edit_masks = EditMasks(self.backend, edited) if keep_edits and edited else None

    @property
    def splat_count(self) -> int:
        return self.state.count

    def take_splats(self, splats: Splats) -> None:
        """Replaces the splats that are being trained."""
        splats = self.priors.dome.opened(splats) if self.priors.dome else splats
        self.state = SplatState.in_morton_order(self.backend, splats, self.extent)
        self._growth_start = self._growth_start._replace(splats=len(splats))
        self._average = self._before_reset = None

    def count_from(self, totals: Totals) -> None:
        """Takes the schedule up where an earlier training left it."""
        self.steps_done, self.splat_steps = totals.steps_done, totals.splat_steps
        self.loop_seconds, self.loss_sum = totals.loop_seconds, totals.loss_sum
        self._growth_start = self._growth_start._replace(step=totals.steps_done)

    def run(
        self,
        report: Callable[[Progress], None] | None = None,
        should_stop: Callable[[], bool] | None = None,
        after_step: Callable[[], None] | None = None,
    ) -> None:
        """Trains until the recipe's last step, or until asked to stop."""
        steps, next_report = self.recipe.steps, time.perf_counter()
        pace, started = Pace(self.steps_done, next_report), next_report - self.loop_seconds
        while self.steps_done < steps and not (should_stop and should_stop()):
            try:
                self.step()
            except Stopped:  # while a new start was being made, which a resumed run makes again
                break
            self.loop_seconds = time.perf_counter() - started
            if after_step:
                after_step()
            if report and (time.perf_counter() >= next_report or self.steps_done == steps):
                self.flush()
                seconds_left = pace.seconds_left(self.steps_done, steps, time.perf_counter())
                report(Progress(self.steps_done, steps, self.splat_count, self.loss, seconds_left))
                next_report = time.perf_counter() + SECONDS_BETWEEN_REPORTS
        self.flush()
        self.loop_seconds = time.perf_counter() - started

    def step(self) -> None:
        """Queues one step, and does whatever the schedule has after it."""
        if self.reviewer.findings.new_start == "due":
            self._start_anew()
        number = self.steps_done + 1
        plan = schedule_of(self.recipe).plan(number)
        target = self._sampler.next_target(plan, self._background, self.reviewer)
        if self._edit_masks:
            target = target._replace(mask=self._edit_masks.mask(target))
        target = self.priors.with_losses(target, number)
        self._optimizer.step(self._described(number, plan, target))
        self.steps_done = number
        self.splat_steps += self.state.count
        self._queued_bytes += target.nbytes

        changes_splats = plan.grows or plan.is_averaged or plan.resets_opacity or self.priors.are_due(number)
        if changes_splats or number % MOST_QUEUED_STEPS == 0 or self._queued_bytes > MOST_QUEUED_BYTES:
            self.flush()
        # Edited splats are meant to differ from the photos.
        if not self._edit_masks and self.reviewer.is_due(number):
            self.reviewer.review(self.model(), number, plan.downscale)
        self.is_consistent = False
        self._between_steps(plan)
        self.is_consistent = True

    def flush(self) -> None:
        """Waits until every queued step has happened."""
        report, self._queued_bytes = self._optimizer.flush(), 0
        if report.steps:
            if not math.isfinite(report.loss):
                raise Diverged
            self.loss = report.loss
            self.loss_sum += report.loss * report.steps

    def model(self) -> Model:
        """Returns the splats on the device. They may be drawn until the next step."""
        self.flush()
        return self.state.model(self.recipe.sh_degree)

    def refined(self, view: View) -> View:
        """Returns a training or test view with the refined camera through which the splats best match its
        photo.
        """
        return self.reviewer.refined(view, self.model())

    def splats(self) -> Splats:
        """The splats as they are now, all finite."""
        self._mend()
        return self._as_result(self.state.host_model(self.recipe.sh_degree))

    def live_splats(self) -> LiveSplats:
        """Returns the splats for a live preview. Their array is valid only until the next step."""
        self.flush()
        model, photo_size = self.state.host_model(self.recipe.sh_degree), self.prepared.calibration.photo_size
        shape = model.count, model.sh_degree, model.antialiased
        return LiveSplats(model.parameters, *shape, self.steps_done, self.vignette, photo_size)

    def result(self) -> tuple[int, Splats]:
        """Returns the step and the splats that are worth keeping.

        After a stop just after an opacity reset, those are the ones from before the reset.
        """
        if self._before_reset and self.steps_done < self.recipe.steps:
            return self._before_reset.step, self._as_result(self._before_reset.model)
        return self.steps_done, self.splats()

    def saved(self) -> SavedTrainer:
        """Returns the state for a checkpoint. Its arrays are valid only until the next step."""
        self._mend()
        return SavedTrainer(
            Totals(self.steps_done, self.splat_steps, self.loop_seconds, self.loss_sum),
            self.prepared.calibration,
            self.state.saved(),
            self._growth_start,
            self._sampler.saved(),
            self._average.saved(self.recipe) if self._average else None,
            self._before_reset,
            self._edit_masks.given if self._edit_masks else None,
            self.reviewer.findings,
            self.priors.guides,
            self.priors.dome,
        )

    def _start_anew(self) -> None:
        """Makes new first splats, by stereo with the refined cameras.

        The schedule goes on from the current step.
        """
        if prepared := self.prepared.again(list(map(self.refined, self.prepared.views)), self._observer):
            self._take_start(prepared, np.random.default_rng(self._seed))
            self._growth_start = self._growth_start._replace(step=self.steps_done)
        self.reviewer.has_started_anew()

    def _take_start(self, prepared: Preparation, random: np.random.Generator) -> None:
        first, dome = prepared.start(random, self._given_background)
        self._assume(prepared.guides, dome)
        self.take_splats(first)

    def _assume(self, guides: Guides | None, dome: Dome | None) -> None:
        is_opaque = dome is not None or self.prepared.backdrop is None
        self.priors = Priors(self.backend, self.recipe, guides, dome, is_opaque=is_opaque)
        self.growth.budget = self.budget - (dome.outer_count(self.budget) if dome else 0)

    def _restore(self, saved: SavedTrainer) -> None:
        self._assume(saved.guides, saved.dome)
        self.count_from(saved.totals)
        self._sampler.restore(saved.sampler)
        self.state = SplatState.restored(self.backend, saved.splats)
        self._growth_start, self._before_reset = saved.growth_start, saved.before_reset
        if saved.average and saved.average.window == window_of(self.recipe):
            self._average = Average(self.state, saved.average)

    def _described(self, number: int, plan: StepPlan, target: Target) -> Step:
        recipe, state, extent = self.recipe, self.state, self.extent
        rates = Rates(
            position=plan.position_rate * extent / (TYPICAL_SIZE * extent) ** recipe.size_power,
            log_scale=plan.scale_rate,
            rotation=plan.rotation_rate,
            opacity=plan.opacity_rate,
            sh_dc=plan.color_rate,
            sh_rest=plan.sh_rate,
        )
        return Step(
            number,
            state.model(plan.sh_degree),
            state.moments,
            state.statistics,
            target.camera,
            target.photo,
            rates,
            background=target.background,
            surroundings=self._surroundings,
            mask=target.mask,
            correction=target.correction,
            inverse_depth=target.inverse_depth,
            depth_weight=target.depth_weight,
            coverage_gradient=target.coverage_gradient,
            ssim_weight=recipe.ssim_weight,
            l2_weight=plan.l2_weight,
            epsilon=recipe.epsilon,
            beta1=recipe.beta1,
            beta2=recipe.beta2,
            size_power=recipe.size_power,
            detailed=self.growth.needs_detailed_statistics and number < recipe.grow_until,
        )

    def _between_steps(self, plan: StepPlan) -> None:
        recipe, state, step = self.recipe, self.state, self.steps_done
        if self._before_reset and step >= self._before_reset.step + recipe.recovery_steps:
            self._before_reset = None
        if plan.grows or plan.resets_opacity:  # growth would prune broken splats, however many they are
            self._mend()
        if plan.resets_opacity and not self._before_reset:
            model = state.host_model(recipe.sh_degree)
            self._before_reset = BeforeReset(step, replace(model, parameters=model.parameters.copy()))
        if self.priors.are_due(step):
            self.priors.apply(state, plan, step)
        if plan.grows:
            self.growth.grow(state, plan, step, self._growth_start)
        if plan.resets_opacity:
            state.reset_opacity(recipe.reset_opacity)
        if plan.is_averaged:
            self._average = self._average or Average(state)
            self._average.sample()
            if step == recipe.steps:
                self._average.apply()
                self._average = None

    def _mend(self) -> None:
        self.flush()
        if self.state.mend():
            self._average = None

    def _as_result(self, model: HostModel) -> Splats:
        origin, photo_size = self.prepared.capture.origin, self.prepared.calibration.photo_size
        splats = replace(model.splats(), origin=origin, vignette=self.vignette, photo_size=photo_size)
        return self.priors.dome.closed(splats, self.budget) if self.priors.dome else splats
