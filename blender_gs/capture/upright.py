"""Estimating which way is up in a capture, from how its cameras were held. Needs numpy alone.

Poses are (n, 4, 4) matrices from a Blender camera to the world: X right, Y up, looking along -Z.
"""

import numpy as np

from .poses import Array, forwards, positions

# The top of the upright picture in a camera's own x and y, by EXIF orientation.
TOPS = {3: (0, -1), 4: (0, -1), 5: (-1, 0), 6: (-1, 0), 7: (1, 0), 8: (1, 0)}
USUAL_ROLL = 0.15  # radians; cameras that are rolled much further count for little
SURVEY_WIDTH = 0.3  # the least width of an aerial survey across its flight lines, in flying heights


def up_direction(poses: Array, orientations: list[int], depth: float) -> Array:
    """Returns up as a unit vector.

    People tilt a camera but seldom roll it, so up is the direction most nearly perpendicular to all the
    pictures' horizontal axes.

    `orientations` are the photos' EXIF orientations, and `depth` is their typical distance from what they
    show.
    """
    tops = np.einsum("nij,nj->ni", poses[:, :3, :2], [TOPS.get(each, (0, 1)) for each in orientations])
    rights, top = np.cross(forwards(poses), tops), tops.mean(axis=0)
    if (overhead := _over_a_survey(poses, top, depth)) is not None:
        return overhead
    up: Array = top / np.linalg.norm(top) if np.linalg.norm(top) > 1e-6 else tops[0]
    for _ in range(10):
        weights = 1 / (1 + (rights @ up / USUAL_ROLL) ** 2) ** 2
        top = weights @ tops / weights.sum()
        # The second term pulls toward the pictures' mean top. It breaks the tie when the horizontal axes are
        # all alike.
        cost = (rights.T * weights) @ rights / weights.sum() - 0.02 * np.outer(top, top)
        up = np.linalg.eigh(cost).eigenvectors[:, 0]
        up = up if up @ top >= 0 else -up
    return up


def _over_a_survey(poses: Array, top: Array, depth: float) -> Array | None:
    """Returns up for an aerial survey, whose cameras look straight down and have no horizon, or else None.

    A survey is recognised by cameras that form a wide, flat grid, or whose pictures' tops point every way.
    """
    back: Array = -forwards(poses).mean(axis=0)
    if np.linalg.norm(back) < 0.9 or len(poses) < 4:
        return None
    back /= np.linalg.norm(back)
    variances, axes = np.linalg.eigh(np.cov(positions(poses).T))
    normal: Array = axes[:, 0] * np.sign(axes[:, 0] @ back)
    is_grid = variances[1] > max((SURVEY_WIDTH * depth) ** 2, 10 * variances[0])
    if is_grid and normal @ back > 0.6:
        return normal
    return back if np.linalg.norm(top) < 0.5 else None
