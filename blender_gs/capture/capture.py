"""A capture: a scene's posed photos and sparse points, as plain values. Needs numpy alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.constants import DEFAULT_NEAR
from ..core.errors import UserError
from ..formats.names import plain

type Points = tuple[NDArray[np.float64], NDArray[np.uint8]]  # positions in a file's coordinates, and colours

NO_POINTS: Points = np.empty((0, 3)), np.empty((0, 3), np.uint8)
DEFAULT_LONG_SIDE = 1600  # of the photos in training
TEST_INTERVAL = 8  # as in the Mip-NeRF 360 benchmark
NEAR_PER_EXTENT = 0.05  # COLMAP scales models to an extent of about 5, which keeps the default near plane
# This many extents from zero, float32 no longer resolves the optimizer's last, smallest steps.
GEO_REFERENCED_EXTENTS = 100
NEAR_PER_DEPTH = 0.1
STRAY_CAMERA = 10  # times as far from the middle as three quarters of the cameras are
STRAY_POINT = 1e4  # times as far from the cameras as the typical point


@dataclass(frozen=True)
class Lens:
    """A distorting COLMAP camera model, on the pixel grid that it was calibrated for."""

    model: str
    width: int
    height: int
    params: tuple[float, ...]
    face: str = ""  # of the cube that a 360-degree photo is cut into


@dataclass(frozen=True, eq=False)
class View:
    name: str  # with forward slashes
    camera: Camera  # on the photo's pixel grid; with a lens, the pinhole part of its model
    photo: Path | None  # None if the file was not found
    lens: Lens | None = None
    mask: Path | None = None
    turn: int = 1  # the EXIF orientation that rotates the decoded photo to match the camera
    orientation: int = 1  # the EXIF orientation that would then show it upright
    warp: NDArray[np.float32] | None = None  # `lens.photo_warp`, in a capture read from a snapshot
    refined: Camera | None = None  # the camera as a training has refined it, at any resolution

    @property
    def photo_name(self) -> str:
        """The name of the photo's file, which all the cube faces of a 360-degree photo share."""
        face = self.lens and self.lens.face
        return "".join(self.name.rsplit(f"_{face}", 1)) if face else self.name


@dataclass(frozen=True, eq=False)
class Capture:
    path: Path
    views: tuple[View, ...]  # by name
    points: NDArray[np.float32]  # (n, 3); points and cameras are relative to `origin`
    colors: NDArray[np.uint8]  # (n, 3)
    origin: NDArray[np.float64]
    test_names: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()  # what the user should know of how it was read
    model: Path | None = None  # the folder or file under `path` that reads as this same capture

    @property
    def near(self) -> float:
        return self.views[0].camera.near

    def photographed(self) -> list[View]:
        """The views whose photo was found. There is at least one."""
        views = [view for view in self.views if view.photo]
        if not views:
            raise UserError(
                f"None of the photos of {self.path} was found, such as {self.views[0].name}. "
                "Put them in a folder named images there, or say where they are: "
                "--images on the command line, Relink in Blender."
            )
        return views

    def split(self) -> tuple[list[View], list[View]]:
        """The training views and the test views."""
        views = self.photographed()
        return (
            [view for view in views if view.name not in self.test_names],
            [view for view in views if view.name in self.test_names],
        )


def scene_extent(views: Sequence[View], points: NDArray[np.floating]) -> float:
    """1.1 times the cameras' largest distance from their mean: the length that rates and sizes scale by."""
    positions = poses_of(views)[:, :3, 3]
    positions = positions[~strays(positions)]
    centre = positions.mean(axis=0)
    radius = float(np.linalg.norm(positions - centre, axis=1).max())
    depth = _typical_distance(points, centre)
    # Cameras that all stand in one place say nothing of the scene's size. With no points to compare with,
    # that case is recognised by a spread as small as rounding errors.
    offset = centre - centre.round() if np.abs(centre).max() > GEO_REFERENCED_EXTENTS else centre
    least_radius = 1e-3 * depth or max(1e-4 * float(np.abs(offset).max()), 1e-7)
    return 1.1 * radius if radius > least_radius else depth or 1.0


def strays(positions: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Returns a mask of the cameras that the solver put far away.

    One of them would set the whole scene's scale.
    """
    distances = np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
    usual = np.percentile(distances, 75, method="lower")
    is_stray: NDArray[np.bool_] = (distances > STRAY_CAMERA * usual) & (usual > 0)
    return is_stray if is_stray.mean() <= 0.15 else np.zeros_like(is_stray)


def typical_depth(poses: NDArray[np.float64], points: NDArray[np.floating]) -> float:
    """The median depth of the points near the middle of the pictures, or 0 if none is there."""
    points = sample(points, 5000)
    depths = []
    for pose in sample(poses, 50):
        local = (points - pose[:3, 3]) @ pose[:3, :3]
        depths.append(local[np.hypot(local[:, 0], local[:, 1]) < 0.3 * local[:, 2], 2])
    return float(np.median(np.concatenate(depths))) if any(map(len, depths)) else 0.0


def sample[Rows: (NDArray[Any], Sequence[Any])](rows: Rows, most: int) -> Rows:
    return rows[:: len(rows) // most + 1]


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def assemble_capture(
    path: Path,
    views: Iterable[View],
    points: NDArray[np.float64],
    colors: NDArray[np.uint8],
    test_names: Iterable[str] = (),
    notes: Iterable[str] = (),
    model: Path | None = None,
) -> Capture:
    """A capture from views and points in a file's own coordinates. `test_names` name photos."""
    # macOS stores accents apart from their letters, which would change the order, and so the test photos.
    views = sorted((replace(view, name=plain(view.name)) for view in views), key=lambda view: view.name)
    if not views:
        raise UserError(f"{model or path} holds no posed photos. Align the photos, and export it again.")
    if twice := [first.name for first, second in pairwise(views) if first.name == second.name]:
        raise UserError(f"{model or path} lists the photo {twice[0]} twice. Remove one of the two.")
    notes = list(notes)
    if missing := [view.name for view in views if not view.photo]:
        notes.append(f"{len(missing)} of {len(views)} photos were not found: {listed(missing)}")

    poses = poses_of(views)
    centre = poses[~strays(poses[:, :3, 3]), :3, 3].mean(axis=0)
    extent = scene_extent(views, points)
    reach = STRAY_POINT * max(extent, _typical_distance(points, centre))
    with np.errstate(over="ignore", invalid="ignore"):
        is_near = np.logical_and.reduce([np.abs(points[:, axis] - centre[axis]) < reach for axis in range(3)])
    if not is_near.all():
        notes.append(f"{np.count_nonzero(~is_near)} points were left out as far off or not finite.")
        points, colors = points[is_near], colors[is_near]

    is_geo_referenced = np.abs(centre).max() > GEO_REFERENCED_EXTENTS * max(extent, 1.0)
    origin = centre.round() if is_geo_referenced else np.zeros(3)
    depth = typical_depth(poses, points) or np.inf
    near = min(DEFAULT_NEAR, NEAR_PER_EXTENT * extent, NEAR_PER_DEPTH * depth)
    tested = set(map(plain, test_names)) or set(sorted({view.photo_name for view in views})[::TEST_INTERVAL])
    return Capture(
        path,
        tuple(
            replace(view, camera=replace(relative_to(view.camera, origin), near=near, from_photo=True))
            for view in views
        ),
        np.subtract(points, origin, out=np.empty(points.shape, np.float32), casting="same_kind"),
        colors,
        origin,
        frozenset(view.name for view in views if view.photo_name in tested),
        tuple(notes),
        model,
    )


def relative_to(camera: Camera, origin: NDArray[np.float64]) -> Camera:
    """The same camera in coordinates whose zero lies at `origin`."""
    shift = np.eye(4)
    shift[:3, 3] = origin
    return replace(camera, world_to_camera=camera.world_to_camera @ shift)


def poses_of(views: Sequence[View]) -> NDArray[np.float64]:
    """The (n, 4, 4) camera-to-world matrices."""
    return np.asarray(np.linalg.inv([view.camera.world_to_camera for view in views]), np.float64)


def _typical_distance(points: NDArray[np.floating], centre: NDArray[np.float64]) -> float:
    distances = np.hypot.reduce(sample(points, 200_000) - centre, axis=1)
    distances = distances[np.isfinite(distances)]
    return float(np.median(distances)) if len(distances) else 0.0
