"""A photo beside its render, as a coarse grid of cells. All that a review finds is worked out from these."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter

from ...core.camera import Camera
from ...kernels.elements import comparing as kernels
from ...raster.backends import Backend
from ...raster.pipeline import BLACK, Colour, Instance, Model
from ...raster.renderer import Renderer
from ..photos.exposure import TOE
from ..photos.photo import Photo, shrunk

CELLS = 64  # along a frame's long side, if it has the pixels for them
LEAST_SIDE = 3  # of a cell, in pixels
COVERED = 0.5

type Cells = NDArray[np.float32]
type Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each array ends in the axes (rows, columns). Lengths in the image are in the pixels of `camera`."""

    camera: Camera
    render: Cells  # the mean red, green and blue, at the photo's exposure
    photo: Cells
    inverse_depths: Cells
    is_usable: Flags  # the splats cover it, and the photo's own mask keeps it
    # The covariances within each cell between five signals: the render's gradients across and down, the
    # photo's, and the render minus the photo.
    covariances: Cells

    @property
    def rays(self) -> NDArray[np.float64]:
        """x and y of the line of sight through each cell's middle, where z is one."""
        camera, (rows, columns) = self.camera, self.is_usable.shape
        down, across = np.indices((rows, columns)) + 0.5
        x, y = across * camera.width / columns, down * camera.height / rows
        return np.array([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy])


def grid_of(camera: Camera) -> tuple[int, int]:
    """The rows and columns of a photo's cells."""
    side = max(LEAST_SIDE, max(camera.width, camera.height) / CELLS)
    return max(1, round(camera.height / side)), max(1, round(camera.width / side))


class Comparer:
    def __init__(self, backend: Backend, model: Model, background: Colour, downscale: float = 1) -> None:
        """`background` shows behind the splats, unless a photo has an alpha of its own.

        `downscale` should be that of the last steps: at another size the splats' outlines lie a little
        differently, which would pass for a fault of every camera.
        """
        self._backend, self._renderer = backend, Renderer(backend)
        self._scene, self._background, self._downscale = [Instance(model)], background, downscale

    def against(self, photo: Photo, gains: NDArray[np.float64]) -> Callable[[Camera], Comparison]:
        """Returns a function that compares the photo with the render from any camera of its size.

        `gains` are the photo's exposure.
        """
        return partial(self._compare, shrunk(self._backend, photo, self._downscale), gains)

    def _compare(self, photo: Photo, gains: NDArray[np.float64], camera: Camera) -> Comparison:
        backend, (rows, columns) = self._backend, grid_of(camera)
        cells = backend.zeros((kernels.CELL_PLANES, rows, columns))
        size, colors = tuple(photo.size), photo.colors
        camera, mask = camera.resized(size[1], size[0]), colors if photo.mask is None else photo.mask
        side = min(max(round(camera.width / columns), LEAST_SIDE), *size)
        with backend.lock:
            behind = self._background if photo.alpha is None else BLACK
            drawn = self._renderer.draw_deep(self._scene, camera, behind)
            comparing = kernels.CompareCells(
                *drawn,
                colors,
                mask,
                cells,
                gains=gains,
                offsets=TOE * (gains - 1),
                width=camera.width,
                height=camera.height,
                side=side,
                has_mask=photo.mask is not None,
            )
            backend.launch(comparing, (rows, columns))
        planes = cells.read()
        # The slopes in a cell also feel a mask's outline that runs just outside it.
        is_kept = minimum_filter(planes[kernels.MASK_PLANE], 3) > 254
        signals = np.indices((kernels.SIGNALS, kernels.SIGNALS))
        first, second = signals.max(axis=0), signals.min(axis=0)
        return Comparison(
            camera,
            planes[kernels.RENDER_PLANE :][:3].copy(),
            planes[kernels.PHOTO_PLANE :][:3].copy(),
            planes[kernels.INVERSE_DEPTH_PLANE].copy(),
            is_kept & (planes[kernels.COVERAGE_PLANE] > COVERED),
            planes[kernels.COVARIANCE_PLANE + first * (first + 1) // 2 + second],
        )
