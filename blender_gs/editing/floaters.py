"""Finding splats that hang in the air, from the splats alone.

Splats fill a grid of cells. Cells that stop enough light join into bodies, and a floater is a splat that
touches no large body. Distant cells are larger, as distant splats are.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from ..core.constants import DEFAULT_FLOATER_STRENGTH
from ..core.errors import UserError
from ..core.reshape import mapped_axes
from ..core.splats import Splats, sigmoid
from .connected import components
from .viewpoints import Spread

type Indices = NDArray[np.intp]

# Each pair gives the value at strength 0 and at strength 1.
CELLS_ACROSS = (80, 256)
SOLID_COVER = (0.02, 0.3)  # the share of a cell's face that splats must cover for it to be solid
LARGE_BODY = (0.0003, 0.01)  # a body's least share of the cover of all bodies
MOST_FLOATERS = (0.05, 0.3)  # as a share of all splats
LEAST_CELLS_ACROSS = 8
SOLID_COUNT = 8  # opaque splats that cover a tenth of a cell however small they are, as along a wire
MOST_SAMPLES = 256
BORDER = 2  # empty cells, so that each used one has all its neighbours


def find_floaters(splats: Splats, strength: float = DEFAULT_FLOATER_STRENGTH) -> NDArray[np.bool_]:
    """Returns a mask of the floaters.

    A higher strength, from 0 to 1, also takes larger clumps and those nearer to a surface.
    """
    if not 0 <= strength <= 1:
        raise UserError(f"The strength is from 0 to 1, not {strength}.")
    across, solid_cover, large_body, most_floaters = (
        weak * (strong / weak) ** strength
        for weak, strong in (CELLS_ACROSS, SOLID_COVER, LARGE_BODY, MOST_FLOATERS)
    )
    # Where much seems to float, the grid is too fine for the splats, and has cut the surfaces themselves up.
    while across >= LEAST_CELLS_ACROSS:
        floats = _loose(splats, int(across), solid_cover, large_body)
        if np.count_nonzero(floats) <= most_floaters * len(splats):
            return floats
        across /= 1.4
    return np.zeros(len(splats), bool)


def _loose(splats: Splats, across: int, solid_cover: float, large_body: float) -> NDArray[np.bool_]:
    side = across + 2 * BORDER
    owners, points, covers = _samples(splats, cell=4 / across)
    x, y, z = (points + side / 2).astype(np.intp).clip(BORDER, side - BORDER - 1).T
    cells, homes = np.unique((x * side + y) * side + z, return_inverse=True)
    cover = np.bincount(homes, covers).clip(max=1)
    is_solid = cover >= solid_cover
    steps = [(x * side + y) * side + z for x, y, z in itertools.product((-1, 0, 1), repeat=3)]

    bodies = components(cells[is_solid], side)
    sizes = np.bincount(bodies, cover[is_solid])
    firm = cells[is_solid][sizes[bodies] >= min(large_body * sizes.sum(), sizes.max(initial=0))]
    is_near = np.zeros(side**3, bool)
    for step in steps:
        is_near[firm + step] = True
    floats = np.ones(len(splats), bool)
    floats[owners[is_near[cells][homes]]] = False
    return floats


def _samples(splats: Splats, cell: float) -> tuple[Indices, NDArray[np.floating], NDArray[np.floating]]:
    """Samples points from the splats.

    Returns each point's splat, its position in cells, and the share of a cell's face that it covers.
    """
    spread = Spread.of(splats.positions)
    radius = spread.distance * (2 if spread.is_place else 0.3)
    with np.errstate(all="ignore"):
        offsets = (splats.positions - spread.centre.astype(np.float32)) / np.float32(radius)
        scales = np.exp(splats.log_scales) / np.float32(radius)
        distances = np.maximum(np.linalg.norm(offsets, axis=1), 1)
        x, y, z = (scales * ((2 - 1 / distances) / distances / cell)[:, None]).T
        area = 2 * np.pi * np.maximum(np.maximum(x * y, y * z), x * z)
        length = 4 * np.maximum(np.maximum(x, y), z)
        opacities = sigmoid(splats.opacity_logits)
        is_finite = np.isfinite(distances + area + opacities + splats.rotations.sum(axis=1))
        counts = np.where(is_finite, np.maximum(area, length).clip(1, MOST_SAMPLES), 0).astype(np.intp)
    owners = np.repeat(np.arange(len(splats)), counts)
    points = offsets[owners]
    wide = np.flatnonzero(counts[owners] > 1)
    axes = mapped_axes(np.eye(3), scales[owners[wide]], splats.rotations[owners[wide]])
    noise = np.random.default_rng(0).uniform(-1.3, 1.3, (3, len(wide))).astype(np.float32)
    points[wide] += np.einsum("ijn,jn->ni", axes, noise)
    # Mip-NeRF 360's contraction (Barron et al. 2022) brings all space within a radius of 2.
    distances = np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1)
    covers = opacities[owners] * (area[owners] / counts[owners]).clip(0.1 / SOLID_COUNT, 1)
    return owners, points * ((2 - 1 / distances) / distances / cell), covers
