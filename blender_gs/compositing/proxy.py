"""The proxy: a rough mesh of the splats around one place, fused from their depth, that catches shadows.

The grid's voxels grow with their distance from the place, so that one grid holds both a table's edge and the
ground far behind it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera, axes_towards
from ..core.progress import SILENT, Observer
from ..meshing.depth_maps import DepthMap, render_depth
from ..meshing.fusion import Fusion
from ..meshing.grid import VoxelGrid
from ..meshing.mesh import vertex_normals
from ..meshing.surface_nets import Surface, island_sizes, smoothed, with_quads, zero_surface
from ..raster.renderer import Instance, Renderer
from .lighting import Probe, Vector, looking

VIEW_SIDE = 640  # splats are widened by a part of a pixel, which lifts a surface seen at a slant
# Splats are drawn this many times over, or glossy surfaces would leave pits for shadows to fall into.
COATS = 3
# Rings of viewpoints around the place: elevation in radians, and count.
RINGS = ((0.15, 8), (0.55, 8), (1.1, 4))
# The near plane, as a share of a viewpoint's distance. Large splats beside a camera give wild depths, which
# would dig pits in a floor.
NEAR_SHARE = 0.4
RING_ZOOM = 1.6  # from a right angle of view, for the same reason
GRID_SIDE = 160
# In viewing distances: how far from the place the cells stay at their finest, and where the grid ends.
CORE, EXTENT = 0.25, 4.0
POINT_STEP = 3  # pixels between the seen points that mark where the surface is
SAME_DEPTH = 0.04  # depths count as equal within this share
EXPOSED_SHARE = 0.25  # of the views that have a point in frame, the share that must see it
SMALLEST_ISLAND = 40  # quads


class Proxy(NamedTuple):
    surface: Surface
    ceiling: Surface  # It is kept apart, so that it casts no shadow.
    is_exposed: NDArray[np.bool_]  # for each vertex of the surface. Others are scraps under it, or in nooks.
    reach: float  # from the place to the end of the grid


def build_proxy(
    renderer: Renderer,
    instances: Sequence[Instance],
    probe: Probe,
    cameras: Sequence[Camera],
    observer: Observer = SILENT,
) -> Proxy:
    """Builds the proxy around the light probe.

    The distance of the shot's `cameras` from it sets the scale.
    """
    distance = float(np.median([np.linalg.norm(camera.position - probe.place) for camera in cameras]))
    distance = max(distance, 10 * probe.radius)
    count = 6 + sum(count for _, count in RINGS) + len(cameras)
    maps: list[DepthMap] = []

    def look(camera: Camera) -> None:
        observer.advance("Building the proxy", len(maps), count)
        # Sorted by depth, a wall beside the camera would lie before all that the view looks at.
        maps.append(render_depth(renderer, instances, camera, COATS, by_distance=not camera.orthographic))

    for forward in (*np.eye(3), *-np.eye(3)):
        look(_camera(probe.place, forward, probe.radius))
    from_probe = maps[:]
    for outward in _ring_directions():
        # Stay short of the nearest surface, so as not to look from inside a wall.
        away = min(distance, 0.8 * _free_distance(from_probe, outward))
        look(_camera(probe.place + away * outward, -outward, max(probe.radius, NEAR_SHARE * away), RING_ZOOM))
    for camera in cameras:
        shrink = 1.5 * VIEW_SIDE / max(camera.width, camera.height)
        look(camera.resized(round(camera.width * shrink) or 1, round(camera.height * shrink) or 1))

    grid = VoxelGrid.around(probe.place, CORE * distance, EXTENT * distance, GRID_SIDE)
    points = np.concatenate([each.surface_points(POINT_STEP)[0] for each in maps])
    surface = zero_surface(Fusion(renderer.backend, maps, observer).field(grid, points))
    surface = smoothed(Surface(grid.to_world(surface.vertices), surface.quads))
    # Fusion also closes what no view shows, with sheets under the ground and a bulge under a table.
    surface = with_quads(surface, np.asarray((_shares_showing(surface, maps) > 0)[surface.quads].any(axis=1)))
    is_ceiling = _is_ceiling(surface, probe.place[2] + CORE * distance)
    parts = (with_quads(surface, kept) for kept in (~is_ceiling, is_ceiling))
    below, above = (with_quads(part, island_sizes(part) >= SMALLEST_ISLAND) for part in parts)
    return Proxy(below, above, _shares_showing(below, maps) >= EXPOSED_SHARE, EXTENT * distance)


def _shares_showing(surface: Surface, maps: Sequence[DepthMap]) -> NDArray[np.float64]:
    """Of the views that frame each vertex, the share that face it and have their own surface there."""
    points, normals = surface.vertices, vertex_normals(surface.vertices, surface.triangles)
    framed, seen = np.zeros((2, len(points)))
    for camera, depth in maps:
        x, y, z = camera.world_to_camera[:3, :3] @ points.T + camera.world_to_camera[:3, 3:]
        spread = 1 if camera.orthographic else np.maximum(z, camera.near)
        columns, rows = x / spread * camera.fx + camera.cx, y / spread * camera.fy + camera.cy
        is_inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
        inside = np.flatnonzero(is_inside & (z > camera.near))
        shown = depth[rows[inside].astype(np.intp), columns[inside].astype(np.intp)]
        faces = np.einsum("ij,ij->i", normals, camera.position - points) > 0
        framed[inside] += 1
        seen[inside] += faces[inside] & (np.abs(shown - z[inside]) < SAME_DEPTH * z[inside])
    shares: NDArray[np.float64] = seen / np.maximum(framed, 1)
    return shares


def _ring_directions() -> Iterator[Vector]:
    for ring, (up, count) in enumerate(RINGS):
        for around in 2 * np.pi * (np.arange(count) + ring / 2) / count:
            yield np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


def _camera(place: Vector, forward: Vector, near: float, zoom: float = 1.0) -> Camera:
    up = np.array([0.0, 0, 1] if abs(forward[2]) < 0.99 else [0.0, 1, 0])
    pose = looking(axes_towards(forward, up), place)
    half = VIEW_SIDE / 2
    return Camera(VIEW_SIDE, VIEW_SIDE, zoom * half, zoom * half, half, half, pose, near)


def _free_distance(faces: Sequence[DepthMap], direction: Vector) -> float:
    face = max(faces, key=lambda face: face.camera.world_to_camera[2, :3] @ direction)
    x, y, z = face.camera.world_to_camera[:3, :3] @ direction
    column, row = (min(int((1 + slope) * VIEW_SIDE / 2), VIEW_SIDE - 1) for slope in (x / z, y / z))
    return float(face.depth[row, column] / z) or np.inf


def _is_ceiling(surface: Surface, height: float) -> NDArray[np.bool_]:
    """Tells which quads face down from above `height`.

    A ceiling, or sky splats, would block every sun lamp.
    """
    a, b, c, d = surface.vertices[surface.quads.T]
    normals = np.cross(c - a, d - b)
    overhead: NDArray[np.bool_] = (normals[:, 2] < -0.3 * np.linalg.norm(normals, axis=1)) & (
        a[:, 2] > height
    )
    return overhead
