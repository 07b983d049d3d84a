"""A rough mesh of what the splats show around one place, fused from their rendered depth.

The depth maps vote on a truncated signed distance (Curless and Levoy 1996). The grid's cells grow with their
distance from the place, so that one grid holds both a table's edge and the ground far behind it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.progress import SILENT, Observer
from ..film.light import Pixels
from ..raster.renderer import Instance, Renderer
from .lighting import Probe, Vector, looking
from .surface_nets import Surface, island_sizes, smoothed, with_quads, zero_surface

VIEW_SIDE = 640  # splats are widened by a part of a pixel, which lifts a surface seen at a slant
# Training makes gloss from a thin skin with a reflection beneath it, where the median depth would dig pits.
# With the splats drawn this many times, the depth is where a fifth of the light is gone.
COATS = 3
RINGS = ((0.15, 8), (0.55, 8), (1.1, 4))  # of viewpoints around the place: radians above it, and how many
GRID_SIDE = 160
# In viewing distances: how far from the place the cells stay at their finest, and where the grid ends.
CORE, EXTENT = 0.25, 4.0
TRUNCATION = 2.5  # cells
AGREEMENT = 0.5  # of that
POINT_STEP = 3  # pixels between the seen points that mark cells
BAND = 2  # cells around a seen point that get a vote
SMALLEST_ISLAND = 40  # quads


class DepthMap(NamedTuple):
    camera: Camera
    depth: Pixels  # infinite where the splats are too thin to be a surface


class Grid(NamedTuple):
    centre: Vector
    core: float
    step: float  # a cell's size over its distance

    def to_world(self, indices: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.centre + self.core * np.sinh((indices - GRID_SIDE / 2) * self.step)

    def to_indices(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.arcsinh((points - self.centre) / self.core) / self.step + GRID_SIDE / 2

    def cell_size(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.step * np.hypot(self.core, points - self.centre).mean(axis=1)


def build_proxy(
    renderer: Renderer,
    instances: Sequence[Instance],
    probe: Probe,
    cameras: Sequence[Camera],
    observer: Observer = SILENT,
) -> Surface:
    """`cameras` are the shot's, whose distance from the probe sets the scale."""
    distance = float(np.median([np.linalg.norm(camera.position - probe.place) for camera in cameras]))
    distance = max(distance, 10 * probe.radius)
    count = 6 + sum(count for _, count in RINGS) + len(cameras)
    maps: list[DepthMap] = []

    def look(camera: Camera) -> None:
        observer.advance("Building the proxy", len(maps), count)
        frame = renderer.render_deep([*instances] * COATS, camera, None)
        maps.append(DepthMap(camera, np.where(frame.pixels[..., 3] > 1 - 0.5**COATS, frame.depth, np.inf)))

    for forward in (*np.eye(3), *-np.eye(3)):
        look(_camera(probe.place, forward, probe.radius))
    from_probe = maps[:]
    for outward in _ring_directions():
        # Never from inside a wall.
        away = min(distance, 0.8 * _free_distance(from_probe, outward))
        look(_camera(probe.place + away * outward, -outward, max(probe.radius, 0.1 * away)))
    for camera in cameras:
        shrink = 1.5 * VIEW_SIDE / max(camera.width, camera.height)
        look(camera.resized(round(camera.width * shrink) or 1, round(camera.height * shrink) or 1))

    grid = Grid(probe.place, CORE * distance, 2 * math.asinh(EXTENT / CORE) / GRID_SIDE)
    surface = zero_surface(_signed_distances(grid, maps))
    surface = smoothed(Surface(grid.to_world(surface.vertices), surface.quads))
    surface = with_quads(surface, ~_is_ceiling(surface, probe.place[2] + grid.core))
    return with_quads(surface, island_sizes(surface) >= SMALLEST_ISLAND)


def _ring_directions() -> Iterator[Vector]:
    for ring, (up, count) in enumerate(RINGS):
        for around in 2 * np.pi * (np.arange(count) + ring / 2) / count:
            yield np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


def _camera(place: Vector, forward: Vector, near: float) -> Camera:
    right = np.cross(forward, (0, 0, 1) if abs(forward[2]) < 0.99 else (0, 1, 0))
    right /= np.linalg.norm(right)
    pose = looking(np.array([right, np.cross(forward, right), forward]), place)
    half = VIEW_SIDE / 2
    return Camera(VIEW_SIDE, VIEW_SIDE, half, half, half, half, pose, near)


def _free_distance(faces: Sequence[DepthMap], direction: Vector) -> float:
    face = max(faces, key=lambda face: face.camera.world_to_camera[2, :3] @ direction)
    x, y, z = face.camera.world_to_camera[:3, :3] @ direction
    column, row = (min(int((1 + slope) * VIEW_SIDE / 2), VIEW_SIDE - 1) for slope in (x / z, y / z))
    return float(face.depth[row, column] / z)


def _signed_distances(grid: Grid, maps: Sequence[DepthMap]) -> NDArray[np.float32]:
    near_surface = np.zeros((GRID_SIDE,) * 3, bool)
    for each in maps:
        indices = np.rint(grid.to_indices(_seen_points(each))).astype(np.intp)
        inside = ((indices > BAND) & (indices < GRID_SIDE - 1 - BAND)).all(axis=1)
        near_surface[tuple(indices[inside].T)] = True
    for axis in (0, 1, 2) * BAND:
        near_surface |= np.roll(near_surface, 1, axis) | np.roll(near_surface, -1, axis)

    points = grid.to_world(np.argwhere(near_surface).astype(np.float64))
    reach = TRUNCATION * grid.cell_size(points)
    votes = np.full((len(points), len(maps)), np.nan, np.float32)
    for index, each in enumerate(maps):
        seen, ahead = _clearances(each, points)
        share = ahead / reach[seen]
        votes[seen, index] = np.where(share > -1, np.minimum(share, 1), np.nan)
    field = np.full(near_surface.shape, np.nan, np.float32)
    field[near_surface] = _consensus(votes)
    return field


def _consensus(votes: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean of each row's votes that are near its median. Large splats seen at a slant give wild ones."""
    votes.sort(axis=1)  # NaN comes last
    middle = np.take_along_axis(votes, np.isfinite(votes).sum(axis=1, keepdims=True) // 2, 1)
    agrees = np.abs(votes - middle) < AGREEMENT
    counts = agrees.sum(axis=1)
    mean: NDArray[np.float32] = votes.sum(axis=1, where=agrees) / np.where(counts, counts, np.nan)
    return mean


def _seen_points(view: DepthMap) -> NDArray[np.float64]:
    camera = view.camera
    rows, columns = POINT_STEP * np.array(np.nonzero(np.isfinite(view.depth[::POINT_STEP, ::POINT_STEP])))
    z = view.depth[rows, columns]
    spread = 1 if camera.orthographic else z
    x, y = (columns + 0.5 - camera.cx) / camera.fx * spread, (rows + 0.5 - camera.cy) / camera.fy * spread
    turned: NDArray[np.float64] = np.column_stack([x, y, z]) @ camera.camera_to_world[:3, :3].T
    return turned + camera.position


def _clearances(view: DepthMap, points: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The points that are in the view, and how far each lies before the surface."""
    camera = view.camera
    x, y, z = camera.world_to_camera[:3, :3] @ points.T + camera.world_to_camera[:3, 3:]
    spread = 1 if camera.orthographic else np.maximum(z, camera.near)
    columns, rows = x / spread * camera.fx + camera.cx, y / spread * camera.fy + camera.cy
    inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
    seen = np.flatnonzero(inside & (z > camera.near) & (z < camera.far))
    return seen, view.depth[rows[seen].astype(np.intp), columns[seen].astype(np.intp)] - z[seen]


def _is_ceiling(surface: Surface, height: float) -> NDArray[np.bool_]:
    """A ceiling, or the blurs that stand for a sky, would keep every sun lamp out."""
    a, b, c, d = surface.vertices[surface.quads.T]
    normals = np.cross(c - a, d - b)
    overhead: NDArray[np.bool_] = (normals[:, 2] < -0.3 * np.linalg.norm(normals, axis=1)) & (
        a[:, 2] > height
    )
    return overhead
