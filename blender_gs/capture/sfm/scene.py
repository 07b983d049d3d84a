"""The solver's input, and its conversion to and from pycolmap's types.

Shot i is pycolmap's image i + 1 and frame i + 1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pycolmap

from .features import Keypoints
from .links import Array, Link
from .shot import Shot


@dataclass(frozen=True, eq=False)
class Evidence:
    shots: Sequence[Shot]
    keypoints: Sequence[Keypoints]
    cameras: Sequence[Any]  # each shot's
    links: Sequence[Link]
    doubted: Sequence[Link] = ()  # links that were set aside, because their rotations contradict the others


def unposed_model(cameras: Sequence[Any], places: Iterable[Array]) -> Any:
    """An image for each shot, with keypoints at these places."""
    model = pycolmap.Reconstruction()
    for index, (camera, keypoints) in enumerate(zip(cameras, places, strict=True)):
        if not model.exists_camera(camera.camera_id):
            model.add_camera_with_trivial_rig(camera)
        image = pycolmap.Image(str(index), keypoints, camera.camera_id, index + 1)
        model.add_image_with_trivial_frame(image)
    return model


def database_cache(evidence: Evidence) -> Any:
    model = unposed_model(evidence.cameras, (each.places for each in evidence.keypoints))
    with pycolmap.Database.open(":memory:") as database:
        for camera in model.cameras.values():
            database.write_camera(camera, use_camera_id=True)
            database.write_rig(model.rig(camera.camera_id), use_rig_id=True)
        for key, each in enumerate(evidence.keypoints, start=1):
            database.write_frame(model.frame(key), use_frame_id=True)
            database.write_image(model.image(key), use_image_id=True)
            database.write_keypoints(key, each.places.astype(np.float32))
        for link in evidence.links:
            geometry = pycolmap.TwoViewGeometry()
            geometry.config = pycolmap.TwoViewGeometryConfiguration.CALIBRATED
            geometry.inlier_matches = link.rows.astype(np.uint32)
            database.write_two_view_geometry(link.first + 1, link.second + 1, geometry)
        return pycolmap.DatabaseCache.create(database, pycolmap.DatabaseCacheOptions(load_all_images=True))


def placed_shots(model: Any) -> list[int]:
    return sorted(key - 1 for key in model.reg_image_ids())


def cameras_in(model: Any, cameras: Sequence[Any]) -> list[Any]:
    """Each shot's camera as the model has refined it, if it has."""
    return [model.camera(each.camera_id) if model.exists_camera(each.camera_id) else each for each in cameras]


def poses_of(model: Any, count: int) -> tuple[Array, Array]:
    """Each shot's rotation from the world and its centre, or NaN."""
    rotations, centres = np.full((count, 3, 3), np.nan), np.full((count, 3), np.nan)
    for index in placed_shots(model):
        image = model.image(index + 1)
        rotations[index], centres[index] = image.cam_from_world().rotation.matrix(), image.projection_center()
    return rotations, centres


def points_seen(model: Any, index: int) -> Array:
    seen = model.image(index + 1).get_observation_points2D()
    return np.array([model.point3D(point.point3D_id).xyz for point in seen])


def turning(rotations: Array) -> float:
    """How far the cameras typically look away from their mean direction, in degrees."""
    forwards = rotations[np.isfinite(rotations[:, 0, 0]), 2]
    return (
        float(np.degrees(np.arccos(np.linalg.norm(forwards.mean(axis=0)).clip(max=1))))
        if len(forwards)
        else 0
    )
