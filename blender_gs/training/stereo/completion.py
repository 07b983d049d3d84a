"""Completing the depth maps with planes and the sky, and keeping what they say as guides for training."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...core.progress import Observer
from ...kernels.elements.fusion import NOTHING, UNMATCHED
from ...kernels.elements.priors import NO_PLANE, SOLID, UNSURE
from ..photos.exposure import Exposures
from ..start.sky import SKY_FROM, Dome, SkySamples
from .cells import RIM_CELLS, Cells, nearest
from .planes import PlainSurfaces, find_plain_surfaces, inverse_depths
from .sky_cells import find_backdrop, find_sky
from .surfaces import PLANE_TOLERANCE, Support, Surfaces

CLEARANCE = 0.15  # A splat that is nearer than a surface by this share of its depth is a floater.
UNKNOWN = 1e30  # as a clearance
CLOUDS_FROM = 0.15  # of the dome's radius
COLOR_BINS = 12  # along each channel
LEAST_FILLED = 0.005  # share of the cells; fewer are not worth checking all the maps again


@dataclass(frozen=True, eq=False)
class Guides:
    """Coarse depth maps that hold the splats to what stereo found. The kernel FollowGuides describes them."""

    projections: NDArray[np.float32]
    clearances: NDArray[np.float32]
    plane_numbers: NDArray[np.int32]
    planes: NDArray[np.float32]
    plane_depths: NDArray[np.float32]  # inverse, and zero in cells that have no plane
    contents: NDArray[np.int32]  # see the kernel RewardSolidity
    photos: list[int]  # that the maps belong to

    def __post_init__(self) -> None:
        """Checks the arrays, since they may come from a file and the kernel does not."""
        _, height, width = self.clearances.shape
        maps = {
            each.shape for each in (self.clearances, self.plane_numbers, self.plane_depths, self.contents)
        }
        shapes = self.projections.shape, maps, self.planes.shape[1:]
        count = len(self.photos)
        is_numbered = 0 <= self.plane_numbers.min() <= self.plane_numbers.max() < len(self.planes)
        is_numbered &= self.contents.max() < height * width
        if shapes != ((count, 3, 4), {(count, height, width)}, (4,)) or not is_numbered:
            raise ValueError("These guide maps do not fit together")


class Completed(NamedTuple):
    surfaces: Surfaces
    guides: Guides
    sky: SkySamples | None


def complete(
    surfaces: Surfaces,
    exposures: Exposures,
    dome: Dome,
    backdrop: NDArray[np.float32] | None,
    observer: Observer,
    *,
    has_sky: bool,
    has_depths: bool,
) -> Completed:
    """`dome` is where a sky would be, and `has_sky` whether there can be one. It changes the maps.

    If the user gave depth maps, those have filled the gaps already, and only a sky is looked for.
    """
    cells, up = Cells(surfaces, exposures), np.array(dome.up)
    plain, is_sky = find_plain_surfaces(cells, up), np.zeros(cells.inverse.shape, bool)
    if backdrop is not None and not has_depths:
        is_sky = find_backdrop(cells, backdrop)
    elif has_sky:
        is_sky = find_sky(cells, plain, up, CLOUDS_FROM * dome.radius)
    plain.numbers[is_sky | has_depths] = NO_PLANE
    if is_sky.any() or (plain.numbers != NO_PLANE).mean() > LEAST_FILLED:
        for number in range(len(surfaces.maps)):
            _fill(surfaces, number, plain, is_sky[number])
        surfaces = Surfaces(surfaces.backend, surfaces.maps, observer)

    is_sure = cells.support(surfaces) >= Support.SURE
    inverse = np.stack([nearest(each.matched.read(), cells.size) for each in surfaces.maps])
    slack = np.array([4 * PLANE_TOLERANCE * each.plane_spacing for each in surfaces.maps])[:, None, None]
    clearances = ndimage.maximum_filter(
        np.where(is_sure, (1 + CLEARANCE) * inverse + slack, UNKNOWN), (1, 3, 3)
    )
    lengths = np.linalg.norm(cells.rays[is_sky], axis=1)
    clearances[is_sky] = lengths / (SKY_FROM * dome.radius)
    numbers = np.where(is_sure & (cells.regions > 0), plain.numbers, np.int32(NO_PLANE))
    is_solid = is_sure | ~_has_color_of(cells, is_sky)
    contents = np.stack([_contents(*each) for each in zip(is_solid, is_sky, strict=True)])
    photos = [each.photo for each in surfaces.maps]
    depths = np.where(numbers != NO_PLANE, inverse, np.float32(0))
    guides = Guides(
        cells.projections, clearances.astype(np.float32), numbers, plain.planes, depths, contents, photos
    )
    sky = SkySamples(cells.rays[is_sky] / lengths[:, None], cells.colors[is_sky]) if is_sky.any() else None
    return Completed(surfaces, guides, sky)


def _has_color_of(cells: Cells, is_sky: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The cells of about a colour that the sky has somewhere. They may show it through a tree or an arch."""
    levels, is_sky_color = (
        (cells.shown * (COLOR_BINS - 1)).round().astype(np.uint8),
        np.zeros(3 * [COLOR_BINS], bool),
    )
    is_sky_color[*levels[is_sky].T] = True
    has_color: NDArray[np.bool_] = is_sky_color[*np.moveaxis(levels, -1, 0)]
    return has_color


def _contents(is_solid: NDArray[np.bool_], is_sky: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Says what each cell shows.

    A cell on an outline may show two things, so only those well inside count as solid or sky.
    """
    contents = np.where(ndimage.minimum_filter(is_solid, 3), np.int32(SOLID), np.int32(UNSURE))
    if (is_inside := ndimage.minimum_filter(is_sky, 3)).any():
        gaps, places = ndimage.distance_transform_edt(~is_inside, return_indices=True)
        is_near = gaps <= RIM_CELLS + 1
        contents[is_near] = np.ravel_multi_index(tuple(places[:, is_near]), is_sky.shape)
    return contents


def _fill(surfaces: Surfaces, number: int, plain: PlainSurfaces, is_sky: NDArray[np.bool_]) -> None:
    own = surfaces.maps[number]
    matched, inverse, to_world = (
        own.matched.read().copy(),
        own.inverse.read().copy(),
        own.to_world.astype("f4"),
    )
    exists, numbers = (matched > 0) | (matched == UNMATCHED), nearest(plain.numbers[number], matched.shape)
    is_open = exists & (surfaces.support[number].read() < Support.SURE)
    rows, columns = np.nonzero(is_open & (numbers != NO_PLANE))
    rays = np.stack([columns, rows, np.ones_like(rows)], axis=1, dtype=np.float32) @ to_world[:, :3].T
    found = inverse_depths(plain.planes, to_world[:, 3], rays)[np.arange(len(rays)), numbers[rows, columns]]
    rows, columns, found = rows[found > 0], columns[found > 0], found[found > 0]
    matched[rows, columns] = inverse[rows, columns] = found
    matched[exists & nearest(is_sky, matched.shape)] = NOTHING
    own.matched.write(matched)
    own.inverse.write(inverse)
