"""Compares and tunes recipes: many trainings in one process, which prepares each capture once.

A plan is a TOML file; docs/reference/training.md has an example. Each trial adds a line to trials.jsonl.
"""

import argparse
import json
import time
import tomllib
import traceback
from bisect import bisect_left
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import ImageColor

from blender_gs.capture.capture import Capture
from blender_gs.capture.reader import read_capture
from blender_gs.core.progress import Observer
from blender_gs.raster.backends import Backend, open_backend
from blender_gs.raster.pipeline import Model
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.preparation.preparation import Preparation
from blender_gs.training.settings.box import Box
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.settings.recipe import Recipe
from blender_gs.training.settings.schedule import schedule_of

from .pack_garden import join
from .paths import PACKED, SHARED_DATA
from .trial_scores import ContactSheet, Judge
from .tuner import SETTINGS, Tuner

type Trial = dict[str, Any]

MOST_FAILURES = 4  # in a search
PREPARED_BY = ("stereo_photos", "stereo_pixels", "vignette", "exposure", "mask_meaning")


@cache
def find_capture(name: str) -> Capture:
    for folder in (PACKED / "others" / name, SHARED_DATA / "captures" / name, Path(name)):
        if folder.is_dir():
            return read_capture(folder)
    return read_capture(join(PACKED) if name == "garden" else Path(name))


def recipe_of(trial: Trial) -> Recipe:
    """With `work`, the coarse steps last as long as it takes to draw no more than that many whole photos."""
    recipe = PRESETS[trial.get("preset", "standard")].recipe
    recipe = recipe.lasting(trial["steps"]) if "steps" in trial else recipe
    recipe = replace(recipe, **{name: value for name, value in trial.items() if name in SETTINGS})
    if "work" not in trial:
        return recipe
    lengths = range(0, 4 * recipe.steps, max(1, recipe.steps // 200))
    index = bisect_left(
        lengths, True, key=lambda n: schedule_of(replace(recipe, coarse_steps=n)).work() <= trial["work"]
    )
    return replace(recipe, coarse_steps=lengths[min(index, len(lengths) - 1)])


class Laboratory:
    def __init__(self, backend: Backend, output: Path) -> None:
        self._backend, self._output, self._sheet = backend, output, ContactSheet()
        self._prepared: dict[tuple[Any, ...], Preparation] = {}
        self._judges: dict[tuple[Any, ...], Judge] = {}

    def run(self, trial: Trial) -> float | None:
        """The trial's PSNR, or None if it failed."""
        try:
            result = self._measure(trial)
        except Exception:  # noqa: BLE001  the trials after it still deserve their turn
            result = {"error": traceback.format_exc()[-1500:]}
        with (self._output / "trials.jsonl").open("a") as stream:
            stream.write(json.dumps({**result, "trial": trial}) + "\n")
        if trial["name"] != "search" or "error" in result:
            print(trial["name"], {k: round(v, 3) if isinstance(v, float) else v for k, v in result.items()})
        return result.get("psnr")

    def _measure(self, trial: Trial) -> dict[str, Any]:
        capture, width, recipe = find_capture(trial["scene"]), trial.get("width"), recipe_of(trial)
        (views, test_views), backend = capture.split(), self._backend
        red, green, blue = (level / 255 for level in ImageColor.getrgb(trial.get("background", "black")))
        result: dict[str, Any] = {}

        box = Box.from_numbers(trial["box"]) if "box" in trial else None
        depths = Path(trial["depths"]) if "depths" in trial else None
        views = views[:: trial.get("every", 1)]
        key = (trial["scene"], width, len(views), depths, str(trial.get("box")))
        key += tuple(getattr(recipe, name) for name in PREPARED_BY)
        started = self._clock()
        if key not in self._prepared:
            self._prepared[key] = Preparation(
                capture, views, recipe, backend, Observer(), width=width, box=box, depths=depths
            )
            result["prepare_s"] = self._clock() - started
        prepared = copy(self._prepared[key])  # a start uses its surfaces up
        prepared.recipe = prepared.fitted(recipe)
        trainer = Trainer(
            capture,
            recipe,
            views=views,
            device=backend,
            seed=trial.get("seed", 0),
            background=(red, green, blue) if trial.get("train_over_it") else None,
            box=box,
            prepared=prepared,
        )
        result |= {"first": trainer.splat_count, "notes": trainer.notes}
        trainer.run()
        result |= {"loop_s": trainer.loop_seconds, "total_s": self._clock() - started}

        key = (trial["scene"], width, red, green, blue)
        if key not in self._judges:
            self._judges[key] = Judge(backend, test_views, width, (red, green, blue))
        judge, state = self._judges[key], trainer.state
        model = Model(state.parameters, state.count, recipe.sh_degree, recipe.antialias)
        if trial.get("sheet"):
            self._sheet.add(trial["name"], judge.pictures(model, trainer.extent), self._output / "sheet.png")
        counts = {
            "splats": state.count,
            "splat_steps_g": trainer.splat_steps / 1e9,
            "work": schedule_of(trainer.recipe).work(),
        }
        return judge.scores(model, trainer.vignette) | counts | result | {"vignette": trainer.vignette}

    def _clock(self) -> float:
        self._backend.zeros(1).read()  # waits for the queued work
        return time.perf_counter()


def search(laboratory: Laboratory, base: Trial, stage: Trial, deadline: float) -> Trial:
    """The settings that maximise the mean PSNR over the stage's scenes."""
    tuner = Tuner(recipe_of(base), stage["strides"], stage.get("seed", 0))
    deadline = min(deadline, time.perf_counter() + stage["seconds"])
    failures = 0
    while time.perf_counter() < deadline and failures < MOST_FAILURES:
        settings = tuner.ask()
        scores = [laboratory.run(base | scene | settings | {"name": "search"}) for scene in stage["scenes"]]
        if None in scores:
            failures += 1
        else:
            tuner.tell(settings, fmean(filter(None, scores)))
    print("best", {name: float(f"{value:.4g}") for name, value in tuner.best().items()})
    return tuner.best()


def main() -> None:
    started = time.perf_counter()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="for trials.jsonl and sheet.png")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="no trial starts after this long")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    plan = tomllib.loads(options.plan.read_text(encoding="utf-8"))
    laboratory, base = Laboratory(open_backend(options.device), options.output), plan.get("base", {})
    for trial in plan["trials"]:
        if time.perf_counter() > started + options.seconds:
            break
        if "strides" in trial:  # later trials start from what it finds
            base |= search(laboratory, base, trial, started + options.seconds)
        else:
            laboratory.run(base | trial)


if __name__ == "__main__":
    main()
