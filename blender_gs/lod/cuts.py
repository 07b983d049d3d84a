"""Cuts of a level-of-detail tree: the chunks that a view needs, and their copies on the device.

A cut may hold more than the view needs, since the rasterizer gives every splat its own share. So the picture
does not depend on which cut is drawn, and one cut serves a camera for several frames.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..kernels.backend import Backend, Buffer
from ..kernels.constants import BLOCK_SPLATS, FADES_PER_LEVEL, SPLAT_WORDS, UNIT_LEVEL
from ..raster.layout import BLOCK_BYTES
from ..raster.renderer import Instance, Model
from .tree import CHUNK_BLOCKS, CHUNK_SPLATS, Chunks, Tree, levels_in

type Floats = NDArray[np.floating]

# A splat can be seen up to 3.3 scales from its centre, and the projection stretches one beside the frame.
REACH_SCALES, REACH_PIXELS = 4.5, 2
# How much more than the view a new cut holds: a share of the frame on each side, and of the cells' size.
SPARE_FRAME, SPARE_CELL = 0.08, 0.05
ROOMY_SPLATS = 4_000_000  # A larger cut has less to spare, because its memory matters more.
MOST_WASTE = 1.5  # A cut that holds this many times what is needed is made again.
MOST_SHARED_SPLATS = 8_000_000  # of a tree whose instances draw the same copies, whole
MOST_SHARED_LEVELS = 3  # An instance that spans more draws all of them, so that the copies stay few.
SHELL_RADII = (3, 10)  # as multiples of the radius that holds half of the chunks
LOADED_CHUNKS = 64  # at a time, which stay in the processor's cache


@dataclass
class _Cut:
    """The chunks that one instance's view needed, with some to spare."""

    is_held: NDArray[np.bool_]
    buffer: Buffer
    count: int


class _Shells(NamedTuple):
    """Balls of growing size round a model's middle. Each chunk belongs to the smallest that holds it.

    A few floaters, or a sky, reach over many levels. The rest of an instance need not be drawn at them all.
    """

    centres: Floats
    radii: Floats
    sizes: Floats
    numbers: NDArray[np.intp]  # of each chunk's shell

    @classmethod
    def of(cls, chunks: Chunks) -> Self:
        if not len(chunks.radii):
            return cls(*chunks[:3], np.empty(0, np.intp))
        centre = np.median(chunks.centres, axis=1, keepdims=True)
        reach = np.linalg.norm(chunks.centres - centre, axis=0) + chunks.radii
        _, numbers = np.unique(
            (np.median(reach) * np.array(SHELL_RADII)).searchsorted(reach), return_inverse=True
        )
        members = [numbers == each for each in range(numbers.max() + 1)]
        radii, sizes = (
            np.array([values[each].max() for each in members]) for values in (reach, chunks.sizes)
        )
        return cls(centre.repeat(len(members), axis=1), radii, sizes, numbers)


class Cuts:
    """One tree on one device."""

    def __init__(self, tree: Tree, antialiased: bool, backend: Backend) -> None:
        self._tree, self._antialiased, self._backend = tree, antialiased, backend
        self._own: dict[int, _Cut] = {}
        self._shared: dict[tuple[int, int, int], Model] = {}
        self._shells = _Shells.of(tree.chunks)

    def instances(
        self, places: Sequence[NDArray[np.float64]], camera: Camera, pixels: float, *, has_room: bool = False
    ) -> list[Instance]:
        """Returns the instances to draw for a model at these transforms, merging cells of up to `pixels`
        across.

        `has_room` spends memory on whole levels even for one instance, so that a moving view loads nothing.
        """
        to_camera, cells = _views(places, camera, pixels)
        is_seen, lowest, highest = _seen(*self._shells[:3], to_camera, camera, cells)
        size = CHUNK_SPLATS * len(self._tree.chunks.radii)
        if (len(places) > 1 or has_room) and size <= MOST_SHARED_SPLATS:
            self._own = {}
            levels = np.floor([lowest[is_seen] - 1 / FADES_PER_LEVEL, highest[is_seen]]).astype(int)
            wanted = np.vstack([*np.nonzero(is_seen), levels]).T.tolist()
            models = [(index, self._shared_cut(*key)) for index, *key in wanted]
            if sum(model.count for model in self._shared.values()) > MOST_WASTE * size:
                used = {model for _, model in models}
                self._shared = {key: model for key, model in self._shared.items() if model in used}
        else:
            seen = np.flatnonzero(is_seen.any(axis=1)).tolist()
            self._own = {index: cut for index, cut in self._own.items() if index in seen}
            models = [(index, self._own_cut(index, to_camera[index], camera, cells[index])) for index in seen]
        return [Instance(model, places[index], float(cells[index])) for index, model in models if model.count]

    def demand(self, place: NDArray[np.float64], camera: Camera, pixels: float) -> int:
        """How many splats one instance's cut must hold."""
        (to_camera,), (cell,) = _views([place], camera, pixels)
        return CHUNK_SPLATS * int(self._needed(to_camera, camera, cell).sum())

    def _own_cut(self, index: int, to_camera: Floats, camera: Camera, cell: float) -> Model:
        needed = self._needed(to_camera, camera, cell)
        cut = self._own.pop(index, None)
        if not cut or (needed > cut.is_held).any() or cut.count > MOST_WASTE * CHUNK_SPLATS * needed.sum():
            share = min(1, ROOMY_SPLATS / (CHUNK_SPLATS * needed.sum() + 1)) ** 2
            is_held = self._needed(to_camera, camera, cell, share * SPARE_FRAME, share * SPARE_CELL) | needed
            chunks = np.flatnonzero(is_held)
            nbytes = len(chunks) * CHUNK_BLOCKS * BLOCK_BYTES
            if not cut or cut.buffer.nbytes < nbytes:
                del cut  # freed first, so that the device never holds two
                cut = _Cut(is_held, self._backend.allocate(nbytes + nbytes // 8), 0)
            cut = _Cut(is_held, cut.buffer, _write(cut.buffer, self._batches(chunks)))
        self._own[index] = cut
        return Model(cut.buffer, cut.count, self._tree.sh_degree, self._antialiased)

    def _needed(
        self, to_camera: Floats, camera: Camera, cell: float, margin: float = 0, spare: float = 0
    ) -> NDArray[np.bool_]:
        chunks = self._tree.chunks
        is_seen, lowest, highest = _seen(*chunks[:3], to_camera[None], camera, np.array([cell]), margin)
        is_wanted = _overlap(chunks.first_levels, chunks.last_levels, lowest - 2 * spare, highest + 2 * spare)
        return np.asarray((is_seen & is_wanted)[0])

    def _shared_cut(self, shell: int, first: int, last: int) -> Model:
        """All of the shell's splats of these levels, whether they are in view or not."""
        # Levels below the first merge are all alike, and so are those above the last.
        finest, coarsest = self._tree.levels
        first, last = (min(max(each, finest), coarsest) for each in (first, last))
        key = (shell, first, last) if last - first < MOST_SHARED_LEVELS else (shell, finest, coarsest)
        if key not in self._shared:
            self._shared[key] = self._levels(*key)
        return self._shared[key]

    def _levels(self, shell: int, first: int, last: int) -> Model:
        def holds(appears: NDArray[np.integer], is_merged: NDArray[np.integer]) -> NDArray[np.bool_]:
            return (appears <= last) & (is_merged > first)

        chunks = np.flatnonzero(holds(*self._tree.chunks[3:]) & (self._shells.numbers == shell))
        buffer = self._backend.allocate(len(chunks) * CHUNK_BLOCKS * BLOCK_BYTES)
        # A far instance needs only a few of a chunk's blocks, and there may be thousands of instances.
        blocks = (each[holds(*levels_in(each)).any(axis=1)] for each in self._batches(chunks))
        return Model(buffer, _write(buffer, blocks), self._tree.sh_degree, self._antialiased)

    def _batches(self, chunks: NDArray[np.intp]) -> Iterator[NDArray[np.int32]]:
        return (
            self._tree.read(chunks[at : at + LOADED_CHUNKS]) for at in range(0, len(chunks), LOADED_CHUNKS)
        )


def _views(places: Sequence[Floats], camera: Camera, pixels: float) -> tuple[Floats, Floats]:
    """Each instance's matrix into the camera's space, and its `cell_by_depth`."""
    to_camera = camera.world_to_camera @ np.array(places)
    stretches = np.linalg.matrix_norm(np.nan_to_num(to_camera[:, :3, :3]), ord=2)
    return to_camera, np.clip(pixels / (max(camera.fx, camera.fy) * stretches + 1e-30), 1e-30, 1e30)


def _write(buffer: Buffer, batches: Iterable[NDArray[np.int32]]) -> int:
    """Writes blocks of splats into the buffer, and returns the number of splats."""
    whole, done = np.zeros((LOADED_CHUNKS * CHUNK_BLOCKS, SPLAT_WORDS, BLOCK_SPLATS), np.int32), 0
    for blocks in batches:
        if blocks.shape[1] < SPLAT_WORDS:
            whole[: len(blocks), : blocks.shape[1]] = blocks
            blocks = whole[: len(blocks)]
        buffer.write(blocks, done * BLOCK_BYTES)
        done += len(blocks)
    return done * BLOCK_SPLATS


def _overlap(
    first: NDArray[np.uint8], last: NDArray[np.uint8], lowest: Floats, highest: Floats
) -> NDArray[np.bool_]:
    """Whether splats that live from `first` to `last` have a share in a level from `lowest` to `highest`."""
    return (first < highest) & (last > lowest - 1 / FADES_PER_LEVEL)


def _seen(
    centres: Floats,
    radii: Floats,
    sizes: Floats,
    to_camera: Floats,
    camera: Camera,
    cells: Floats,
    margin: float = 0,
) -> tuple[NDArray[np.bool_], Floats, Floats]:
    """Whether balls of splats may reach the frame, and the lowest and highest level that is wanted in them.

    Each has the shape (instances, balls).
    """
    # The frame's edges, as planes in the camera's space whose positive side is seen.
    edges = []
    for axis, (side, focal, centre) in enumerate(
        [(camera.width, camera.fx, camera.cx), (camera.height, camera.fy, camera.cy)]
    ):
        for sign, room in ((1, centre), (-1, side - centre)):
            edges.append(plane := np.zeros(4))
            plane[axis] = sign * focal
            plane[3 if camera.orthographic else 2] = room + REACH_PIXELS + margin * side
    planes = (np.array([(0, 0, 1, 0), *edges]) @ to_camera).astype(np.float32)
    slopes = np.linalg.norm(planes[..., :3], axis=2, keepdims=True)
    with np.errstate(all="ignore"):
        heights = np.einsum("ipk,kn->ipn", planes[..., :3], centres.astype(np.float32, copy=False))
        heights += planes[..., 3:]
        nearest, farthest = heights[:, 0] - slopes[:, 0] * radii, heights[:, 0] + slopes[:, 0] * radii
        is_seen = (farthest >= 0.999 * camera.near) & (0.999 * nearest <= camera.far)
        if not camera.aperture_sigma:  # A lens's blur may reach in from anywhere.
            is_seen &= (heights[:, 1:] > -slopes[:, 1:] * (radii + REACH_SCALES * sizes)).all(axis=1)
        # A little wider, because the rasterizer rounds in its own way.
        depths = (np.ones_like(nearest),) * 2 if camera.orthographic else (nearest, farthest)
        lowest, highest = (
            np.log2(np.maximum(np.nan_to_num(each * cells[:, None].astype(np.float32)), 1e-30)) + UNIT_LEVEL
            for each in depths
        )
    return is_seen, lowest - 1e-3, highest + 1e-3
