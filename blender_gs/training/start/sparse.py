"""First splats from the capture's sparse points, or from random ones."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ...capture.poses import meeting_point
from ...core.camera import Camera
from ...core.splats import SH_DC, Splats

NEIGHBOURS = 3
SMALLEST_SCALE = 6e-5  # in scene extents, for points that coincide
RANDOM_DEPTHS = (0.5, 1.5)  # times the distance to what the cameras look at


def sparse_splats(
    points: NDArray[np.float32], colors: NDArray[np.float32], extent: float, opacity: float
) -> Splats:
    """Returns a round splat for each point, sized by the distance to its neighbours."""
    count = len(points)
    scales = _neighbour_distances(points).clip(SMALLEST_SCALE * extent, extent)
    return Splats(
        positions=points,
        log_scales=np.log(scales).astype(np.float32)[:, None].repeat(3, axis=1),
        rotations=np.tile(np.array([1, 0, 0, 0], np.float32), (count, 1)),
        opacity_logits=np.full(count, logit(opacity), np.float32),
        sh=((colors - 0.5) / SH_DC).astype(np.float32)[:, None],
    )


def flat_splats(
    positions: NDArray[np.floating],
    normals: NDArray[np.float32],
    colors: NDArray[np.floating],
    widths: NDArray[np.floating],
    thickness: float,
    opacity: float,
) -> Splats:
    """Round discs. Their thickness is a share of their width."""
    # The shortest turn from the z axis to the normal, taken on the side where that is well defined.
    x, y, z = normals.T * np.where(normals[:, 2] >= 0, np.float32(1), np.float32(-1))
    return Splats(
        positions=np.asarray(positions, np.float32),
        log_scales=np.log(widths[:, None] * np.array([1, 1, thickness], np.float32), dtype=np.float32),
        rotations=np.stack([1 + z, -y, x, np.zeros_like(z)], axis=1) / np.sqrt(2 + 2 * z)[:, None],
        opacity_logits=np.full(len(positions), logit(opacity), np.float32),
        sh=np.asarray((colors - 0.5) / SH_DC, np.float32)[:, None],
    )


def logit(opacity: float) -> float:
    return math.log(opacity / (1 - opacity))


def _neighbour_distances(points: NDArray[np.float32]) -> NDArray[np.float64]:
    """Returns each point's root mean square distance to its nearest neighbours."""
    # A tree cannot divide equal points, and would compare them all with each other.
    rows = np.ascontiguousarray(points).view("V12").ravel()
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
    distinct = points[first]
    distances, _ = KDTree(distinct, balanced_tree=False).query(distinct, NEIGHBOURS + 1, workers=-1)
    spacing: NDArray[np.float64] = np.sqrt(np.square(distances[:, 1:]).mean(axis=1))
    return spacing[inverse]


def random_points(
    cameras: Sequence[Camera], distance: float, count: int, random: np.random.Generator
) -> NDArray[np.float32]:
    """Points inside the cameras' views, so that the capture's place and scale do not matter."""
    poses = np.array([camera.camera_to_world for camera in cameras])
    corners = np.array([(-camera.cx / camera.fx, -camera.cy / camera.fy) for camera in cameras])
    spans = np.array([(camera.width / camera.fx, camera.height / camera.fy) for camera in cameras])
    owner = random.integers(len(cameras), size=count)
    slopes = corners[owner] + spans[owner] * random.random((count, 2))
    depths = distance * random.uniform(*RANDOM_DEPTHS, (count, 1))
    local = np.hstack([slopes * depths, depths, np.ones_like(depths)])
    points: NDArray[np.float32] = np.einsum("nij,nj->ni", poses[owner, :3], local).astype(np.float32)
    return points


def subject_distance(cameras: Sequence[Camera], extent: float) -> float:
    """How far ahead of the cameras their axes come closest to meeting, and at least one extent."""
    poses = np.array([camera.camera_to_world for camera in cameras])
    positions, axes = poses[:, :3, 3], poses[:, :3, 2]
    return max(float(np.median(((meeting_point(positions, axes) - positions) * axes).sum(axis=1))), extent)
