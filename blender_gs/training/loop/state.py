"""The splats in training: the kernels' blocks, owned by torch."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor

from ...core.constants import MAX_SH_DEGREE
from ...core.splats import Splats
from ...kernels.constants import BLOCK_SPLATS, SPLAT_WORDS, STATISTIC_WORDS
from ...raster.layout import POSITION, block_count, pack
from .morton import morton_order

HEADROOM = 1.25  # of a new allocation, so that most growths need none
ARRAYS = ("parameters", "moments", "statistics")


class State:
    """Parameters, Adam's moments and growth statistics. Each may hold more blocks than `count` needs."""

    def __init__(self, splats: Splats | Mapping[str, Any], device: str, max_splats: int) -> None:
        """From splats, or from what `saved` gave."""
        self._most_blocks = block_count(max_splats)
        if not isinstance(splats, Splats):
            self.count: int = splats["count"]
            self.parameters = checked_blocks(splats["parameters"], self.count)
            self.moments = checked_blocks(splats["moments"], self.count)
            self.statistics = checked_blocks(splats["statistics"], self.count, STATISTIC_WORDS, torch.float32)
            return
        self.count = len(splats)
        self.parameters = torch.from_numpy(pack(splats)).to(device, copy=True)  # torch aligns its own memory
        self.moments = torch.zeros_like(self.parameters)
        self.statistics = torch.zeros((len(self.parameters), STATISTIC_WORDS, BLOCK_SPLATS), device=device)

    @classmethod
    def in_order(cls, splats: Splats, device: str, max_splats: int, extent: float) -> Self:
        state = cls(splats, device, max_splats)
        curve = morton_order(state.read(POSITION), extent)
        state.rearrange(curve, torch.ones_like(curve, dtype=torch.bool))
        return state

    def saved(self) -> dict[str, Any]:
        """Its tensors are no copies."""
        return {"count": self.count} | {
            name: getattr(self, name)[: block_count(self.count)] for name in ARRAYS
        }

    def read(self, words: slice | int) -> Tensor:
        """A copy of some float parameters: (count, words), or (count,) for a single word."""
        return self._by_splat(self.parameters.view(torch.float32), words)

    def read_statistic(self, word: int) -> Tensor:
        return self._by_splat(self.statistics, word)

    def write(self, words: slice, values: Tensor) -> None:
        blocks = _in_blocks(values).transpose(1, 2)
        self.parameters.view(torch.float32)[: len(blocks), words] = blocks

    def write_statistic(self, word: int, values: Tensor) -> None:
        self.statistics[: block_count(len(values)), word] = _in_blocks(values)

    def rearrange(self, sources: Tensor, is_new: Tensor) -> None:
        """Splat i becomes a copy of splat sources[i]. New ones start Adam afresh; all statistics do."""
        self.count = len(sources)
        blocks = block_count(self.count)
        self._reserve(blocks)
        offsets = _in_blocks(sources // BLOCK_SPLATS * (SPLAT_WORDS * BLOCK_SPLATS) + sources % BLOCK_SPLATS)
        in_use = _in_blocks(torch.ones_like(is_new))
        for array, keeps in ((self.parameters, in_use), (self.moments, _in_blocks(~is_new))):
            # Word by word this works in place, where one gather would need the whole array twice.
            for word in range(SPLAT_WORDS):
                array[:blocks, word] = array.view(-1)[word * BLOCK_SPLATS :].take(offsets).mul_(keeps)
        self.statistics.zero_()

    def host_copy(self) -> Tensor:
        return self.parameters[: block_count(self.count)].to("cpu", copy=True)

    def _by_splat(self, array: Tensor, words: slice | int) -> Tensor:
        blocks = array[: block_count(self.count), words].transpose(1, -1)
        return blocks.clone(memory_format=torch.contiguous_format).flatten(0, 1)[: self.count]

    def _reserve(self, blocks: int) -> None:
        if blocks <= len(self.parameters):
            return
        blocks = max(blocks, min(int(blocks * HEADROOM), self._most_blocks))
        for name in ARRAYS:
            setattr(self, name, _padded(getattr(self, name), blocks))
            # torch would keep the old array's memory, which nothing fits again and the kernels cannot use.
            torch.cuda.empty_cache()


def checked_blocks(
    blocks: Tensor, count: int, words: int = SPLAT_WORDS, dtype: torch.dtype = torch.int32
) -> Tensor:
    """Blocks from a file, which the kernels would trust."""
    is_count = isinstance(count, int) and count > 0
    if not is_count or blocks.shape != (block_count(count), words, BLOCK_SPLATS) or blocks.dtype != dtype:
        raise ValueError(f"These are not the blocks of {count} splats")
    return blocks.contiguous()


def checked_degree(degree: int) -> int:
    """An SH degree from a file."""
    return range(MAX_SH_DEGREE + 1).index(degree)


def _padded(array: Tensor, length: int) -> Tensor:
    padded = array.new_zeros((length, *array.shape[1:]))
    padded[: len(array)] = array
    return padded


def _in_blocks(values: Tensor) -> Tensor:
    blocks = block_count(len(values))
    return _padded(values, blocks * BLOCK_SPLATS).view(blocks, BLOCK_SPLATS, *values.shape[1:])
