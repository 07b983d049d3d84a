"""The finished blocks as one scene, with the coarse model for the rest. It is never all in memory at once."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.camera import Camera
from ...core.constants import ARRAYS
from ...core.splats import Splats, joined
from ...formats.pieces import LazySplats
from ...kernels.constants import BLOCK_SPLATS
from ...raster.backends import Backend
from ...raster.layout import LOG_SCALE, POSITION, block_count, unpack
from ...raster.pipeline import Colour, Instance, Model
from ...raster.renderer import Renderer
from ..loop.splat_state import HostModel
from ..memory import room_for_splats
from ..runs.checkpoint import read_value
from ..start.sky import with_more_sky
from ..stereo.view_selection import to_frame
from .layout import Layout
from .part import SKY, SPLATS, SUMMARY, Cost, is_finished

SIGMAS = 3.4  # beyond which an opaque splat is fainter than the rasterizer draws
DRAWN_PER_TRAINED = 4  # how many times more splats fit in memory for drawing than for training
FRAME_MARGIN = 1.05  # for the blur that the rasterizer adds


class Assembly:
    def __init__(self, coarse: Splats, layout: Layout | None, folders: Mapping[int, Path]) -> None:
        """`folders` are the blocks' folders, by number.

        The scene takes its metadata from the coarse model.
        """
        self._coarse, self._layout = coarse, layout
        self.vignette, self.sh_degree = coarse.vignette, coarse.sh_degree
        self._finished = [(number, folder) for number, folder in folders.items() if is_finished(folder)]
        self.costs = [read_value(folder / SUMMARY, Cost) for _, folder in self._finished]
        is_left = np.ones(len(coarse), bool)
        if layout:
            for number, _ in self._finished:
                is_left &= ~layout.cells[number].contains(coarse.positions)
            is_left |= layout.is_lasting(coarse)
        files = [file for _, folder in self._finished if (file := folder / SKY).exists()]
        skies = [read_value(file, HostModel).splats().with_sh_degree(self.sh_degree) for file in files]
        self._rest = with_more_sky(coarse.take(is_left), skies)
        # The rest comes last, since a file marks only its last splats as the sky.
        self.counts = [*(cost.splats for cost in self.costs), len(self._rest)]

    def limited(self, most: int) -> "Assembly":
        """Returns an assembly of only the last blocks, as many as have at most `most` splats together."""
        fitting = np.count_nonzero(np.cumsum(self.counts[-2::-1]) <= most)
        return Assembly(self._coarse, self._layout, dict(self._finished[len(self._finished) - fitting :]))

    def part(self, number: int) -> HostModel:
        """Returns one of the parts that `counts` lists, which must not be empty."""
        if number == len(self._finished):
            return HostModel.of(self._rest)
        return read_value(self._finished[number][1] / SPLATS, HostModel)

    def splats(self) -> LazySplats:
        starts, lock = np.cumsum([0, *self.counts]).tolist(), threading.Lock()
        part = lru_cache(maxsize=2)(self.part)  # A writer's threads ask a little ahead of each other.

        def piece(number: int, first: int, end: int) -> Splats:
            if number == len(self._finished):
                return self._rest.take(slice(first, end))
            with lock:
                model = part(number)
            skipped = first % BLOCK_SPLATS
            blocks = model.parameters[first // BLOCK_SPLATS : block_count(end)]
            return unpack(blocks, end - first + skipped, self.sh_degree).take(slice(skipped, None))

        def take(wanted: slice) -> Splats:
            spans = [
                (number, max(wanted.start, start) - start, min(wanted.stop, end) - start)
                for number, (start, end) in enumerate(pairwise(starts))
            ]
            found = joined([piece(*span) for span in spans if span[1] < span[2]])
            arrays: dict[str, Any] = {name: getattr(found, name) for name in ARRAYS}
            return replace(self._rest, sky=None if self._rest.sky is None else found.is_sky, **arrays)

        return LazySplats(starts[-1], take)


class AssemblyRenderer:
    """Draws only the blocks that a camera can see, and keeps the latest ones on the device while they fit."""

    def __init__(self, assembly: Assembly, backend: Backend) -> None:
        self._assembly, self._backend, self._renderer = assembly, backend, Renderer(backend)
        self._room = DRAWN_PER_TRAINED * room_for_splats(backend)
        self._models: dict[int, Model] = {}
        self._corners = {
            number: _corners(assembly.part(number)) for number, count in enumerate(assembly.counts) if count
        }

    def needed(self, camera: Camera) -> list[int]:
        """Lists the parts that the camera may see.

        Sorting cameras by this list keeps parts from being read repeatedly.
        """
        projection = to_frame(camera).T
        return [number for number, corners in self._corners.items() if _may_show(corners @ projection)]

    def render(self, camera: Camera, background: Colour) -> NDArray[np.float32]:
        needed, counts = self.needed(camera), self._assembly.counts
        for number in [each for each in self._models if each not in needed]:
            if sum(counts[each] for each in {*self._models, *needed}) > self._room:
                del self._models[number]
        for number in needed:
            model = self._models.pop(number, None) or self._uploaded(number)
            self._models[number] = model
        return self._renderer.render(
            [Instance(self._models[number]) for number in needed], camera, background
        )

    def _uploaded(self, number: int) -> Model:
        part = self._assembly.part(number)
        return Model(self._backend.array(part.parameters), part.count, part.sh_degree, part.antialiased)


def _corners(part: HostModel) -> NDArray[np.float64]:
    """Returns the corners of a box around all that the splats draw, in homogeneous coordinates."""
    positions, log_scales = (part.parameters[:, words].view(np.float32) for words in (POSITION, LOG_SCALE))
    reach = SIGMAS * np.exp(log_scales.max(axis=1, keepdims=True))
    ends = (positions - reach).min(axis=(0, 2)), (positions + reach).max(axis=(0, 2))
    return np.array([(*corner, 1.0) for corner in product(*np.transpose(ends))])


def _may_show(corners: NDArray[np.float64]) -> bool:
    """False if all these projected corners lie beyond one and the same side of the frame."""
    limits = FRAME_MARGIN * corners[:, 2:3]
    return not ((corners[:, :2] > limits).all(axis=0) | (corners[:, :2] < -limits).all(axis=0)).any()
