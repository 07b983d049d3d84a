"""Depth map fusion: each map's pixels as points on the scene's surfaces, checked against the others."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.progress import SILENT, Observer
from ...core.vignette import squared_radius
from ...kernels.array import Array
from ...kernels.elements import fusion as kernels
from ...kernels.elements.copying import CopyWords
from ...kernels.elements.fusion import POINT_VALUES, UNMATCHED, Support
from ...raster.backends import Backend
from .depth_maps import DepthMap
from .plane_sweep import box_mean
from .view_selection import is_in_frame, to_frame

__all__ = ["Points", "Support", "Surfaces"]

PLANE_TOLERANCE = 0.3  # how far two maps may differ, in units of the spacing between a sweep's planes
MOST_COMPARED = 96  # maps that each is checked against
OVERLAP_SAMPLES = 64  # pixels of a map, by which those are chosen
NO_PIXEL = 2**32 - 1


class Points(NamedTuple):
    positions: NDArray[np.float32]
    normals: NDArray[np.float32]
    colors: NDArray[np.float32]  # as their photos show them, from 0 to 1
    areas: NDArray[np.float32]  # of surface for each point, counting the points of all maps
    photos: NDArray[np.intp]


class Surfaces:
    """The depth maps together. Their pixels are numbered consecutively, one map after another."""

    def __init__(self, backend: Backend, maps: Sequence[DepthMap], observer: Observer = SILENT) -> None:
        self.backend, self.maps = backend, maps
        self.starts = np.cumsum([0, *(each.inverse.size for each in maps)])
        self._all_matched = backend.zeros(int(self.starts[-1]))
        for number, each in enumerate(maps):
            words = each.matched.view(np.uint32), self.part(self._all_matched, number).view(np.uint32)
            backend.launch(CopyWords(*words), each.matched.size)
        table = backend.array([_table_row(each) for each in maps], np.float32)
        self._lookup = self._all_matched, table, backend.array(self.starts, np.uint32)

        # For each pixel its `Support`, and how many points all maps together put on the surface under it.
        self.support = [backend.zeros(each.inverse.shape, np.uint8) for each in maps]
        self.coverage = [backend.zeros(each.inverse.shape) for each in maps]
        projections = np.array([to_frame(each.camera)[:3] for each in maps], np.float32)
        for number in observer.counted(range(len(maps)), "Joining the surfaces"):
            own, others = maps[number], self._overlapping(number, projections)
            check = kernels.CheckDepths(
                own.inverse,
                own.matched,
                *self._lookup,
                others=backend.array(others, np.uint32),
                support=self.support[number],
                coverage=self.coverage[number],
                to_world=own.to_world,
                focal_area=own.camera.fx * own.camera.fy,
                other_count=len(others),
            )
            backend.launch(check, own.inverse.shape)

    def part(self, values: Array, number: int) -> Array:
        """One map's share of an array that has a value for every pixel."""
        return values[self.starts[number] : self.starts[number + 1]]

    def unsure_share(self) -> float:
        """Returns the share of the pixels that show something, but whose depth stereo could not settle."""
        sure = sum(np.count_nonzero(each.read() >= Support.SURE.value) for each in self.support)
        matched = self._all_matched.read()
        shown = int(np.count_nonzero((matched > 0) | (matched == UNMATCHED)))
        return 1 - int(sure) / max(shown, 1)

    def pixels(self, least: Support, most: int) -> NDArray[np.intp]:
        """An even sample of at most `most` among those with this much support, in rising order."""
        chosen = np.flatnonzero(np.concatenate([each.read().ravel() >= least.value for each in self.support]))
        return chosen[:: len(chosen) // most + 1]

    def points(self, pixels: NDArray[np.intp]) -> Points:
        """Returns the surface points at those pixels, which must be in rising order."""
        values, bounds = (
            np.empty((len(pixels), POINT_VALUES), np.float32),
            np.searchsorted(pixels, self.starts),
        )
        for number, (first, end) in enumerate(pairwise(bounds)):
            if end > first:
                values[first:end] = self._described(number, pixels[first:end] - self.starts[number]).T
        photos = np.repeat([each.photo for each in self.maps], np.diff(bounds))
        return Points(values[:, :3], values[:, 3:6], values[:, 6:9], values[:, 9], photos)

    def squared_radii(self, pixels: NDArray[np.intp]) -> NDArray[np.float64]:
        """Returns the pixels' squared distances from the middle of the frame, as the
        vignette measures them.
        """
        numbers = np.searchsorted(self.starts, pixels, side="right") - 1
        heights, widths = np.array([each.inverse.shape for each in self.maps])[numbers].T
        aspects = np.array([each.camera.width / each.camera.height for each in self.maps])[numbers]
        rows, columns = np.divmod(pixels - self.starts[numbers], widths)
        radii: NDArray[np.float64] = squared_radius(
            (2 * columns + 1) / widths - 1, (2 * rows + 1) / heights - 1, aspects
        )
        return radii

    def two_views(self, positions: NDArray[np.floating]) -> NDArray[np.intp]:
        """(2, pairs) pixels that show the same point. A point that no two maps agree with has no pair."""
        points = self.backend.array(positions.T, np.float32)
        picked = self.backend.zeros((2, len(positions)), np.uint32)
        self.backend.launch(
            kernels.PickTwoViews(points, *self._lookup, picked, len(self.maps)), len(positions)
        )
        pixels: NDArray[np.uint32] = picked.read()
        return pixels[:, pixels[1] != NO_PIXEL].astype(np.intp)

    def _described(self, number: int, pixels: NDArray[np.intp]) -> NDArray[np.float32]:
        backend, own = self.backend, self.maps[number]
        values, camera = backend.zeros((POINT_VALUES, len(pixels))), own.camera
        arrays = own.inverse, box_mean(backend, own.inverse), own.colors, self.coverage[number], values
        view = own.to_world, camera.fx * camera.fy, camera.width, camera.height
        backend.launch(kernels.DescribePoints(backend.array(pixels, np.uint32), *arrays, *view), len(pixels))
        return values.read()

    def _overlapping(self, number: int, projections: NDArray[np.float32]) -> NDArray[np.intp]:
        """The other maps, or of very many those that frame the most of this one's points."""
        others = np.delete(np.arange(len(self.maps)), number)
        if len(self.maps) <= MOST_COMPARED:
            return others
        pixels = np.random.default_rng(0).integers(self.maps[number].inverse.size, size=OVERLAP_SAMPLES)
        projected = (
            projections[others, :, :3] @ self._described(number, pixels)[:3] + projections[others, :, 3:]
        )
        framed = is_in_frame(projected.mT).sum(axis=1)
        count = min(max(int(np.count_nonzero(framed)), 1), MOST_COMPARED)
        order = np.argsort(-framed, kind="stable")
        best = others[order[:count]]
        return np.asarray(best)


def _table_row(each: DepthMap) -> list[float]:
    camera = each.camera
    intrinsics = np.array([(camera.fx, 0, camera.cx), (0, camera.fy, camera.cy), (0, 0, 1)])
    projection = (intrinsics @ camera.world_to_camera[:3]).ravel().tolist()
    return [
        *projection,
        camera.width,
        camera.height,
        camera.fx * camera.fy,
        PLANE_TOLERANCE * each.plane_spacing,
    ]
