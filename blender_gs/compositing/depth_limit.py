"""How far splats count as being in front of the meshes, pixel by pixel."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ..film.light import Pixels

NO_DEPTH = 1e9  # Cycles and EEVEE write more than this where they hit nothing
NUDGES = 9
CORNER = 8  # pixels


def depth_limit(depth: Pixels, wanted: NDArray[np.bool_]) -> Pixels:
    """The meshes' depth in the `wanted` pixels, and zero elsewhere.

    A Depth pass is one sample a pixel, so soft and blurred edges have coverage but no depth. Those take the
    depth of the mesh next to them. Left without one, the background would count as lying in front: a halo.
    """
    limit = np.zeros_like(depth)
    rows, columns = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
    if len(rows):
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        if depth[box].min() < NO_DEPTH:
            np.copyto(limit[box], _spread(depth[box]), where=wanted[box])
    return limit


def empty_corners(depth: Pixels) -> NDArray[np.bool_]:
    """Returns a mask of the frame's corners that have no mesh near. Cycles' denoiser makes up alpha there."""
    corners = np.zeros(depth.shape, bool)
    for y, x in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        is_empty = depth[::y, ::x][: 2 * CORNER, : 2 * CORNER].min() >= NO_DEPTH
        corners[::y, ::x][:CORNER, :CORNER] = is_empty
    return corners


def nudged(limit: Pixels, index: int) -> Pixels:
    """Returns the limit shifted by up to a pixel, in a different direction for each index below NUDGES.

    With motion blur or depth of field, each pixel's depth comes from a random time and point of the lens.
    Averaging over its neighbours' depths softens the line where a mesh enters the splats, which would be
    grainy.
    """
    (height, width), (y, x) = limit.shape, divmod(4 * (index + 1) % NUDGES, 3)
    moved = np.pad(limit, 1)[y : y + height, x : x + width]
    return np.where((moved > 0) & (limit > 0), moved, limit)


def _spread(depth: Pixels) -> Pixels:
    """Fills each gap from the nearest of its eight neighbours, or else from a half-size copy."""
    height, width = depth.shape
    padded = np.pad(depth, 1, constant_values=NO_DEPTH)
    beside = reduce(np.minimum, (padded[:-2], padded[1:-1], padded[2:]))
    around = reduce(np.minimum, (beside[:, :-2], beside[:, 1:-1], beside[:, 2:]))
    if around.max() >= NO_DEPTH:
        pairs = np.minimum(padded[1:-1:2], padded[2::2])
        coarse = _spread(np.minimum(pairs[:, 1:-1:2], pairs[:, 2::2]))
        np.copyto(
            around, coarse.repeat(2, axis=1).repeat(2, axis=0)[:height, :width], where=around >= NO_DEPTH
        )
    np.copyto(around, depth, where=depth < NO_DEPTH)
    return around
