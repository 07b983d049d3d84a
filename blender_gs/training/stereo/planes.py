"""Planes for the plain walls, floors and table tops on which stereo finds nothing to match.

The matches on a plain region's outline lie either on its own surface or on things before it, but never
behind it. So a plane suits a region if much of the outline is on it and little is behind it. The planes are
found for all the maps together, as by Sinha et al. 2009, so a wall is one plane in every photo.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .cells import Cells

type Floats = NDArray[np.float32]

# A point is on a plane within the first share of its depth, and behind it beyond the second.
ON, BEHIND = 0.02, 0.06
BEHIND_COST = 5  # points on a plane that make up for one behind it
BOUNDING_COST = 15  # the same over all photos, for a plane that bounds the whole scene
TRIALS, SAMPLED_ANCHORS, MOST_PLANES = 1500, 5000, 24
LEAST_GAIN = 0.001  # the share of the frames that a further plane must explain
LEAST_AREA = 0.01  # and the share that it must then fill. Less is mostly shade among textured things.
LEAST_ANCHORS = 20  # of the sampled ones, on a plane
SHARED_WORTH = 0.25  # of an anchor that lies on an earlier plane too, as in a room's corner
SAME_PLANE = 0.7  # A trial is not a new plane if this share of its anchors lies on one earlier plane.
LEAST_SUPPORT = 0.15  # share of a region's outline that must lie on its planes
GRAZING = 0.35  # the least cosine that distances from a plane are scaled by
PLUMB, SLANTED_WORTH = (
    0.07,
    0.5,
)  # a plane that is this far from level and from upright, in radians, counts for less
CHECKS, CHECKED_CELLS, CHECKING_MAPS = 3, 30_000, 32
COLOR_TOLERANCE, MOST_OBJECTIONS = 0.1, 0.3


class PlainSurfaces(NamedTuple):
    planes: (
        Floats  # (count + 1, 4): a unit normal, and its product with the plane's points. The first is none
    )
    numbers: NDArray[np.int32]  # of each cell's plane
    tops: Floats  # how high the matches on each plane reach


class Anchors(NamedTuple):
    """The matches on the regions' outlines, in the order of the regions."""

    regions: NDArray[np.intp]
    eyes: Floats
    sights: Floats  # from the eye to the point

    @classmethod
    def of(cls, cells: Cells, most: int | None = None) -> "Anchors":
        chosen = np.flatnonzero((cells.inverse > 0) & (cells.with_rims > 0))
        chosen = chosen[cells.with_rims.ravel()[chosen].argsort(kind="stable")]
        chosen = chosen[:: len(chosen) // most + 1] if most else chosen
        eyes, rays = cells.sights(chosen)
        return cls(cells.with_rims.ravel()[chosen], eyes, rays / cells.inverse.ravel()[chosen, None])

    def excess(self, planes: Floats) -> Floats:
        """(anchors, planes): the share of its depth by which each anchor lies behind each plane.

        It is measured square to the plane, since stereo's depth is poor on a floor seen from low down.
        """
        along = self.sights @ planes[:, :3].T
        cosines = np.abs(along) / np.linalg.norm(self.sights, axis=1, keepdims=True)
        excess: Floats = (along / _heights(planes, self.eyes) - 1) * np.maximum(cosines, GRAZING)
        return excess

    def per_region(self, marks: NDArray[np.bool_], region_count: int) -> Floats:
        """Sums the rows of `marks`, which has one for each anchor, over each region."""
        count = len(self.regions)
        members = sparse.csr_array(
            (np.ones(count, "f4"), (self.regions, np.arange(count))), (region_count, count)
        )
        sums: Floats = members @ marks.astype(np.float32)
        return sums


def inverse_depths(planes: Floats, eyes: Floats, rays: Floats) -> Floats:
    """(rays, planes): where each ray meets each plane. It is negative if that is behind the eye."""
    inverse: Floats = rays @ planes[:, :3].T / _heights(planes, eyes)
    return inverse


def _heights(planes: Floats, eyes: Floats) -> Floats:
    heights: Floats = planes[:, 3] - eyes @ planes[:, :3].T
    heights[heights == 0] = np.inf
    return heights


def _is_plumb(planes: Floats, up: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each plane is level or upright, as most plain surfaces are."""
    rises = np.abs(planes[:, :3] @ up)
    is_plumb: NDArray[np.bool_] = (rises < PLUMB) | (rises > np.cos(PLUMB))
    return is_plumb


def find_plain_surfaces(cells: Cells, up: NDArray[np.float64]) -> PlainSurfaces:
    planes, anchors = _dominant_planes(cells, up), Anchors.of(cells)
    excess, count = anchors.excess(planes), len(cells.areas)
    on, behind = (anchors.per_region(marks, count) for marks in (np.abs(excess) < ON, excess > BEHIND))
    outline, is_plumb = np.bincount(anchors.regions, minlength=count), _is_plumb(planes, up)
    suits = (on > BEHIND_COST * behind) & (is_plumb | (on > 2 * LEAST_SUPPORT * outline[:, None]))
    is_supported = (on * suits).sum(axis=1) > LEAST_SUPPORT * outline
    # A room's walls have nothing behind them in any photo. They also bound regions that they do not touch.
    is_bounding = is_plumb & (on.sum(axis=0) > BOUNDING_COST * behind.sum(axis=0))
    suits |= is_bounding & (BEHIND_COST * behind <= outline[:, None])
    suits &= is_supported[:, None]
    suits[0] = suits[:, 0] = False

    chosen = np.flatnonzero((cells.with_rims > 0) & cells.is_open)
    regions, meetings = cells.with_rims.ravel()[chosen], inverse_depths(planes, *cells.sights(chosen))
    for check in range(CHECKS + 1):
        # A region may run round a corner. Seen from inside, the nearest plane is then the one that shows.
        candidates = np.where(suits[regions], meetings, 0)
        numbers, inverse = candidates.argmax(axis=1), candidates.max(axis=1)
        if check < CHECKS:
            pairs = regions * len(planes) + numbers
            suits &= ~_is_refuted(cells, chosen, inverse, pairs, suits.size).reshape(suits.shape)
    numbers[(np.bincount(numbers) < LEAST_AREA * cells.inverse.size)[numbers]] = 0
    all_numbers = np.zeros(cells.inverse.shape, np.int32)
    all_numbers.flat[chosen] = numbers
    heights = (anchors.eyes + anchors.sights) @ up
    tops = [np.quantile(heights[is_on], 0.95) if is_on.any() else -np.inf for is_on in np.abs(excess.T) < ON]
    return PlainSurfaces(planes, all_numbers, np.array(tops, np.float32))


def _dominant_planes(cells: Cells, up: NDArray[np.float64]) -> Floats:
    """Finds the main planes by RANSAC (Fischler and Bolles 1981).

    Each trial goes through three anchors of one region.
    """
    anchors, planes = Anchors.of(cells, SAMPLED_ANCHORS), [np.zeros(4, np.float32)]
    if len(anchors.regions) < LEAST_ANCHORS:
        return np.array(planes)
    outline, random = np.bincount(anchors.regions, minlength=len(cells.areas)), np.random.default_rng(0)
    worth = (cells.areas / (outline + 3) / cells.inverse.size)[
        anchors.regions
    ]  # the area that each stands for
    regions = anchors.regions[random.choice(len(worth), TRIALS, p=worth / worth.sum())]
    corners = (outline.cumsum() - outline)[regions] + random.integers(outline[regions], size=(3, TRIALS))
    first, second, third = (anchors.eyes + anchors.sights)[corners]
    normals, kinds = np.cross(second - first, third - first), np.arange(TRIALS) % 8
    normals[kinds < 3], normals[kinds == 3] = (
        np.cross(second - first, up)[kinds < 3],
        up,
    )  # upright, and level
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    trials = np.column_stack([normals, (normals * first).sum(axis=1)])
    (on, behind), is_plumb = _supporters(anchors, trials, len(outline)), _is_plumb(trials, up)
    counts, is_taken = on.sum(axis=0), np.zeros(len(worth), bool)
    is_new, is_bounding = counts >= LEAST_ANCHORS, is_plumb & (counts > BOUNDING_COST * behind)
    while len(planes) <= MOST_PLANES:
        gains = (worth.astype(np.float32) @ on) * is_new * np.where(is_plumb, 1, SLANTED_WORTH)
        if gains[best := gains.argmax()] < LEAST_GAIN:
            break
        own, is_new[best] = on[:, best] > 0, False
        for _ in range(3):
            if own.sum() >= LEAST_ANCHORS:
                plane = _fitted(anchors, own)
                own = _supporters(anchors, plane[None], len(outline))[0][:, 0] > 0
        planes.append(plane)
        is_near = np.abs(anchors.excess(plane[None])[:, 0]) < 2 * ON
        is_taken |= is_near
        near, taken = np.array([is_near, is_taken], np.float32) @ on
        # A bare wall has only corners, which it shares. So has a false plane that cuts a corner off, but
        # that has things behind it.
        is_new &= np.where(is_bounding, near, taken) < SAME_PLANE * counts
        worth[is_near] *= SHARED_WORTH
    return np.array(planes)


def _supporters(anchors: Anchors, planes: Floats, region_count: int) -> tuple[Floats, Floats]:
    """For each anchor and plane, 1 if it lies on the plane in a region that this suits.

    Then for each plane, how many anchors lie behind it.
    """
    excess = anchors.excess(planes)
    is_on = np.abs(excess) < ON
    on, behind = (anchors.per_region(marks, region_count) for marks in (is_on, excess > BEHIND))
    return (is_on & (on > BEHIND_COST * behind)[anchors.regions]).astype(np.float32), behind.sum(axis=0)


def _fitted(anchors: Anchors, chosen: NDArray[np.bool_]) -> Floats:
    """Fits a plane by least squares, in which far points count for less, as their depths are less exact."""
    points = (anchors.eyes + anchors.sights)[chosen].astype(np.float64)
    weights = 1 / np.square(anchors.sights[chosen]).sum(axis=1)
    normal = np.linalg.eigh(np.cov(points.T, aweights=weights, ddof=0)).eigenvectors[:, 0]
    return np.array([*normal, normal @ np.average(points, axis=0, weights=weights)], np.float32)


def _is_refuted(
    cells: Cells, chosen: NDArray[np.intp], inverse: Floats, groups: NDArray[np.intp], group_count: int
) -> NDArray[np.bool_]:
    """For each group of the chosen cells, whether other maps see through its points, or another colour there.

    That is what tells a plain vase from a hole that shows the wall behind it.
    """
    (height, width), known = cells.size, cells.inverse.ravel().copy()
    is_matched, colors = known > 0, cells.colors.reshape(-1, 3)
    known[chosen] = inverse
    tried = np.flatnonzero(inverse > 0)
    tried = tried[:: len(tried) // CHECKED_CELLS + 1]
    eyes, rays = cells.sights(chosen[tried])
    points, own_colors = eyes + rays / inverse[tried, None], colors[chosen[tried]]
    verdicts, objections = np.zeros((2, group_count))
    for number in range(0, len(cells.eyes), len(cells.eyes) // CHECKING_MAPS + 1):
        x, y, depth = cells.projections[number, :, :3] @ points.T + cells.projections[number, :, 3:]
        seen = np.flatnonzero((x > 0) & (x < width * depth) & (y > 0) & (y < height * depth))
        x, y, depth = x[seen], y[seen], depth[seen]
        rows, columns = (
            (y / depth).astype(int).clip(max=height - 1),
            (x / depth).astype(int).clip(max=width - 1),
        )
        cell = (number * height + rows) * width + columns
        excess = known[cell] * depth - 1
        sees_through, shows_it = is_matched[cell] & (excess < -2 * BEHIND), np.abs(excess) < BEHIND
        differs = shows_it & (np.abs(colors[cell] - own_colors[seen]).max(axis=1) > COLOR_TOLERANCE)
        verdicts += np.bincount(groups[tried[seen]], sees_through | shows_it, group_count)
        objections += np.bincount(groups[tried[seen]], sees_through | differs, group_count)
    is_refuted: NDArray[np.bool_] = objections > MOST_OBJECTIONS * verdicts
    return is_refuted
