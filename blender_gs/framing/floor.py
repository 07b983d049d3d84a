"""Finding the floor: the widest plane that has next to nothing beneath it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

TRIALS = 1500
MOST_CELLS = 3000
CELLS_ACROSS = 30  # grid cells along the radius of the region that is searched
LEAST_SHARE = 0.12  # of the region's cells
LEAST_WIDTH = 0.2  # of the region's radius, as a standard deviation across the floor's narrow way
BELOW_PENALTY = 1.5
STEEP_HANDICAP = 0.3  # for a plane that is tilted further than expected


@dataclass(frozen=True, eq=False)
class Floor:
    point: Array
    normal: Array  # points up
    thickness: float  # the height that the floor's own splats reach

    def heights(self, positions: NDArray[np.floating]) -> Array:
        return np.asarray((positions - self.point) @ self.normal)


def find_floor(points: Array, centre: Array, radius: float, *, is_upright: bool) -> Floor | None:
    """Searches within `radius` of `centre`. If Z is not known to be up, a floor may lie any way."""
    near = points[np.linalg.norm(points - centre, axis=1) < radius]
    cell, random = radius / CELLS_ACROSS, np.random.default_rng(0)
    # One point for each cell, so that a plane wins by its area and not by its detail.
    keys = ((near - centre) / cell + CELLS_ACROSS).astype(int) @ (4 * CELLS_ACROSS) ** np.arange(3)
    spots = random.permutation(near[np.unique(keys, return_index=True)[1]])[:MOST_CELLS]
    if len(spots) < 100:
        return None
    first, second, third = spots[random.integers(len(spots), size=(3, TRIALS))]
    normals = np.cross(second - first, third - first)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    normals, first = np.vstack([normals, -normals]), np.vstack([first, first])
    heights = normals @ spots.T - np.einsum("ij,ij->i", normals, first)[:, None]
    support = (np.abs(heights) < 0.7 * cell).mean(axis=1) * normals.any(axis=1)
    scores = support - BELOW_PENALTY * (heights < -3 * cell).mean(axis=1)
    is_level = normals[:, 2] > np.cos(np.radians(20 if is_upright else 50))
    scores *= np.where(is_level, 1, 0 if is_upright else STEEP_HANDICAP)
    if scores.max() < LEAST_SHARE * STEEP_HANDICAP or support[scores.argmax()] < LEAST_SHARE:
        return None

    point, normal = first[scores.argmax()], normals[scores.argmax()]
    for _ in range(3):
        inliers = spots[np.abs((spots - point) @ normal) < cell]
        point, (variances, axes) = inliers.mean(axis=0), np.linalg.eigh(np.cov(inliers.T))
        normal = np.copysign(1, axes[:, 0] @ normal) * axes[:, 0]
    if np.sqrt(variances[1]) < LEAST_WIDTH * radius:
        return None
    levels = (near - point) @ normal
    levels = levels[np.abs(levels) < 1.5 * cell]
    middle = np.median(levels)
    return Floor(point + middle * normal, normal, float(4 * np.median(np.abs(levels - middle))))
