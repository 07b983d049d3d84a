"""How far a capture's cameras are from the true ones, and how unbroken their path is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blender_gs.capture.reader import read_capture

JUMP = 6  # times the steps around it


@dataclass(frozen=True, eq=False)
class Cameras:
    poses: Mapping[str, NDArray[np.float64]]  # from the camera to the world, by the photo's stem
    focal: float  # in widths of the photo


@dataclass(frozen=True)
class Errors:
    median: float  # of the positions, in percent of the true path's radius
    worst: float
    degrees: float  # the worst camera's direction
    focal: float  # in percent


def read_cameras(capture: Path, folder: Path | None = None) -> Cameras:
    """If the capture has photos both in `folder` and elsewhere, only the former."""
    views = [view for view in read_capture(capture).views if not view.lens or view.lens.face in {"", "front"}]
    views = [view for view in views if view.photo and view.photo.parent == folder] or views
    poses = {Path(view.photo_name).stem: np.linalg.inv(view.camera.world_to_camera) for view in views}
    return Cameras(poses, float(np.median([view.camera.fx / view.camera.width for view in views])))


def errors(found: Cameras, truth: Cameras) -> Errors:
    """After the similarity that fits best. The radius is the largest distance from the path's mean."""
    names = sorted(found.poses.keys() & truth.poses.keys())
    ours, true = (np.array([each.poses[name] for name in names]) for each in (found, truth))
    here, there = (poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0) for poses in (ours, true))
    here = here @ _nearest_rotation(there.T @ here).T
    here *= np.sum(here * there) / np.sum(here * here)
    misses = 100 * np.linalg.norm(here - there, axis=1) / np.linalg.norm(there, axis=1).max()
    # Directions get a fit of their own, since a straight path leaves the roll about itself open.
    turns = true[:, :3, :3] @ ours[:, :3, :3].mT
    cosines = ((turns * _nearest_rotation(turns.sum(axis=0))).sum(axis=(1, 2)) - 1) / 2
    degrees = np.degrees(np.arccos(cosines.min().clip(-1, 1)))
    return Errors(np.median(misses), misses.max(), degrees, 100 * (found.focal / truth.focal - 1))


def _nearest_rotation(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left * (1, 1, np.linalg.det(left @ right)) @ right)


def jumps(found: Cameras) -> int:
    """The steps, in the order of the names, that are far longer than those around them."""
    centres = np.array([found.poses[name][:3, 3] for name in sorted(found.poses)])
    steps = np.linalg.norm(np.diff(centres, axis=0), axis=1)
    around = [np.median(steps[max(index - 5, 0) : index + 6]) for index in range(len(steps))]
    return int(np.sum(steps > JUMP * np.maximum(around, np.median(steps))))
