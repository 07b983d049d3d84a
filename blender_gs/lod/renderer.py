"""A renderer that draws far splats merged wherever that pays."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.splats import Splats
from ..kernels.backend import Backend, Buffer, Memory
from ..kernels.constants import BLOCK_SPLATS, SPLAT_WORDS
from ..raster.layout import BLOCK_BYTES, as_rows, block_count, packed_rows
from ..raster.renderer import Instance, Model, Renderer
from .cuts import Cuts
from .tree import Tree, build_tree, cell_pixels

# A tree takes as long to build as some twenty exact frames. It pays in a scene of more splats than this,
MOST_EXACT_SPLATS = 16_000_000
# or for a model that has more instances than this, with more than so many splats in all.
MOST_EXACT_INSTANCES, MOST_EXACT_INSTANCED_SPLATS = 12, 1_000_000
FEWEST_SPLATS = 1000  # A smaller model is always drawn as it is.
# A view that needs more splats than this spares its memory by wider cells, of up to so many pixels.
# Only anti-aliased models do: the others would lose much more of their picture than of their splats.
USUAL_CUT, USUAL_CUT_PER_PIXEL, WIDEST_CELL = 8_000_000, 4, 2.5
PATIENCE = 3  # frames of a moving view. A model that changes with each of them is not worth a tree.

_builder = ThreadPoolExecutor(1, "level of detail")


class _OnlyAsTree:
    """Takes the place of the parameters of a model that is too large to lie on the device."""

    def data_ptr(self) -> int:
        raise TypeError("This model is kept as a tree, and only the renderer that made it can draw it")


@dataclass
class _Levels:
    requests: int = 0
    building: Future[Tree] | None = None
    cuts: Cuts | None = None


class LodRenderer(Renderer):
    """Draws with level of detail.

    A frame depends only on its own instances and camera, so a farm's machines agree.
    """

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self.is_exact = False  # if true, nothing is merged except within `hurried`
        self.expected_splats = 0  # of all models, if that is known before they are uploaded
        self._hurried_pixels = 0.0
        self._levels: WeakKeyDictionary[Memory, _Levels] = WeakKeyDictionary()

    def upload_from(self, take: Callable[[slice], Splats], count: int) -> Model:
        """Uploads splats.

        With over MOST_EXACT_SPLATS in the scene they become a tree, of which only the parts in view reach the
        device.
        """
        if max(count, self.expected_splats) <= MOST_EXACT_SPLATS or count < FEWEST_SPLATS:
            return super().upload_from(take, count)
        first = take(slice(0, 1))
        model = Model(_OnlyAsTree(), count, first.sh_degree, first.antialiased)
        tree = build_tree(lambda part: packed_rows(take(part)), count, model.sh_degree, model.antialiased)
        self._levels[model.parameters] = _Levels(cuts=Cuts(tree, model.antialiased, self.backend))
        return model

    @contextmanager
    def hurried(self, pixels: float) -> Iterator[None]:
        """For a moving view: cells of this many pixels are merged, once a thread has built their tree."""
        with self.backend.lock:
            self._hurried_pixels = pixels
            try:
                yield
            finally:
                self._hurried_pixels = 0.0

    def _drawn(self, instances: Sequence[Instance], camera: Camera) -> Sequence[Instance]:
        by_model: dict[Model, list[Instance]] = {}
        for each in instances:
            by_model.setdefault(each.model, []).append(each)
        in_scene = _beyond(sum(each.model.count for each in instances), MOST_EXACT_SPLATS)
        trees: dict[Model, tuple[Cuts, float]] = {}  # and the cells that a final frame merges
        for model, own in by_model.items():
            instanced = min(
                _beyond(len(own), MOST_EXACT_INSTANCES),
                _beyond(len(own) * model.count, MOST_EXACT_INSTANCED_SPLATS),
            )
            strength = 0.0 if self.is_exact else max(in_scene, instanced, model.count > MOST_EXACT_SPLATS)
            is_wanted = (strength or self._hurried_pixels) and model.count >= FEWEST_SPLATS
            if (_is_tree(model) or is_wanted) and (cuts := self._cuts(model, waits=bool(strength))):
                trees[model] = cuts, strength * cell_pixels(model.antialiased)

        demand = sum(
            cuts.demand(by_model[model][0].object_to_world, camera, pixels)
            for model, (cuts, pixels) in trees.items()
            if in_scene and not self._hurried_pixels
        )
        crowding = max(demand / max(USUAL_CUT, USUAL_CUT_PER_PIXEL * camera.width * camera.height), 1)
        drawn = [each for each in instances if each.model not in trees]
        for model, (cuts, pixels) in trees.items():
            widened = min(crowding * pixels, WIDEST_CELL) if model.antialiased else pixels
            places, has_room = (
                [each.object_to_world for each in by_model[model]],
                not (_is_tree(model) or in_scene),
            )
            drawn += cuts.instances(places, camera, max(widened, self._hurried_pixels), has_room=has_room)
        return drawn

    def _cuts(self, model: Model, *, waits: bool) -> Cuts | None:
        levels = self._levels.setdefault(model.parameters, _Levels())
        levels.requests += 1
        is_due = waits or levels.requests >= PATIENCE
        if is_due and not (levels.cuts or levels.building) and isinstance(model.parameters, Buffer):
            blocks = model.parameters.fetch(0, block_count(model.count) * BLOCK_BYTES).view(np.float32)
            source = partial(_rows_in, blocks.reshape(-1, SPLAT_WORDS, BLOCK_SPLATS))
            levels.building = _builder.submit(
                build_tree, source, model.count, model.sh_degree, model.antialiased
            )
        if levels.building and (waits or levels.building.done()):
            levels.cuts = Cuts(levels.building.result(), model.antialiased, self.backend)
            levels.building = None
        return levels.cuts


def _is_tree(model: Model) -> bool:
    return isinstance(model.parameters, _OnlyAsTree)


def _beyond(value: float, limit: float) -> float:
    """From 0 at the limit to 1 at a third more, so that a scene which grows past it does not jump."""
    return min(max(3 * (value / limit - 1), 0.0), 1.0)


def _rows_in(blocks: NDArray[np.float32], part: slice) -> NDArray[np.float32]:
    return as_rows(blocks[part.start // BLOCK_SPLATS : block_count(part.stop)], part.stop - part.start)
