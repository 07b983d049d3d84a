"""All depth maps on one coarse grid of cells, with the plain regions in which stereo found no depth."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...kernels.elements.fusion import UNMATCHED
from ..photos.exposure import Exposures
from ..photos.photo import resample
from .surfaces import Support, Surfaces
from .view_selection import to_frame

CELLS_PER_MAP, MOST_CELLS = 8000, 1_000_000
SMOOTH_STEP = 0.035  # the most that a plain surface's colour changes from one cell to the next
LEAST_REGION = 0.003  # the smallest region that is kept, as a share of a frame
RIM_CELLS = 3  # how far from a region the matches on its outline may lie
WITHIN_A_MAP = ndimage.generate_binary_structure(3, 1) & np.array([False, True, False])[:, None, None]


class Cells:
    """The cells of all maps. Unless a comment says otherwise, an array is (maps, height, width)."""

    def __init__(self, surfaces: Surfaces, exposures: Exposures) -> None:
        maps, (rows, columns) = surfaces.maps, surfaces.maps[0].inverse.shape
        scale = min(1, (min(CELLS_PER_MAP, MOST_CELLS / len(maps)) / (rows * columns)) ** 0.5)
        self.size = height, width = max(1, round(rows * scale)), max(1, round(columns * scale))
        to_cells = np.array([(width / 2, 0, width / 2), (0, height / 2, height / 2), (0, 0, 1)])
        # (maps, 3, 4): from a position to its depth times (column, row, 1).
        self.projections = (to_cells @ [to_frame(each.camera)[:3] for each in maps]).astype(np.float32)
        self.eyes = np.array([each.camera.position for each in maps], np.float32)
        centres = np.stack([*(np.mgrid[:height, :width][::-1] + 0.5), np.ones(self.size)], axis=-1)
        # From the eye to the cell's point at a depth of one.
        self.rays = centres.astype(np.float32) @ np.linalg.inv(self.projections[:, None, :, :3]).mT

        matched = np.stack([nearest(each.matched.read(), self.size) for each in maps])
        is_sure = self.support(surfaces) >= Support.SURE
        self.inverse = np.where(is_sure, matched, np.float32(0))  # zero where the depth is not known
        self.is_open = ~is_sure & ((matched > 0) | (matched == UNMATCHED))
        levels = np.stack([resample(surfaces.backend, each.colors, self.size).read() for each in maps])
        self.shown = levels.transpose(0, 2, 3, 1) / np.float32(255)  # the colours as the photos have them
        photos = np.array([each.photo for each in maps])[:, None, None]
        self.colors = exposures.undone(photos, self.shown)  # and at the mean exposure
        self.is_smooth = _steps(levels) < 255 * SMOOTH_STEP

        # Regions count from 1. The rims' array also gives their numbers to the cells around them.
        regions = ndimage.label(self.is_open & self.is_smooth, WITHIN_A_MAP)[0]
        is_kept = np.bincount(regions.ravel()) >= LEAST_REGION * height * width
        is_kept[0] = False
        self.regions: NDArray[np.intp] = (is_kept.cumsum() * is_kept)[regions]
        self.areas = np.bincount(self.regions.ravel())
        self.with_rims = self.regions
        for _ in range(RIM_CELLS):
            around = ndimage.maximum_filter(self.with_rims, (1, 3, 3))
            self.with_rims = np.where(self.with_rims > 0, self.with_rims, around)

    def support(self, surfaces: Surfaces) -> NDArray[np.uint8]:
        return np.stack([nearest(each.read(), self.size) for each in surfaces.support])

    def sights(self, cells: NDArray[np.intp]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Returns the camera positions and the rays of cells, which are numbered consecutively through all
        the maps.
        """
        return self.eyes[cells // self.inverse[0].size], self.rays.reshape(-1, 3)[cells]


def nearest[Value: np.generic](image: NDArray[Value], size: tuple[int, ...]) -> NDArray[Value]:
    """The image at another height and width, with no mixing of its values."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(image.shape, size, strict=True)
    )
    return np.asarray(image.take(rows, axis=0).take(columns, axis=1))


def _steps(levels: NDArray[np.uint8]) -> NDArray[np.int16]:
    """The largest difference in any channel between a cell and the next across or down."""
    signed = levels.astype(np.int16)
    across = np.abs(np.diff(signed, axis=3, append=signed[..., -1:]))
    down = np.abs(np.diff(signed, axis=2, append=signed[:, :, -1:]))
    steps: NDArray[np.int16] = np.maximum(across, down).max(axis=1)
    return steps
