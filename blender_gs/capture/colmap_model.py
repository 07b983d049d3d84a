"""The tables of a COLMAP model, whichever form they were stored in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pycolmap
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.checks import check_camera
from ..core.errors import UserError
from .capture import Lens, View

type Points = tuple[NDArray[np.float64], NDArray[np.uint8]]

REDO = "Copy or export the model again."


class Pose(NamedTuple):
    name: str
    camera_id: int
    numbers: Sequence[float]  # the world in the camera: a quaternion wxyz, and a translation


@dataclass(frozen=True)
class ModelFiles:
    cameras: Path
    images: Path
    points: Path | None


@cache
def camera_models() -> dict[str, Any]:
    """An example of each model that pycolmap knows, by name."""
    names = pycolmap.CameraModelId.__members__.keys() - {"INVALID"}
    return {name: pycolmap.Camera.create_from_model_name(1, name, 1.0, 1, 1) for name in names}


def posed_views(files: ModelFiles, lenses: Mapping[int, Lens], poses: Sequence[Pose]) -> list[View]:
    """Rigs and frames are not needed, since every image holds its own pose too."""
    intrinsics = {key: _intrinsics(files.cameras, key, lens) for key, lens in lenses.items()}
    views = []
    for name, camera_id, numbers in poses:
        if camera_id not in lenses:
            raise UserError(f"{name} uses camera {camera_id}, which {files.cameras} does not list. {REDO}")
        length = np.hypot.reduce(numbers[:4])
        if not (np.isfinite(numbers).all() and length > 0):
            raise UserError(f"{files.images}: the pose of {name} is not a rotation and a translation. {REDO}")
        pose = np.eye(4)
        pose[:3, :3] = pycolmap.Rotation3d(np.array([*numbers[1:4], numbers[0]]) / length).matrix()
        pose[:3, 3] = numbers[4:]
        pinhole, lens = intrinsics[camera_id]
        views.append(View(name.replace("\\", "/"), Camera(*pinhole, pose), None, lens))
    return views


def _intrinsics(
    path: Path, key: int, lens: Lens
) -> tuple[tuple[int, int, float, float, float, float], Lens | None]:
    example, size = camera_models()[lens.model], (lens.width, lens.height)
    if example.is_spherical():
        fx = fy = lens.width / (2 * np.pi)
        cx, cy = lens.width / 2, lens.height / 2
    else:
        fx, fy = (lens.params[example.focal_length_idxs()[end]] for end in (0, -1))
        cx, cy = (lens.params[index] for index in example.principal_point_idxs())
    try:
        check_camera(f"camera {key}", Camera(*size, fx, fy, cx, cy, np.eye(4)))
        if not np.isfinite(lens.params).all():
            raise ValueError(f"camera {key} has no valid distortion")
    except ValueError as error:
        raise UserError(f"{path}: {error}. {REDO}") from error
    # A fisheye bends lines even when its coefficients are all zero.
    bends = not example.is_perspective_pinhole() or any(lens.params[at] for at in example.extra_params_idxs())
    return (*size, fx, fy, cx, cy), lens if bends else None
