"""Real training: to the counts that are timed, or by the paper's whole recipe."""

import gc
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from blender_gs.capture.capture import scene_extent
from blender_gs.core.progress import SILENT
from blender_gs.raster.backends import Backend
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.loop.growth import GrowthStart, ThresholdGrowth
from blender_gs.training.loop.splat_state import HostModel, SplatState
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.settings.recipe import Recipe
from blender_gs.training.settings.schedule import schedule_of

from .bench import Bench, Row
from .models import Stored, frame_counts, is_given, label, load, model_path, save
from .speed import peak_resident_gb
from .workloads import mean_psnr


def budget_recipe(steps: int, count: int) -> Recipe:
    """The paper's recipe fitted into `steps`, growing by rank until the budget is met, not by a threshold."""
    warmup, interval = min(250, steps // 20), max(1, min(100, steps // 30))
    return Recipe(
        steps=steps,
        max_splats=count,
        sh_interval=max(1, min(1000, steps // 6)),
        warmup_steps=warmup,
        decay_steps=steps,
        grow_from=2 * warmup,
        grow_until=steps * 3 // 4,
        grow_interval=interval,
        grow_threshold=0,
    )


class GpuMemory:
    """How far the card's free memory falls during a training, by samples between its growths."""

    def __init__(self, backend: Backend) -> None:
        gc.collect()
        self._backend = backend
        self._idle = self._least = backend.free_bytes() or 0

    def sample(self) -> None:
        self._least = min(self._least, self._backend.free_bytes() or 0)

    def row(self) -> Row:
        return {"peak_gb": (self._idle - self._least) / 1e9}


def _train(bench: Bench, recipe: Recipe, recipe_at: Callable[[int], Recipe]) -> tuple[Trainer, Row]:
    capture, backend = bench.capture, bench.backend
    memory = None if backend.free_bytes() is None else GpuMemory(backend)
    started = time.perf_counter()
    trainer = Trainer(capture, recipe, views=capture.split()[0], device=backend)
    for step in range(1, recipe.steps + 1):
        if step % recipe.grow_interval == 0:
            trainer.recipe = trainer.growth.recipe = recipe_at(step)
            if memory:
                memory.sample()
            print(f"step {step}: {trainer.splat_count} splats, {time.perf_counter() - started:.1f} s")
        trainer.step()
    trainer.flush()
    row = {"steps": recipe.steps, "splats": trainer.splat_count, "seconds": time.perf_counter() - started}
    return trainer, row | (memory.row() if memory else {"peak_gb": peak_resident_gb()})


def _stored(state: SplatState) -> Stored:
    return Stored(state.parameters.read().copy(), state.count)


def _report(bench: Bench, name: str, stored: Stored, row: Row) -> None:
    model = stored.upload(bench.backend)
    bench.emit(name, **row, psnr=mean_psnr(bench.backend, model, bench.shots))
    bench.save_picture(
        f"trained_{name}", Renderer(bench.backend).render([Instance(model)], bench.shots[0][0])
    )


def _train_to(bench: Bench, count: int) -> None:
    recipe = budget_recipe(bench.options.steps, count)
    ramp = (recipe.grow_from, 0.8 * recipe.grow_until), (min(len(bench.capture.points), count), count)
    trainer, row = _train(bench, recipe, lambda step: replace(recipe, max_splats=int(np.interp(step, *ramp))))
    stored = _stored(trainer.state)
    save(bench, count, stored)
    _report(bench, label(count), stored, {"ok": stored.count == count} | row)


def _split(bench: Bench, stored: Stored) -> Stored:
    state, count = SplatState(bench.backend, HostModel.of(stored.splats())), 2 * stored.count
    recipe = Recipe(max_splats=count, grow_threshold=0, split_size=0, prune_opacity=0)
    extent = scene_extent(bench.capture.views, bench.capture.points)
    growth = ThresholdGrowth(recipe, count, extent, None, len(bench.capture.views), 0, SILENT)
    growth.grow(state, schedule_of(recipe).plan(1), 1, GrowthStart(0, state.count))
    return _stored(state)


def run(bench: Bench) -> None:
    counts = bench.options.counts
    for count in dict.fromkeys([*counts, *frame_counts(bench)]):
        if is_given(bench, count) or model_path(bench, count).exists():
            bench.emit(label(count), cached=True)
        elif count in counts:
            _train_to(bench, count)
        else:
            save(bench, count, _split(bench, load(bench, counts[-1])))


def paper(bench: Bench) -> None:
    recipe = replace(PRESETS["paper"].recipe, steps=bench.options.paper_steps)
    trainer, row = _train(bench, recipe, lambda _: recipe)
    ssim = evaluate(trainer.splats(), bench.capture.split()[1], bench.backend).ssim
    _report(bench, "paper", _stored(trainer.state), row | {"ssim": ssim})
