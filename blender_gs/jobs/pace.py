"""How long a training takes on this machine: a guess at first, and then what the last one took."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..core.errors import UserError
from ..core.files import write_text
from ..core.threads import usable_cores
from ..training.runs.results import Metrics
from ..training.settings.estimate import cost
from ..training.settings.recipe import Recipe

FORMAT_VERSION = 1
STARTING_SECONDS = 10
# Seconds per unit of `estimate.cost`. A GPU is assumed to be 4 times slower than an H100 with CUDA, and 12
# times without.
CORE_SECONDS, CARD_SECONDS = 2.2e-7, {"cuda": 3e-9, "gpu": 9e-9}
SHORTEST_LESSON = 3  # seconds; a shorter training is mostly overhead, and is not remembered


def expected_seconds(folder: Path, device: str, run_cost: float) -> float:
    return STARTING_SECONDS + run_cost * _pace(folder, device)


def remember(folder: Path, metrics: Metrics) -> None:
    if metrics["stopped"] or "blocks" in metrics or metrics["loop_seconds"] < SHORTEST_LESSON:
        return
    run_cost = cost(Recipe(**metrics["recipe"]), metrics["width"] * metrics["height"], metrics["splat_steps"])
    content = {"format_version": FORMAT_VERSION, "seconds": metrics["loop_seconds"] / run_cost}
    with suppress(OSError, UserError):  # the training's result matters more
        folder.mkdir(parents=True, exist_ok=True)
        write_text(_file(folder, metrics["device"]), json.dumps(content))
    _pace.cache_clear()


@cache
def _pace(folder: Path, device: str) -> float:
    with suppress(OSError, ValueError, KeyError, TypeError):
        content = json.loads(_file(folder, device).read_bytes())
        if content["format_version"] == FORMAT_VERSION:
            return float(content["seconds"])
    return CARD_SECONDS.get(device, CORE_SECONDS / usable_cores())


def _file(folder: Path, device: str) -> Path:
    return folder / f"pace-{device}.json"
