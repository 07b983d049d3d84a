"""Going back to the last checkpoint after a fault, and asking for less so that it does not come again."""

import errno
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from ...core.errors import OutOfMemory, Stopped, UserError
from ...core.progress import Observer
from ..loop.splat_state import Diverged
from ..loop.trainer import Trainer
from ..settings.recipe import Recipe
from .checkpoint import Checkpoint
from .saving import Saver

MOST_TRIES = 6  # attempts from the same checkpoint
FEWER_SPLATS = 0.75
RATES = ("position_rate", "scale_rate", "rotation_rate", "opacity_rate", "color_rate", "sh_rate")


@dataclass
class Backoff:
    most_splats: int | None = None
    # A factor on the size of stereo and of the start, for faults before there are any splats.
    size: float = 1.0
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
    """Calls `attempt` again after each fault that it can recover from.

    A failed GPU raises `DeviceFailure`, since this process cannot mend that.
    """
    backoff, failures, failed_from = Backoff(), 0, 0
    while True:
        backoff.reached = 0
        try:
            if failures:
                gc.collect()  # only now has the error let go of the failed trainer
            return attempt(backoff)
        except Exception as error:
            failures, failed_from = 1 + failures * (saver.step == failed_from), saver.step
            if is_lack_of_memory(error):
                if failures == MOST_TRIES:
                    raise OutOfMemory("Out of memory. Try a smaller --width or --budget.") from error
                remedy = _ask_for_less(backoff, saver.splats, is_repeated=failures > 1)
                observer.note(f"The memory ran out. Going on from step {saver.step:,} {remedy}.")
            elif isinstance(error, Diverged) and failures < MOST_TRIES:
                # The first failure may have been the hardware's fault, and lower rates would then only do
                # harm.
                backoff.rates /= 1 if failures == 1 else 2
                remedy = f", at {backoff.rates:.0%} of the rates" if backoff.rates < 1 else ""
                observer.note(
                    f"The training's values turned to NaN. Going on from step {saver.step:,}{remedy}."
                )
            else:
                raise


@contextmanager
def guarded(
    trainer: Trainer, checkpoint: Callable[[], Checkpoint], saver: Saver, backoff: Backoff, observer: Observer
) -> Iterator[None]:
    """Wraps a try's steps. It tells `backoff` how far the splats grew, and saves the work after a bug."""
    try:
        yield
    except Exception as error:
        if _is_unexpected(error) and trainer.is_consistent and trainer.steps_done > saver.step:
            with suppress(Exception):  # The first error is the one to report.
                saver.checkpoint(checkpoint())
                observer.note(f"The run is saved at step {saver.step:,}, and can be resumed.")
        raise
    finally:
        backoff.reached = trainer.splat_count


def _is_unexpected(error: Exception) -> bool:
    """Whether this is a bug. The known faults leave values that must not replace a good checkpoint."""
    return not (isinstance(error, UserError | Stopped) or is_lack_of_memory(error))


def is_lack_of_memory(error: Exception) -> bool:
    has_no_stack = isinstance(error, RuntimeError) and "can't start new thread" in str(error)
    is_named = isinstance(error, MemoryError | OutOfMemory)
    return is_named or has_no_stack or getattr(error, "errno", None) == errno.ENOMEM


def _ask_for_less(backoff: Backoff, saved_splats: int, *, is_repeated: bool) -> str:
    if not (count := backoff.reached or backoff.most_splats or saved_splats):
        backoff.size /= 2
        return "with a smaller start"
    # At first the checkpoint's splats are spared: they did fit, and perhaps another program was to blame.
    backoff.most_splats = max(round(FEWER_SPLATS * count), 1 if is_repeated else saved_splats, 1)
    return f"with at most {backoff.most_splats:,} splats"
