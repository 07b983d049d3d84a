"""Averaging the splats over the last steps (Polyak and Juditsky 1992), which cancels the noise that each
step's single photo adds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...kernels.elements.splat_state import SUM_WORDS, AddToSums, SetToMeans
from ..settings.recipe import Recipe
from .splat_state import SplatState, check_blocks


@dataclass(frozen=True, eq=False)
class SavedAverage:
    sums: NDArray[np.float32]
    samples: int
    window: tuple[int, int, int]  # see `window_of`


def window_of(recipe: Recipe) -> tuple[int, int, int]:
    """The settings that decide which steps are averaged.

    If they change, the saved sums are unusable, since splats may grow within the new window.
    """
    return recipe.steps, recipe.average_steps, recipe.grow_until


class Average:
    """A running sum of the splats' parameters.

    The splats must not be rearranged between its first sample and its last.
    """

    def __init__(self, state: SplatState, saved: SavedAverage | None = None) -> None:
        self._state, self._sums, self._samples = state, state.new_blocks(SUM_WORDS, np.float32), 0
        if saved:
            check_blocks(saved.sums, state.count, SUM_WORDS, np.float32)
            self._sums.write(saved.sums)
            self._samples = saved.samples

    def saved(self, recipe: Recipe) -> SavedAverage:
        return SavedAverage(self._sums.read(), self._samples, window_of(recipe))

    def sample(self) -> None:
        self._samples += 1
        self._state.backend.launch(AddToSums(self._state.parameters, self._sums), self._state.grid)

    def apply(self) -> None:
        means = SetToMeans(self._state.parameters, self._sums, self._samples)
        self._state.backend.launch(means, self._state.grid)
