"""The training loop. Between flushes it only queues work, so that a GPU never waits for Python."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from operator import index
from typing import Any

import numpy as np

from ...capture.capture import Capture, View
from ...core.errors import UserError
from ...core.progress import LiveSplats, Observer, Pace, Progress
from ...core.splats import Splats
from ...raster.backends import Backend
from ...raster.optimizer import Optimizer, Step
from ...raster.pipeline import BLACK, Colour, Model
from ..device import open_device
from ..preparation.preparation import Preparation
from ..settings.presets import DEFAULT_PRESET, PRESETS
from ..settings.recipe import Recipe
from ..settings.schedule import schedule_of
from ..start.given_splats import aligned
from .clean_up import CleanUp
from .grower import Grower
from .health import Diverged
from .photo_feed import PhotoFeed
from .state import State
from .step_settings import step_settings
from .trainee import Trainee

MOST_QUEUED_STEPS = 100  # an overflow of the kernels' buffers redoes all that are queued
SECONDS_BETWEEN_REPORTS = 0.25
TOTALS: dict[str, Callable[[Any], float]] = {
    "steps_done": index,
    "splat_steps": index,  # the sum of the splat counts over all steps
    "loop_seconds": float,
    "loss_sum": float,
}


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
        prepared: Preparation | None = None,
        saved: Mapping[str, Any] | None = None,
        **preparing: Any,
    ) -> None:
        """`views` defaults to all that have a photo; `start` and `background` to the recipe's own.

        `preparing` are keywords of `Preparation`. With what `saved()` gave in a training of the same
        arguments, this one goes on from there.
        """
        views, observer = capture.photographed() if views is None else views, observer or Observer()
        if start is not None and not len(start):
            raise UserError("There are no splats to start from.")
        self.backend = open_device(device)[0] if isinstance(device, str) else device
        self.steps_done = self.splat_steps = 0
        self.loop_seconds = self.loss_sum = 0.0
        self.loss: float | None = None  # the mean between the last two flushes
        self.is_consistent = True  # False after an error in the middle of a change to the splats

        preparing |= {"known_vignette": None if start is None else start.vignette}
        preparing |= {"saved": saved["prepared"] if saved else None}
        place, random = self.backend.torch_device, np.random.default_rng(seed)
        self._prepared = prepared = prepared or Preparation(
            capture, views, recipe, place, observer, **preparing
        )
        self.recipe = recipe = prepared.recipe
        self.extent, self.vignette, self.budget = prepared.extent, prepared.vignette, prepared.budget(recipe)
        self.notes = prepared.notes
        self._optimizer, self._feed = Optimizer(self.backend), PhotoFeed(prepared, recipe, random, observer)
        self._grower = Grower(prepared, self.budget, int(random.integers(2**62)), observer)
        self._background = background or (None if recipe.random_background else BLACK)
        # How `evaluate` compares these splats with photos.
        self.scoring: dict[str, Any] = {
            "width": prepared.width,
            "background": background or BLACK,
            "empty": prepared.found.meanings[:2],
        }
        self._trainee = Trainee(prepared, self._grower)
        self._clean_up: CleanUp | None = None
        if saved:
            self._restore(saved, keep_edits)
            return
        self.take_splats(
            prepared.own_start(random, background) if start is None else aligned(start, capture.origin)
        )
        if keep_edits and start is not None:
            given = self._trainee.model()
            blocks = self.state.parameters.clone()
            self._clean_up = CleanUp(self.backend, blocks, given.count, given.sh_degree, given.antialiased)

    @property
    def state(self) -> State:
        return self._trainee.state

    @property
    def splat_count(self) -> int:
        return self.state.count

    def take_splats(self, splats: Splats) -> None:
        """Trains these from now on."""
        self._trainee.take(splats)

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
            self.step()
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
        recipe, state, number = self.recipe, self.state, self.steps_done + 1
        plan = schedule_of(recipe).plan(number)
        dealt = self._feed.deal(plan, self._background)
        if self._clean_up:
            dealt["mask"] = self._clean_up.mask(dealt)
        model = self._trainee.model(plan.sh_degree)
        settings = step_settings(recipe, plan, number, self.extent)
        self._optimizer.step(Step(number, model, state.moments, state.statistics, **dealt, **settings))
        self.steps_done = number
        self.splat_steps += state.count

        if self._feed.is_due():
            self.flush()
            self._feed.settle()
        if plan.grows or plan.is_averaged or plan.resets_opacity or number % MOST_QUEUED_STEPS == 0:
            self.flush()
        self.is_consistent = False
        self._trainee.follow(recipe, plan, number)
        self.is_consistent = True

    def flush(self) -> None:
        """Waits until every queued step has happened."""
        report = self._optimizer.flush()
        if report.steps:
            if not math.isfinite(report.loss):
                raise Diverged
            self.loss = report.loss
            self.loss_sum += report.loss * report.steps

    def model(self) -> Model:
        """The splats on the device, to draw before the next step."""
        self.flush()
        return self._trainee.model()

    def splats(self) -> Splats:
        """The splats as they are now, all finite."""
        self.flush()
        return self._trainee.splats()

    def live_splats(self) -> LiveSplats:
        """Valid until the next step."""
        self.flush()
        return self._trainee.live(self.steps_done)

    def result(self) -> tuple[int, Splats]:
        """The step and splats worth keeping: a stop just after an opacity reset goes back before it."""
        earlier = self._trainee.before_reset() if self.steps_done < self.recipe.steps else None
        return earlier or (self.steps_done, self.splats())

    def saved(self) -> dict[str, Any]:
        """All that the rest of the training depends on. Its tensors are valid until the next step."""
        self.flush()
        return self._trainee.saved() | {
            "recipe": asdict(self.recipe),
            "totals": {name: getattr(self, name) for name in TOTALS},
            "prepared": self._prepared.found.state(),
            "feed": self._feed.state(),
            "clean_up": self._clean_up and self._clean_up.given,
        }

    def count_from(self, totals: Mapping[str, Any]) -> None:
        """Takes the schedule up where an earlier training left it. `totals` has the names of `TOTALS`."""
        vars(self).update({name: number(totals[name]) for name, number in TOTALS.items()})
        self._grower.first_step = self.steps_done

    def _restore(self, saved: Mapping[str, Any], keep_edits: bool) -> None:
        self.count_from(saved["totals"])
        self._feed.restore(saved["feed"])
        # Under another schedule the splats may grow again, which no average survives.
        self._trainee.restore(saved, keeps_average=Recipe.from_stored(saved["recipe"]) == self.recipe)
        if saved["clean_up"] and keep_edits:
            self._clean_up = CleanUp(self.backend, **saved["clean_up"])
