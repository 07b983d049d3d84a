"""The training loop. Between flushes it only queues work, so that a GPU never waits for Python."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..capture.capture import Capture, View
from ..core.errors import Stopped, UserError
from ..core.splats import Splats
from ..raster.backends import Backend
from ..raster.layout import POSITION, block_count, unpack
from ..raster.optimizer import Optimizer, Step
from ..raster.pipeline import BLACK, Colour, Model
from .box import Box
from .device import open_device
from .given_splats import aligned
from .loop.average import Average
from .loop.budget_growth import grow_to
from .loop.clean_up import CleanUp
from .loop.growth import grow, reset_opacity
from .loop.morton import morton_order
from .loop.photo_feed import PhotoFeed
from .loop.state import State
from .loop.step_settings import step_settings
from .preparation import Preparation
from .presets import DEFAULT_PRESET, PRESETS
from .progress import LiveSplats, Observer, Pace, Progress
from .recipe import Recipe
from .schedule import StepPlan, plan_step
from .start import backdrop

MOST_QUEUED_STEPS = 100  # an overflow of the kernels' buffers redoes all that are queued
SECONDS_BETWEEN_REPORTS = 0.25
TOTALS = ("steps_done", "splat_steps", "loop_seconds", "loss_sum")


class Trainer:
    def __init__(
        self,
        capture: Capture,
        recipe: Recipe = PRESETS[DEFAULT_PRESET].recipe,
        *,
        views: Sequence[View] | None = None,
        width: int | None = None,
        device: str | Backend = "auto",
        seed: int = 0,
        start: Splats | None = None,
        keep_edits: bool = False,
        background: Colour | None = None,
        box: Box | None = None,
        depths: Path | None = None,
        scratch: Path | None = None,
        observer: Observer | None = None,
        prepared: Preparation | None = None,
        saved: Mapping[str, Any] | None = None,
    ) -> None:
        """`views` defaults to all that have a photo; `start` and `background` to the recipe's own.

        With what `saved()` gave in a training of the same arguments, this one goes on from there.
        """
        views, observer = capture.photographed() if views is None else views, observer or Observer()
        if not views:
            raise UserError("There are no photos to train on.")
        if start is not None and not len(start):
            raise UserError("There are no splats to start from.")
        self.backend, self.notes = open_device(device)
        self.steps_done = 0
        self.splat_steps = 0  # the sum of the splat counts over all steps
        self.loop_seconds = self.loss_sum = 0.0
        self.loss: float | None = None  # the mean between the last two flushes

        place, random = self.backend.torch_device, np.random.default_rng(seed)
        order = random.permutation(len(views)).tolist()
        self._prepared = prepared = prepared or Preparation(
            *(capture, views, recipe, width, place, order, observer),
            box=box,
            depths=depths,
            scratch=scratch,
            known_vignette=None if start is None else start.vignette,
            saved=saved["prepared"] if saved else None,
        )
        if observer.should_stop():
            raise Stopped
        self.recipe = recipe = prepared.recipe
        self.extent, self.vignette, self.budget = prepared.extent, prepared.vignette, prepared.budget(recipe)
        self._origin, self._box, self._optimizer = capture.origin, box, Optimizer(self.backend)
        self._feed, self._growth_seed = (
            PhotoFeed(prepared, recipe, order, random),
            int(random.integers(2**62)),
        )
        self._background = background or (None if recipe.random_background else BLACK)
        # How `evaluate` compares these splats with photos.
        self.scoring: dict[str, Any] = {
            "width": width,
            "background": background or BLACK,
            "empty": prepared.found.meanings[:2],
        }
        size = max(max(camera.width, camera.height) for camera in prepared.photos.cameras)
        self._lens: dict[str, Any] = {"vignette": float(self.vignette), "photo_size": size}
        self._average: Average | None = None
        self._before_reset: tuple[int, Tensor, int] | None = None  # its step, blocks and splat count
        self._clean_up: CleanUp | None = None
        if saved:
            self._restore(saved, keep_edits)
        else:
            self._begin(
                self._own_start(random, background) if start is None else aligned(start, self._origin)
            )
            if keep_edits and start is not None:
                self._clean_up = CleanUp(self.backend, self.state.parameters.clone(), *self._kind(len(start)))
        self.notes += prepared.notes
        if prepared.starts_at_random():
            self.notes.append("The capture has too few sparse points, so training starts from random ones.")

    @property
    def splat_count(self) -> int:
        return self.state.count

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
        plan = plan_step(recipe, number)
        dealt = self._feed.deal(number, plan, self._background)
        if self._clean_up:
            dealt["mask"] = self._clean_up.mask(dealt)
        model = Model(state.parameters, *self._kind(state.count, plan.sh_degree))
        settings = step_settings(recipe, plan, number, self.extent)
        self._optimizer.step(Step(number, model, state.moments, state.statistics, **dealt, **settings))
        self.steps_done = number
        self.splat_steps += state.count

        if self._feed.is_due():
            self.flush()
            self._feed.settle()
        if plan.grows or plan.is_averaged or plan.resets_opacity or number % MOST_QUEUED_STEPS == 0:
            self.flush()
        if self._before_reset and number >= self._before_reset[0] + recipe.recovery_steps:
            self._before_reset = None
        if plan.resets_opacity and not self._before_reset:
            self._before_reset = number, state.host_copy(), state.count
        if plan.grows:
            self._grow(plan)
        if plan.resets_opacity:
            reset_opacity(state, recipe.reset_opacity)
        if plan.is_averaged:
            self._average = self._average or Average(state)
            self._average.sample()
            if number == recipe.steps:
                self._average.apply()
                self._average = None

    def flush(self) -> None:
        """Waits until every queued step has happened."""
        report = self._optimizer.flush()
        if report.steps:
            self.loss = report.loss
            self.loss_sum += report.loss * report.steps

    def model(self) -> Model:
        """The splats on the device, to draw before the next step."""
        self.flush()
        return Model(self.state.parameters, *self._kind(self.state.count))

    def splats(self) -> Splats:
        """The splats as they are now."""
        return self._unpacked(self.live_splats().blocks, self.state.count)

    def live_splats(self) -> LiveSplats:
        """Valid until the next step."""
        self.flush()
        blocks = self.state.parameters[: block_count(self.state.count)].numpy(force=True)
        return LiveSplats(blocks, *self._kind(self.state.count), self.steps_done, **self._lens)

    def result(self) -> tuple[int, Splats]:
        """The step and splats worth keeping: a stop just after an opacity reset goes back before it."""
        if self._before_reset is None or self.steps_done == self.recipe.steps:
            return self.steps_done, self.splats()
        step, blocks, count = self._before_reset
        return step, self._unpacked(blocks.numpy(force=True), count)

    def saved(self) -> dict[str, Any]:
        """All that the rest of the training depends on. Its tensors are valid until the next step."""
        self.flush()
        return {
            "recipe": asdict(self.recipe),
            "totals": {name: getattr(self, name) for name in TOTALS},
            "beginning": (self._first_step, self._first_count, self._least_degree, self._antialiased),
            "prepared": self._prepared.state(),
            "feed": self._feed.state(),
            "state": self.state.saved(),
            "average": self._average and self._average.saved(),
            "before_reset": self._before_reset,
            "clean_up": self._clean_up and self._clean_up.given,
        }

    def count_from(self, totals: Mapping[str, Any]) -> None:
        """Takes the schedule up where an earlier training left it. `totals` has the names of `TOTALS`."""
        vars(self).update({name: totals[name] for name in TOTALS})
        self._first_step = self.steps_done

    def _own_start(self, random: np.random.Generator, background: Colour | None) -> Splats:
        prepared = self._prepared
        start = prepared.start(self.recipe, random)
        if background or not self.recipe.splat_density:
            return start
        reach = self.extent + prepared.found.distance
        backed = backdrop.with_backdrop(start, prepared.photos, reach, self.budget)
        if backed is not start:
            self.notes.append(backdrop.NOTE)
        return backed

    def _begin(self, start: Splats) -> None:
        self._first_step, self._first_count = 0, len(start)
        self._least_degree, self._antialiased = start.sh_degree, start.antialiased
        self.state = State(start, self.backend.torch_device, self.budget)
        curve = morton_order(self.state.read(POSITION), self.extent)
        self.state.rearrange(curve, torch.ones_like(curve, dtype=torch.bool))

    def _restore(self, saved: Mapping[str, Any], keep_edits: bool) -> None:
        self.count_from(saved["totals"])
        self._first_step, self._first_count, self._least_degree, self._antialiased = saved["beginning"]
        self._feed.restore(saved["feed"])
        self.state = State(saved["state"], self.backend.torch_device, self.budget)
        self._before_reset = saved["before_reset"]
        # Under another schedule the splats may grow again, which no average survives.
        if saved["average"] and saved["recipe"] == asdict(self.recipe):
            self._average = Average(self.state, saved["average"])
        if saved["clean_up"] and keep_edits:
            self._clean_up = CleanUp(self.backend, **saved["clean_up"])

    def _grow(self, plan: StepPlan) -> None:
        recipe, box, photo_count = self.recipe, self._box, len(self._prepared.photos)
        if not recipe.splat_density:
            random = torch.Generator(self.backend.torch_device).manual_seed(
                self._growth_seed + self.steps_done
            )
            grow(self.state, recipe, self.extent, random, prune_large=plan.prunes_large, box=box)
            return
        target = round(self._first_count + plan.grown * max(self.budget - self._first_count, 0))
        # Until every photo has had its turn, a splat may seem useless only because none has shown it.
        turnover = recipe.turnover if self.steps_done - self._first_step >= photo_count else 0
        memory = math.exp(-recipe.grow_interval / photo_count)
        grow_to(self.state, target, recipe, self.extent, memory=memory, turnover=turnover, box=box)

    def _kind(self, count: int, degree: int | None = None) -> tuple[int, int, bool]:
        """The fields of a `Model` after its blocks."""
        degree = self.recipe.sh_degree if degree is None else degree
        return count, max(degree, self._least_degree), self._antialiased

    def _unpacked(self, blocks: Any, count: int) -> Splats:
        return replace(unpack(blocks, *self._kind(count)), origin=self._origin, **self._lens)
