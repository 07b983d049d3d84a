"""The splats in training, on the device: their parameters, Adam's moments and the statistics for growth."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core.constants import MAX_SH_DEGREE
from ...core.errors import UserError
from ...core.splats import Splats
from ...kernels.array import Array
from ...kernels.constants import BLOCK_SPLATS, POSITION_WORD, SPLAT_WORDS, STATISTIC_WORDS
from ...kernels.elements import splat_state as kernels
from ...raster.backends import Backend
from ...raster.layout import block_count, pack, unpack
from ...raster.pipeline import Model
from ..sorting import fill, sorted_order, take, total
from ..start.sparse import logit

CELLS_PER_EXTENT = 2**12  # of the Morton curve, whose grid thus reaches 128 extents from its centre
MEDIAN_SAMPLES = 1024
MOST_BROKEN = 0.01  # If a larger share of the splats is not finite, dropping them would leave a hole.


class Diverged(UserError):
    def __init__(self) -> None:
        super().__init__("The training's values are no longer finite. Try lower rates.")


def check_blocks(blocks: NDArray[Any], count: int, words: int, dtype: type[np.generic]) -> None:
    """Checks the shape and type of blocks that may come from a file, since the kernels do not."""
    if count <= 0 or blocks.shape != (block_count(count), words, BLOCK_SPLATS) or blocks.dtype != dtype:
        raise ValueError(f"These are not the blocks of {count} splats")


@dataclass(frozen=True, eq=False)
class HostModel:
    """A `Model` in the host's memory."""

    parameters: NDArray[np.int32]
    count: int
    sh_degree: int
    antialiased: bool

    def __post_init__(self) -> None:
        check_blocks(self.parameters, self.count, SPLAT_WORDS, np.int32)
        if not 0 <= self.sh_degree <= MAX_SH_DEGREE:
            raise ValueError(f"There is no SH degree {self.sh_degree}")

    @classmethod
    def of(cls, splats: Splats) -> Self:
        return cls(pack(splats), len(splats), splats.sh_degree, splats.antialiased)

    def splats(self) -> Splats:
        return unpack(self.parameters, self.count, self.sh_degree, self.antialiased)


@dataclass(frozen=True, eq=False)
class SavedSplats:
    model: HostModel
    moments: NDArray[np.int32]
    statistics: NDArray[np.float32]

    def __post_init__(self) -> None:
        check_blocks(self.moments, self.model.count, SPLAT_WORDS, np.int32)
        check_blocks(self.statistics, self.model.count, STATISTIC_WORDS, np.float32)


class SplatState:
    """Only `model` may be used while training steps are queued."""

    def __init__(self, backend: Backend, model: HostModel) -> None:
        self.backend, self.count = backend, model.count
        self._least_degree, self._antialiased = model.sh_degree, model.antialiased
        self.parameters = backend.array(model.parameters)
        self.moments = self.new_blocks(SPLAT_WORDS, np.int32)
        self.statistics = self.new_blocks(STATISTIC_WORDS, np.float32)

    @classmethod
    def in_morton_order(cls, backend: Backend, splats: Splats, extent: float) -> Self:
        state = cls(backend, HostModel.of(splats))
        stays = backend.array(np.ones(state.count, np.float32))
        state.rearrange(stays, state.count, stays.view(np.uint32)[:0], extent)
        return state

    @classmethod
    def restored(cls, backend: Backend, saved: SavedSplats) -> Self:
        state = cls(backend, saved.model)
        state.moments.write(saved.moments)
        state.statistics.write(saved.statistics)
        return state

    def saved(self) -> SavedSplats:
        """Returns the state for a checkpoint. Its arrays are valid only until the next step."""
        return SavedSplats(self.host_model(0), self.moments.read(), self.statistics.read())

    def model(self, sh_degree: int) -> Model:
        """Returns the splats at that SH degree, or at the one that they began with if it is higher."""
        return Model(self.parameters, self.count, max(sh_degree, self._least_degree), self._antialiased)

    def host_model(self, sh_degree: int) -> HostModel:
        """As `model`, in the host's memory. Its array is valid only until the next step."""
        model = self.model(sh_degree)
        return HostModel(self.parameters.read(), model.count, model.sh_degree, model.antialiased)

    @property
    def grid(self) -> tuple[int, int]:
        """The launch grid for kernels that take the splats block by block."""
        return block_count(self.count), BLOCK_SPLATS

    def new_blocks(self, words: int, dtype: type[np.generic]) -> Array:
        return self.backend.zeros((block_count(self.count), words, BLOCK_SPLATS), dtype)

    def rearrange(self, stays: Array, kept: int, parents: Array, extent: float) -> tuple[Array, Array]:
        """Keeps the `kept` splats whose `stays` is 1, doubles `parents`, and clears the statistics.

        They end along a Morton curve, so that a camera sees or misses a block's splats together. Returns
        the `sources` and `sides` that `ResolveCopies` describes.
        """
        backend, count, slots = self.backend, self.count, self.count + len(parents)
        low, high = backend.zeros(slots, np.uint32), backend.zeros(slots, np.uint32)
        # Far outliers would make a grid over the bounding box coarse, so the median and the extent set it.
        curve = self._median_position(), CELLS_PER_EXTENT / extent
        backend.launch(kernels.MortonCodes(self.parameters, stays, low, high, *curve), count)
        backend.launch(kernels.CopyCodes(parents, low, high, count), len(parents))
        order, is_parent = sorted_order(backend, low, high), backend.zeros(count)
        fill(backend, is_parent, parents, 1)

        self.count = kept + len(parents)
        sources, sides = backend.zeros(self.count, np.uint32), backend.zeros(self.count)
        backend.launch(kernels.ResolveCopies(order, parents, is_parent, sources, sides, count), self.count)
        self.parameters = self._gathered(self.parameters, sources)
        self.moments = self._gathered(self.moments, sources)
        self.statistics = self.new_blocks(STATISTIC_WORDS, np.float32)
        return sources, sides

    def reset_opacity(self, ceiling: float) -> None:
        """Resets the opacities.

        Splats that the photos need recover from this; the others stay faint and are pruned.
        """
        self.backend.launch(kernels.CapOpacities(self.parameters, self.moments, logit(ceiling)), self.grid)

    def mend(self) -> bool:
        """Makes the few splats whose values are no longer numbers transparent. Says whether there were any.

        The rasterizer skips most such splats, so the loss need not show them. Too many raise `Diverged`.
        """
        backend, is_broken = self.backend, self.backend.zeros(self.grid)
        arrays = self.parameters, self.moments, self.statistics, is_broken
        backend.launch(kernels.FindBroken(*arrays, self.count), self.grid)
        broken = total(backend, is_broken).positives
        if broken > MOST_BROKEN * self.count:
            raise Diverged
        if broken:
            block, lane = divmod(int(is_broken.read().argmin()), BLOCK_SPLATS)
            sound = backend.array(self.parameters[block].read())
            backend.launch(kernels.ReplaceBroken(*arrays, sound, lane), self.grid)
        return broken > 0

    def _gathered(self, blocks: Array, sources: Array) -> Array:
        gathered = self.new_blocks(SPLAT_WORDS, np.int32)
        for start, run in self.backend.runs(blocks):
            length = len(run) * BLOCK_SPLATS
            self.backend.launch(
                kernels.GatherSplats(run, sources, gathered, self.count, start, length), self.grid
            )
        return gathered

    def _median_position(self) -> NDArray[np.float32]:
        samples, positions = np.arange(0, self.count, self.count // MEDIAN_SAMPLES + 1), []
        for start, run in self.backend.runs(self.parameters):
            block, lane = np.divmod(
                samples[(start <= samples) & (samples < start + len(run) * BLOCK_SPLATS)] - start,
                BLOCK_SPLATS,
            )
            places = (block * SPLAT_WORDS + POSITION_WORD + np.arange(3)[:, None]) * BLOCK_SPLATS + lane
            positions.append(take(self.backend, run, self.backend.array(places, np.uint32)).read())
        return np.asarray(np.median(np.nan_to_num(np.hstack(positions).view(np.float32)), axis=1), np.float32)
