"""The mean of the splats over the last steps (Polyak and Juditsky 1992), which cancels each photo's pull."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ...kernels.constants import SH_REST_WORD
from ...raster.layout import block_count
from .state import State


class Average:
    """The splats must not be rearranged between its first sample and its last."""

    def __init__(self, state: State, saved: Mapping[str, Any] | None = None) -> None:
        blocks = state.parameters[: block_count(state.count)]
        halves = blocks[:, SH_REST_WORD:].view(torch.float16)
        # Each splat's first half is no number, but its last Adam step.
        self._values: list[Tensor] = [
            blocks[:, :SH_REST_WORD].view(torch.float32),
            halves[:, 0, 1::2],
            halves[:, 1:],
        ]
        if saved:
            self._sums, self._samples = saved["sums"], saved["samples"]
        else:
            self._sums = [torch.zeros_like(values, dtype=torch.float32) for values in self._values]
            self._samples = 0

    def saved(self) -> dict[str, Any]:
        return {"sums": self._sums, "samples": self._samples}

    def sample(self) -> None:
        self._samples += 1
        for total, values in zip(self._sums, self._values, strict=True):
            total += values

    def apply(self) -> None:
        for total, values in zip(self._sums, self._values, strict=True):
            values.copy_(total.div_(self._samples))
