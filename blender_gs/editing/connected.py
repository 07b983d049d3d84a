"""Connected components of splats: splats are connected if they fill touching cells of a voxel grid."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ..core.reshape import mapped_axes
from ..core.splats import Splats, sigmoid

type Indices = NDArray[np.intp]
type Floats = NDArray[np.floating]

SIDE = 2**20  # cells along each axis of a grid that stores only the used ones
NEIGHBOURS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
MOST_SAMPLES = 32  # of one splat
SOLID_COVER = 0.25  # the share of a cell's face that splats must cover for it to be solid
LEAST_COVER = 0.15  # the least that an opaque splat covers, so that a thin wire stays connected
LEAST_CELL = 0.004  # of the splats' typical distance from their middle


def components(cells: Indices, side: int) -> Indices:
    """Labels the connected components. `cells` are sorted voxel indices, (x * side + y) * side + z."""
    from scipy import sparse  # here, because it would slow the add-on's start

    pairs = []
    for step in NEIGHBOURS[14:] @ (side * side, side, 1):
        found = np.searchsorted(cells, cells + step).clip(max=len(cells) - 1)
        touches = np.flatnonzero(cells[found] == cells + step)
        pairs.append([touches, found[touches]])
    first, second = np.concatenate(pairs, axis=1)
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(len(cells), len(cells)))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1], np.intp)


def face_areas(splats: Splats) -> Floats:
    """The area that each splat covers when it is opaque and seen from its widest side."""
    with np.errstate(over="ignore"):
        return np.asarray(2 * np.pi * np.exp(splats.log_scales.sum(axis=1) - splats.log_scales.min(axis=1)))


def bodies(splats: Splats, cell: float) -> Indices:
    """Labels each splat with its connected component, or with -1 if it lies in haze that touches nothing
    solid.
    """
    if not len(splats):
        return np.empty(0, np.intp)
    scales, areas = np.exp(splats.log_scales.clip(max=40)), face_areas(splats) / cell**2
    # A large splat is stood in for by several points. A vast one is background, and would join everything.
    counts = np.maximum(areas, 3 * scales.max(axis=1) / cell).clip(1, None)
    counts = np.where(counts > 4 * MOST_SAMPLES, 1, counts.clip(max=MOST_SAMPLES)).astype(np.intp)
    owners, firsts = np.repeat(np.arange(len(splats)), counts), counts.cumsum() - counts
    points = splats.positions[owners]
    others = np.delete(np.arange(len(owners)), firsts)
    axes = mapped_axes(np.eye(3), scales[owners[others]], splats.rotations[owners[others]])
    noise = np.random.default_rng(0).uniform(-1.2, 1.2, (3, len(others))).astype(np.float32)
    points[others] += np.einsum("ijn,jn->ni", axes, noise)

    places = (points - np.median(splats.positions, axis=0)) / cell + SIDE / 2
    numbers = places.clip(1, SIDE - 2).astype(np.intp) @ (SIDE * SIDE, SIDE, 1)
    cells, homes = np.unique(numbers, return_inverse=True)
    covers = sigmoid(splats.opacity_logits) * (areas / counts).clip(LEAST_COVER, 1)
    is_solid = np.bincount(homes, covers[owners]) >= SOLID_COVER
    solid = cells[is_solid]
    labels = np.full(len(cells), -1)
    labels[is_solid] = solid_labels = components(solid, SIDE)
    # A thin cell joins a body that it touches, but does not pass the connection on.
    thin = np.flatnonzero(~is_solid)
    for step in NEIGHBOURS @ (SIDE * SIDE, SIDE, 1) if len(solid) else ():
        found = np.searchsorted(solid, cells[thin] + step).clip(max=len(solid) - 1)
        touches = solid[found] == cells[thin] + step
        labels[thin[touches]], thin = solid_labels[found[touches]], thin[~touches]
    return np.asarray(labels[homes[firsts]])


def connected(splats: Splats, seeds: NDArray[np.bool_], reach: float = 1.0) -> NDArray[np.bool_]:
    """Returns a mask of the seeds and all splats connected to them.

    A `reach` of 2 bridges gaps twice as wide.
    """
    usable = np.flatnonzero(splats.is_finite)
    grown, splats, starts = seeds.copy(), splats.take(usable), seeds[usable]
    if starts.any():
        extent = np.median(np.linalg.norm(splats.positions - np.median(splats.positions, axis=0), axis=1))
        cell = max(1.5 * np.sqrt(np.median(face_areas(splats)[starts])), LEAST_CELL * extent, 1e-20)
        labels = bodies(splats, float(reach * cell))
        grown[usable[np.isin(labels, labels[starts & (labels >= 0)])]] = True
    return grown
