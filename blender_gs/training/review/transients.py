"""Finding transients: passers-by, and whatever else a photo shows that the scene does not have.

A photo is compared with its render on a coarse grid of cells. A patch is a group of touching cells in which
their colours differ. A patch may also be something that the splats have yet to learn. If that is a near
branch or a reflection, the neighbouring photos show it too, at some depth. If the splats are just poor there,
the neighbours differ from them as well. Any other patch is a transient.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from ...core.camera import Camera
from ..stereo.view_selection import is_in_frame, to_frame
from .comparison import Cells, Comparison, Flags

# A patch has a core of cells with a large colour error, and spreads over a rim with a smaller one. Each
# threshold is the greater of an error (from 0 to 1) and a multiple of the photo's median error.
CORE_ERROR, CORE_TIMES = 0.12, 6
RIM_ERROR, RIM_TIMES = 0.05, 3
# A transient's error is this many times the neighbours' at the same splats.
TIMES_NEIGHBOURS, LEAST_ERROR = 4, 0.005
MOST_TRANSIENT = 0.6  # If a larger share of a photo differs, it is the splats that are wrong.
NEIGHBOURS, SAMPLED_CELLS = 8, 48
DEPTHS = 96  # how many depths are tried for a patch
HIDDEN = 1.15  # Splats hide a point from a neighbour if their inverse depth is this many times the point's.
BORNE_OUT = 0.4  # A neighbour confirms a patch if it shows more than this share of the cells that it can see.
SAME_DETAIL = 0.6  # the correlation of slopes from which a photo shows what its render does
SQUARE = np.ones((3, 3), bool)


class Difference(NamedTuple):
    """What is kept of one photo's comparison with its render.

    The photo's colours are matched to the render's exposure.
    """

    camera: Camera
    render: Cells
    photo: Cells
    inverse_depths: Cells
    is_usable: Flags
    errors: Cells
    slopes: Cells  # (2, 2): the covariances of the render's slopes and the photo's
    is_rim: Flags  # the cells of possible transients, including their cores
    is_core: Flags

    @classmethod
    def of(cls, comparison: Comparison) -> Self:
        render, photo, is_usable = comparison.render, comparison.photo, comparison.is_usable
        errors, usual = np.zeros_like(render[0]), 0.0
        if is_usable.any():
            gains = np.median((render[:, is_usable] + 0.1) / (photo[:, is_usable] + 0.1), axis=1)
            photo = (photo + 0.1) * gains[:, None, None] - 0.1
            errors = np.abs(render - photo).max(axis=0) * is_usable
            usual = float(np.median(errors[is_usable]))
        is_rim = errors > max(RIM_ERROR, RIM_TIMES * usual)
        is_core = errors > max(CORE_ERROR, CORE_TIMES * usual)
        slopes = comparison.covariances[0:4:2, 0:4:2] + comparison.covariances[1:4:2, 1:4:2]
        return cls(
            comparison.camera,
            render,
            photo,
            comparison.inverse_depths,
            is_usable,
            errors,
            slopes,
            is_rim,
            is_core,
        )


def find_transients(own: Difference, neighbours: list[Difference], least_side: int) -> Flags:
    """Returns the cells of a photo to leave out.

    A transient's core must fill a square `least_side` cells wide.
    """
    # Lines one cell thin are outlines that the splats have not got quite right.
    patches, _ = ndimage.label(ndimage.binary_opening(own.is_rim, np.ones((2, 2), bool)), SQUARE)
    thick = ndimage.binary_opening(own.is_core, np.ones((least_side, least_side), bool))
    found = np.zeros_like(own.is_rim)
    for label in np.unique(patches[thick]):
        core = (patches == label) & own.is_core
        if not _is_sheen(own, core) and _is_transient(own, core, neighbours):
            found |= patches == label
    if not found.any() or found.mean() > MOST_TRANSIENT:
        return np.zeros_like(found)
    # Its outline runs through the cells around it, and parts of it may happen to match what is behind.
    filled: Flags = ndimage.binary_fill_holes(ndimage.binary_dilation(found, SQUARE))
    return filled


def nearest_photos(cameras: dict[int, Camera], distance: float) -> dict[int, list[int]]:
    """For each camera, the others whose place and direction are most like its own, from the nearest on."""
    indices, poses = np.array(list(cameras)), np.array([each.camera_to_world for each in cameras.values()])
    places = np.hstack([poses[:, :3, 3] / distance, poses[:, :3, 2]])
    _, nearest = KDTree(places).query(places, min(NEIGHBOURS + 1, len(places)))
    return {
        index: [other for other in others if other != index]
        for index, others in zip(cameras, indices[nearest].tolist(), strict=True)
    }


def _is_sheen(own: Difference, patch: Flags) -> bool:
    """Whether the patch is only brighter than its render, with the same detail inside its outline."""
    (render, shared), (_, photo) = own.slopes[:, :, ndimage.binary_erosion(patch, SQUARE)].sum(axis=2)
    is_brighter = own.photo[:, patch].mean() > own.render[:, patch].mean()
    return bool(is_brighter and shared > SAME_DETAIL * (render * photo) ** 0.5)


def _is_transient(own: Difference, patch: Flags, others: list[Difference]) -> bool:
    """Whether a patch is a transient.

    It is not if, at some depth, half of the neighbours that would see it do show it, or if the neighbours'
    errors at those splats are nearly as large.
    """
    rows, columns = (each[:: 1 + len(each) // SAMPLED_CELLS] for each in np.nonzero(patch))
    colors, behind = own.photo[:, rows, columns].T, own.inverse_depths[rows, columns]
    # The first row of points lies on the splats, and each other row at one depth.
    inverse_depths = np.vstack([behind, np.outer(_inverse_depths(own, others), np.ones_like(behind))])
    across, down = (2 * columns + 1) / patch.shape[1] - 1, (2 * rows + 1) / patch.shape[0] - 1
    points = np.stack(np.broadcast_arrays(across, down, 1.0, inverse_depths), axis=-1)
    points = points @ np.linalg.inv(to_frame(own.camera)).T
    seeing, showing = np.zeros((2, len(points)), int)
    their_errors = [np.full(len(behind), np.inf)] * 2
    for other in others:
        projected = points @ to_frame(other.camera)[:3].T
        is_framed = is_in_frame(projected)
        cells = _cells_under(projected, is_framed, other.is_usable.shape)
        is_seen = is_framed & other.is_usable[cells]
        is_seen &= other.inverse_depths[cells] * projected[..., 2] <= HIDDEN * inverse_depths
        from_photo, from_render = (
            np.abs(np.moveaxis(each, 0, 2)[cells] - colors).max(axis=-1)
            for each in (other.photo, other.render)
        )
        is_shown = is_seen & (from_photo < 0.6 * from_render) & other.is_rim[cells]
        their_errors.append(np.where(is_seen[0], other.errors[cells][0], np.inf))
        sees = is_seen.mean(axis=1) > 0.5
        seeing += sees
        showing += sees & (is_shown.sum(axis=1) > BORNE_OUT * is_seen.sum(axis=1))
    if ((showing > 0) & (2 * showing >= seeing)).any():
        return False
    ranked = np.sort(their_errors, axis=0)  # a cell that fewer than two of them see gets no finite median
    medians = ranked[np.maximum(np.isfinite(ranked).sum(axis=0) // 2, 1), np.arange(len(rows))]
    return bool(np.median(own.errors[rows, columns] / (medians + LEAST_ERROR)) > TIMES_NEIGHBOURS)


def _inverse_depths(own: Difference, others: list[Difference]) -> NDArray[np.float64]:
    """Returns the inverse depths to try, from infinity to where the neighbours would no longer frame a point.

    The steps are coarser for near things.
    """
    spacing = np.median([np.linalg.norm(other.camera.position - own.camera.position) for other in others])
    return np.linspace(0, 1, DEPTHS) ** 2 * own.camera.width / (own.camera.fx * max(spacing, 1e-12))


def _cells_under(
    projected: NDArray[np.float64], is_framed: Flags, grid: tuple[int, ...]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Returns the row and column of the cell under each projected point.

    A point outside the frame gets the middle cell.
    """
    places = projected[..., 1::-1] / np.where(is_framed, projected[..., 2], np.inf)[..., None]
    cells = np.minimum(((places + 1) / 2 * grid).astype(np.intp), np.subtract(grid, 1))
    return cells[..., 0], cells[..., 1]
