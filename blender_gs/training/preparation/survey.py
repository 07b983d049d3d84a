"""How far a scene is from its cameras, and how much ground they cover."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import sample
from ...core.camera import Camera
from ..settings.box import Box
from ..stereo.view_selection import depths_in_frame, frame_points, is_in_frame, sampled, to_frame

SAMPLED_PHOTOS = 200
FARTHEST_VIEW = 2  # times a photo's own depth; from farther away, the detail that it shows is lost
BOX_RAYS = 12  # across a frame


def scene_distance(cameras: Sequence[Camera], points: NDArray[np.float32]) -> float | None:
    """The median depth across whole frames. None if most photos show too few points to tell."""
    points, cameras = sampled(points, len(cameras)), sample(cameras, SAMPLED_PHOTOS)
    depths = [
        np.median(found) for camera in cameras if len(found := depths_in_frame(to_frame(camera), points))
    ]
    return float(np.median(depths)) if 2 * len(depths) > len(cameras) else None


def ground(cameras: Sequence[Camera], points: NDArray[np.float32], distance: float) -> float:
    """Returns how many photos it would take to show each part of the scene once: a few for an orbit, and many
    for a drone survey.
    """
    points, projections = sampled(points, len(cameras)), np.array([to_frame(camera) for camera in cameras])
    shares = []
    for own in sample(projections, SAMPLED_PHOTOS):
        depth = float(np.median(found)) if len(found := depths_in_frame(own, points)) else distance
        seen = np.einsum("vij,pj->vpi", projections, frame_points(own, depth))
        views = (is_in_frame(seen) & (seen[..., 2] < FARTHEST_VIEW * depth)).sum(axis=0)
        shares.append(1 / np.median(views))
    return len(cameras) * float(np.mean(shares))


def neighbourhood(cameras: Sequence[Camera], centre: int, share: float) -> list[int]:
    """Returns the indices of that share of the cameras which lie nearest to camera number `centre`."""
    positions = np.array([camera.position for camera in cameras])
    nearest = np.linalg.norm(positions - positions[centre], axis=1).argsort(kind="stable")
    return sorted(nearest[: round(share * len(cameras))].tolist())


def faces(camera: Camera, box: Box) -> bool:
    """Whether any of the box is in the frame."""
    projection = to_frame(camera) @ box.to_capture
    if is_in_frame(projection[:, 3]):
        return True
    to_cube, steps = np.linalg.inv(projection)[:3], np.linspace(-1, 1, BOX_RAYS)
    rays = np.stack([*np.meshgrid(steps, steps), np.ones((BOX_RAYS, BOX_RAYS))], axis=-1) @ to_cube[:, :3].T
    crossings = (np.array([-1, 1])[:, None, None, None] - to_cube[:, 3]) / np.where(rays == 0, 1e-30, rays)
    entries, exits = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
    return bool((exits > entries.clip(min=0)).any())
