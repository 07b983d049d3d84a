"""Sharing the scene out among the blocks. It is decided once, from the coarse model, and kept in the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ...core.camera import Camera
from ...core.errors import UserError
from ...core.splats import Splats
from ..runs.checkpoint import read_value, write_value
from .coarse import COARSE
from .part import LAYOUT, part_folder
from .partition import Cell, partition

LEAST_COARSE_PER_BLOCK = 8
# The margin is the larger of a share of the scene's distance, and a multiple of a coarse splat's scale.
MARGIN_PER_DISTANCE, MARGIN_PER_SCALE = 0.02, 2
WIDE = 0.1  # a splat's scale, over its distance from the cameras
SIGMAS = 2  # how far a splat counts as reaching, over its scale


@dataclass(frozen=True, eq=False)
class Layout:
    cells: list[Cell]  # A block keeps the splats whose centres end in its cell.
    margin: float  # It also trains those this far outside, so that the kept ones have proper neighbours.
    shares: list[float]  # of the budget, with the margin's splats
    # Indices of coarse splats that stay as they are in all blocks, and in the result: the sky, and wide
    # ones that reach across a seam. The blocks on both sides count on those.
    lasting: NDArray[np.int64]
    camera_centre: NDArray[np.float64]  # of a ball around the cameras
    camera_radius: float

    def is_lasting(self, coarse: Splats) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(coarse)), self.lasting)

    def replaced_by(self, number: int, coarse: Splats) -> NDArray[np.bool_]:
        """Which coarse splats that block trains anew. The others are its surroundings.

        One that reaches far into the cell is among them, or the block would count on what the result lacks.
        """
        reach = np.maximum(self.margin, _scales(coarse))
        return self.cells[number].contains(coarse.positions, reach) & ~self.is_lasting(coarse)


def read_layout(run: Path) -> Layout:
    return read_value(part_folder(run, COARSE) / LAYOUT, Layout)


def lay_out(run: Path, coarse: Splats, cameras: Sequence[Camera], count: int, distance: float) -> Layout:
    """Divides the scene by the coarse splats, which have gathered where the photos have detail, or reads the
    saved layout.
    """
    if (file := part_folder(run, COARSE) / LAYOUT).exists():
        return read_layout(run)
    positions, scales = coarse.positions, _scales(coarse)
    eyes = np.array([camera.position for camera in cameras])
    distances = KDTree(eyes).query(positions)[0]
    is_wide = scales > WIDE * np.maximum(distances, distance)
    if len(scene := positions[~coarse.is_sky]) < LEAST_COARSE_PER_BLOCK * count:
        raise UserError(f"The scene is too small for {count} blocks. Begin a new run with fewer.")
    margin = max(MARGIN_PER_DISTANCE * distance, MARGIN_PER_SCALE * float(np.median(scales)))
    cells, wide = partition(scene, count), np.flatnonzero(is_wide)
    reached = np.sum(
        [cell.contains(positions[wide], SIGMAS * scales[wide] - margin) for cell in cells], axis=0
    )
    lasting = np.union1d(wide[reached > 1], np.flatnonzero(coarse.is_sky))
    shares, centre = [float(cell.contains(scene, margin).mean()) for cell in cells], eyes.mean(axis=0)
    layout = Layout(
        cells, margin, shares, lasting, centre, float(np.linalg.norm(eyes - centre, axis=1).max())
    )
    write_value(file, layout)
    return layout


def _scales(splats: Splats) -> NDArray[np.float32]:
    return np.asarray(np.exp(splats.log_scales.max(axis=1)))
