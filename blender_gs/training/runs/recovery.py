"""Going back to the last checkpoint after a fault, and asking for less so that it does not come again."""

import errno
import gc
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from ...core.errors import DeviceFailure, OutOfMemory, Stopped, UserError
from ...core.progress import Observer
from ..device import cause_of
from ..loop.health import Diverged
from ..settings.recipe import Recipe
from .saving import Saver

MOST_TRIES = 6  # from one checkpoint
FEWER_SPLATS = 0.75
RATES = ("position_rate", "scale_rate", "rotation_rate", "opacity_rate", "color_rate", "sh_rate")
# Only torch's own allocator on a GPU, and its checks of the CUDA runtime, have classes for these.
NO_MEMORY = re.compile(r"DefaultCPUAllocator|bad.alloc|out of memory|ALLOC_FAILED|can't start new thread")
GPU_ERROR = re.compile(r"CUDA (driver )?error|cuDNN error")


@dataclass
class Backoff:
    most_splats: int | None = None
    size: float = 1.0  # of the stereo and the start, before there are any splats to count
    rates: float = 1.0
    reached: int = 0  # splats, in the latest try

    def applied(self, recipe: Recipe) -> Recipe:
        return replace(
            recipe,
            max_splats=min(recipe.max_splats, self.most_splats or recipe.max_splats),
            splat_density=recipe.splat_density * self.size,
            ground_density=recipe.ground_density * self.size,
            least_budget=max(1, round(recipe.least_budget * self.size)),
            stereo_photos=round(recipe.stereo_photos * self.size),
            **{name: getattr(recipe, name) * self.rates for name in RATES},
        )


def recovering[Result](attempt: Callable[[Backoff], Result], saver: Saver, observer: Observer) -> Result:
    """A failed GPU raises `DeviceFailure`, since this process cannot mend that."""
    backoff, failures, failed_from = Backoff(), 0, 0
    while True:
        backoff.reached = 0
        try:
            if failures:
                gc.collect()  # only now has the error let go of the failed trainer
                torch.cuda.empty_cache()
            return attempt(backoff)
        except Exception as error:
            failures, failed_from = 1 + failures * (saver.step == failed_from), saver.step
            if is_lack_of_memory(error):
                if failures == MOST_TRIES:
                    raise OutOfMemory("Out of memory. Try a smaller --width or --budget.") from error
                remedy = _ask_for_less(backoff, saver.splats, is_repeated=failures > 1)
                observer.note(f"The memory ran out. Going on from step {saver.step:,} {remedy}.")
            elif isinstance(error, Diverged) and failures < MOST_TRIES:
                # The first may have been the hardware's, which lower rates would only add harm to.
                backoff.rates /= 1 if failures == 1 else 2
                remedy = f", at {backoff.rates:.0%} of the rates" if backoff.rates < 1 else ""
                observer.note(
                    f"The training's values turned to NaN. Going on from step {saver.step:,}{remedy}."
                )
            elif _is_gpu_error(error):
                raise DeviceFailure(f"The GPU failed with {cause_of(error)}.") from error
            else:
                raise


def is_unexpected(error: Exception) -> bool:
    """Whether this is a bug. The known faults leave values that must not replace a good checkpoint."""
    return not (isinstance(error, UserError | Stopped) or is_lack_of_memory(error) or _is_gpu_error(error))


def _is_gpu_error(error: Exception) -> bool:
    return isinstance(error, torch.AcceleratorError) or _says(error, GPU_ERROR)


def is_lack_of_memory(error: Exception) -> bool:
    is_named = isinstance(error, MemoryError | OutOfMemory | torch.OutOfMemoryError)
    return is_named or _says(error, NO_MEMORY) or getattr(error, "errno", None) == errno.ENOMEM


def _says(error: Exception, words: re.Pattern[str]) -> bool:
    return isinstance(error, RuntimeError) and bool(words.search(str(error)))


def _ask_for_less(backoff: Backoff, saved_splats: int, *, is_repeated: bool) -> str:
    if not (count := backoff.reached or backoff.most_splats or saved_splats):
        backoff.size /= 2
        return "with a smaller start"
    # At first the checkpoint's splats are spared: they did fit, and perhaps another program was to blame.
    backoff.most_splats = max(round(FEWER_SPLATS * count), 1 if is_repeated else saved_splats, 1)
    return f"with at most {backoff.most_splats:,} splats"
