"""From splats to a textured mesh: depth maps, their fusion, a surface, its decimation and its texture."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise

import fast_simplification
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, Delaunay, KDTree

from ..core.camera import Camera
from ..core.errors import UserError
from ..core.progress import SILENT, Observer
from ..core.splats import Splats
from ..editing.viewpoints import Spread, likely_cameras
from ..formats.marks import upright_matrix
from ..kernels.backend import Backend
from ..raster.renderer import Instance, Renderer
from .depth_maps import Points, render_depth
from .fusion import Field, Fusion
from .grid import MARGIN, VoxelGrid
from .mesh import DEFAULT_FACES, DEFAULT_TEXTURE_SIZE, FACE_RANGE, NO_SURFACE, TEXTURE_SIZE_RANGE, Mesh
from .surface_nets import Surface, island_labels, island_sizes, make_well_composed, with_quads, zero_surface
from .texture import paint, unwrap

MOST_VIEWS, GUESSED_VIEWS = 100, 64
TAKING_TURNS = 0.7  # Under this cosine between one camera's axis and the next, they follow no smooth path.
RECENT_VIEWS = 12
GUESSED_SIDES = (96, 640)  # pixels; between these, a view has two for each splat
DEPTH_PIXELS = 24e6  # in all depth maps together
COLOR_PIXELS = 1.5e6  # in a view
MOST_ZOOM = 2  # Small views are drawn larger, since the splats know more than any one photo.
COATS = 2
MOST_VOXELS, VOXELS_PER_FACE = 150e6, 1000
MOST_SOLID_VOXELS = 40e6
FAR_FOOTPRINTS = 8  # A surface whose pixels are this many times the median size is distant background.
SMALLEST_ISLAND = 1 / 5000  # as a share of the whole surface
SMALLEST_PART = 0.02  # of the largest part's seen surface
TOLERANCE_VOXELS = 3
WALL_VOXELS = 2  # the thickness of a closed mesh behind a surface that was seen from one side

type Faces = NDArray[np.intp]


def make_mesh(
    splats: Splats,
    cameras: Sequence[Camera],
    backend: Backend,
    *,
    faces: int = DEFAULT_FACES,
    texture_size: int = DEFAULT_TEXTURE_SIZE,
    watertight: bool = False,
    observer: Observer = SILENT,
) -> Mesh:
    """Makes a textured mesh.

    `cameras` are the training cameras, and if there are none, likely ones are guessed.
    """
    for name, value, (least, most) in (
        ("face count", faces, FACE_RANGE),
        ("texture size", texture_size, TEXTURE_SIZE_RANGE),
    ):
        if not least <= value <= most:
            raise UserError(f"A mesh's {name} must be from {least:,} to {most:,}, and is {value:,}.")
    if not find_spec("xatlas"):
        raise UserError(
            "Meshes need xatlas, which has no ready build for this Python. Use Python 3.13, as blender.org's "
            "Blender does, or compile it: pip install xatlas"
        )
    if not len(splats := splats.without_sky()):
        raise UserError(NO_SURFACE)
    renderer = Renderer(backend)
    model = renderer.upload(splats)
    views = _spread_out(cameras) or _guessed_views(splats, Instance(model), renderer)

    plain, pixels = [Instance(replace(model, sh_degree=0))], DEPTH_PIXELS / len(views)
    maps = [
        render_depth(renderer, plain, _within(view, pixels), COATS)
        for view in observer.counted(views, "Rendering depths")
    ]
    fusion = Fusion(backend, maps, observer)
    points, footprints = fusion.agreed_points()
    if not len(points):
        raise UserError(NO_SURFACE)
    is_near = footprints < FAR_FOOTPRINTS * np.median(footprints)
    extract = _closed_surface if watertight else _open_surface
    grid, indices, triangles = extract(fusion, points[is_near], footprints[is_near], faces, observer)
    del fusion, maps, points

    # A voxel follows the size of a photo's pixel, so unwrapping in voxels gives near things more texels.
    observer.status("Unwrapping")
    uvs, vertices = unwrap(indices, triangles, texture_size), grid.to_world(indices)
    tolerances = TOLERANCE_VOXELS * grid.voxel_sizes(
        indices.astype(np.intp).clip(0, np.array(grid.shape) - 1)
    )
    texture = paint(
        renderer,
        Instance(model),
        [_within(view, COLOR_PIXELS) for view in views],
        vertices,
        tolerances,
        triangles,
        uvs,
        texture_size,
        observer,
    )
    return Mesh(
        vertices.astype(np.float32), triangles.astype(np.int32), uvs, texture, upright_matrix(splats)[:3, :3]
    )


def _open_surface(
    fusion: Fusion, points: Points, footprints: NDArray[np.float64], faces: int, observer: Observer
) -> tuple[VoxelGrid, Points, Faces]:
    """Returns the grid, and a mesh in voxel coordinates.

    Decimating in those leaves near things more faces.
    """
    voxels: float = min(MOST_VOXELS, VOXELS_PER_FACE * faces)
    while True:
        grid = _fitted_grid(points, footprints, voxels)
        surface = _without_crumbs(zero_surface(fusion.field(grid, points)))
        observer.status("Decimating")
        vertices, triangles = surface.vertices, surface.triangles
        if len(triangles) > faces:
            vertices, triangles = fast_simplification.simplify(vertices, triangles, target_count=faces)
        if len(triangles) <= faces:
            return grid, vertices, triangles
        # Decimation keeps holes and handles, so a ragged surface can stall. Larger voxels make fewer of them.
        voxels *= min(0.5, faces / len(triangles))


def _closed_surface(
    fusion: Fusion, points: Points, footprints: NDArray[np.float64], faces: int, observer: Observer
) -> tuple[VoxelGrid, Points, Faces]:
    """As `_open_surface`, but watertight.

    Decimation can pinch a closed surface, so the voxel size sets the face count instead.
    """
    side, best = math.sqrt(faces / 16), None  # of the grid, in voxels, less its empty margins
    for _ in range(6):
        grid = _fitted_grid(points, footprints, min((side + 2 * MARGIN) ** 3, MOST_SOLID_VOXELS))
        field, seen = fusion.solid_field(grid), grid.to_indices(points)
        _clear_outside_hull(field, seen)
        make_well_composed(field)
        surface = _seen_parts(_without_crumbs(zero_surface(field)), KDTree(seen))
        share = 2 * len(surface.quads) / faces
        if share <= 1 or best is None:
            is_at_limit = best is not None and best[0].shape == grid.shape
            best = grid, surface.vertices, surface.triangles
            if 0.85 < share <= 1 or is_at_limit:
                break
        side *= math.sqrt(0.93 / share)
    assert best
    return best


def _clear_outside_hull(field: Field, seen: Points) -> None:
    """Empties the field outside the convex hull of the seen surface.

    Otherwise all that an object hides from the cameras would count as solid.
    """
    corners = seen[ConvexHull(seen, qhull_options="QJ").vertices]  # QJ lets the points lie in one plane.
    padded = (corners[:, None] + WALL_VOXELS * np.vstack([np.eye(3), -np.eye(3)])).reshape(-1, 3)
    hull, solid = Delaunay(padded[ConvexHull(padded).vertices]), np.argwhere(field < 0)
    field[tuple(solid[hull.find_simplex(solid) < 0].T)] = 1


def _fitted_grid(points: Points, footprints: NDArray[np.float64], most_voxels: float) -> VoxelGrid:
    step = len(points) // 200_000 + 1
    return VoxelGrid.fitting(points[::step], footprints[::step], most_voxels)


def _without_crumbs(surface: Surface) -> Surface:
    if not len(surface.quads):
        raise UserError(NO_SURFACE)
    sizes = island_sizes(surface)
    return with_quads(surface, sizes >= min(SMALLEST_ISLAND * len(sizes), float(sizes.max())))


def _seen_parts(surface: Surface, seen: KDTree) -> Surface:
    """Drops specks, which cannot be printed, and closed parts that no photo shows."""
    distances, _ = seen.query(surface.vertices[surface.quads[:, 0]], distance_upper_bound=TOLERANCE_VOXELS)
    labels = island_labels(surface)
    seen_quads = np.bincount(labels, np.isfinite(distances))
    return with_quads(surface, (seen_quads >= SMALLEST_PART * seen_quads.max())[labels])


def _spread_out(cameras: Sequence[Camera]) -> list[Camera]:
    """Takes at most MOST_VIEWS, at even steps along the cameras' order."""
    if len(cameras) <= MOST_VIEWS:
        return list(cameras)
    chosen = np.linspace(0, len(cameras) - 1, MOST_VIEWS, dtype=int)
    axes = np.array([camera.world_to_camera[2, :3] for camera in cameras])
    # A panorama's faces, or a rig's cameras, take turns in the order, and even steps would meet the same few.
    # So each step takes the camera that looks farthest away from the last ones.
    if np.median(np.vecdot(axes[:-1], axes[1:])) < TAKING_TURNS:
        ends = np.linspace(0, len(cameras), MOST_VIEWS + 1, dtype=int)
        for step, (first, end) in enumerate(pairwise(ends)):
            recent = axes[chosen[max(step - RECENT_VIEWS, 0) : step]]
            chosen[step] = first + (axes[first:end] @ recent.T).clip(0).sum(axis=1).argmin()
    return [cameras[index] for index in chosen]


def _guessed_views(splats: Splats, instance: Instance, renderer: Renderer) -> list[Camera]:
    guesses = likely_cameras(Spread.of(splats.positions), instance.model, renderer, GUESSED_VIEWS)
    side = int(np.clip(math.sqrt(2 * len(splats)), *GUESSED_SIDES))
    return [camera.resized(side, side) for camera in guesses]


def _within(camera: Camera, pixels: float) -> Camera:
    zoom = min(MOST_ZOOM, math.sqrt(pixels / (camera.width * camera.height)))
    return camera.resized(math.ceil(zoom * camera.width), math.ceil(zoom * camera.height))
