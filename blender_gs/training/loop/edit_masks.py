"""Keeping a user's edits through more training, although the photos still show what was removed.

The edited splats are compared with each photo on a coarse grid of cells, and the cells that differ are masked
out of the loss.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...core.camera import Camera
from ...kernels.array import Array
from ...raster.backends import Backend
from ...raster.renderer import Instance, Model, Renderer
from ..photos.photo import narrowed, resample
from .photo_sampler import Target
from .splat_state import HostModel

CELLS = 64  # along a frame's long side
SAMPLES = 4  # pixels drawn along a cell
COVERED = 0.2
# In a cell's mean colour, from 0 to 1; splats that were trained on a photo are far closer.
LARGEST_ERROR = 0.15
LONE_CELLS = 2  # So few differing cells in a 3x3 square are a flaw to train away, not an edit.
MOST_WRONG = 0.5  # If a larger share of the covered cells differs, the splats are rough, not edited.


class EditMasks:
    """Masks the parts of each photo that the given splats left empty, or showed quite differently."""

    def __init__(self, backend: Backend, given: HostModel) -> None:
        self.given, self._backend, self._renderer = given, backend, Renderer(backend)
        self._model = Model(backend.array(given.parameters), given.count, given.sh_degree, given.antialiased)
        self._thumbnails: dict[tuple[int, int], NDArray[np.float16]] = {}

    def mask(self, target: Target) -> Array:
        """Returns the target's own mask with the edited cells also masked out."""
        backend, key = self._backend, (target.photo_index, target.camera.width)
        if key not in self._thumbnails:
            self._thumbnails[key] = self._thumbnail(target.camera)
        shown = self._thumbnails[key].astype(np.float32)
        wanted = resample(backend, target.photo, shown.shape[1:]).read() / np.float32(255)
        cells = backend.array(np.where(_edited_cells(shown, wanted, target.background), 0, 255), np.uint8)
        return narrowed(backend, target.mask, target.photo, cells)

    def _thumbnail(self, camera: Camera) -> NDArray[np.float16]:
        """The given splats as RGBA, (4, rows, columns)."""
        scale = CELLS / max(camera.width, camera.height)
        size = (SAMPLES * max(1, round(side * scale)) for side in (camera.width, camera.height))
        frame = self._renderer.render([Instance(self._model)], camera.resized(*size))
        cells = frame.clip(0, 1).reshape(len(frame) // SAMPLES, SAMPLES, -1, SAMPLES, 4).mean(axis=(1, 3))
        return np.asarray(cells.transpose(2, 0, 1), np.float16)


def _edited_cells(
    shown: NDArray[np.float32], wanted: NDArray[np.float32], background: tuple[float, ...]
) -> NDArray[np.bool_]:
    is_covered = shown[3] > COVERED
    colors = shown[:3] + np.multiply.outer(background, 1 - shown[3])
    # A difference in exposure or white balance is not an edit.
    gains = (wanted[:, is_covered].sum(axis=1) + 1) / (colors[:, is_covered].sum(axis=1) + 1)
    colors[:, is_covered] *= gains[:, None]
    errors = np.abs(colors - wanted).max(axis=0)
    is_wrong = is_covered & (errors > LARGEST_ERROR)
    is_wrong &= is_wrong.sum() < MOST_WRONG * is_covered.sum()
    # Where the photo shows only the background, it agrees with the edit and keeps that space empty.
    is_edited = is_wrong | (~is_covered & (errors > LARGEST_ERROR / 4))
    return _count_around(is_edited & (_count_around(is_edited) > LONE_CELLS)) > 0


def _count_around(cells: NDArray[np.bool_]) -> NDArray[np.int_]:
    """For each cell, counts the true cells in the 3x3 square around it."""
    counts: NDArray[np.int_] = sliding_window_view(np.pad(cells, 1), (3, 3)).sum(axis=(2, 3))
    return counts
