"""Writing a solution into the capture: the model, the masks of fixtures, and the overview."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from PIL import Image, ImageChops

from ...core.progress import Observer
from ..finder import OVERVIEW
from ..upright import up_direction
from . import gps
from .features import Keypoints
from .fixtures import Fixture
from .links import Array
from .overview import overview, save_overview
from .scene import placed_shots, points_seen, poses_of, turning
from .shot import Shot
from .staging import name_in_capture, users_mask
from .workspace import Workspace

LEAST_TURNING = 1.5  # degrees, for far things to move in the frame


def orient(model: Any, shots: Sequence[Shot], observer: Observer) -> Array:
    """Scales the model to metres if GPS allows, and otherwise to COLMAP's usual size.

    Returns its up direction.
    """
    model.normalize()
    placed = placed_shots(model)
    rotations, centres = (each[placed] for each in poses_of(model, len(shots)))
    poses = np.tile(np.eye(4), (len(placed), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations.mT * (1, -1, -1), centres  # as Blender's cameras
    depth = np.median(np.linalg.norm(points_seen(model, placed[0]) - centres[0], axis=1))
    up = up_direction(poses, [shots[index].orientation for index in placed], float(depth))
    alignment = gps.align(centres, up, gps.local_places(shots)[placed])
    if alignment is None:
        return up
    model.transform(pycolmap.Sim3d(alignment.scale, pycolmap.Rotation3d(alignment.rotation), alignment.shift))
    observer.note(f"GPS gave the size in metres, and north. Its fixes fit to {alignment.error:.1f} m.")
    return np.array([0.0, 0.0, 1.0])


def write_overview(model: Any, shots: Sequence[Shot], up: Array, space: Workspace) -> None:
    points = list(model.points3D.values())
    places, colors = np.array([point.xyz for point in points]), np.array([point.color for point in points])
    picture = overview(shots, *poses_of(model, len(shots)), up, places, colors)
    save_overview(picture, space.capture / OVERVIEW)


def color_points(model: Any, keypoints: Sequence[Keypoints]) -> None:
    for point in model.points3D.values():
        middle = point.track.element(point.track.length() // 2)
        point.color = keypoints[middle.image_id - 1].colors[middle.point2D_idx]


def write_masks(
    model: Any, shots: Sequence[Shot], fixtures: Sequence[Fixture], space: Workspace, *, copy: bool
) -> int:
    """Masks what is fixed in the frame, and returns how many photos got a mask.

    The user's own masks are changed only in their copies.
    """
    rotations, count = poses_of(model, len(shots))[0], 0
    for found in fixtures:
        fixture = found if turning(rotations[found.shots]) > LEAST_TURNING else found.at_the_rim()
        for index in found.shots:
            shot = shots[index]
            if fixture is None or (shot.mask and not copy):
                continue
            keep = Image.fromarray(~fixture.hides(space, index)).convert("L").resize(shot.working_size, 0)
            stem = space.capture / "masks" / name_in_capture(shot, copy=copy)
            stem.parent.mkdir(parents=True, exist_ok=True)
            if shot.mask and (own := users_mask(shot)):
                keep = ImageChops.darker(own, keep.resize(own.size))
                Path(f"{stem}{shot.mask.suffix}").unlink(missing_ok=True)
            keep.save(f"{stem}.png", compress_level=1)
            count += 1
    return count


def write_model(model: Any, shots: Sequence[Shot], folder: Path, *, copy: bool) -> Any:
    """Writes the model with the photos' own names and sizes, in place of the working
    copies', and returns it.
    """
    written, rows = pycolmap.Reconstruction(), {}
    for index in placed_shots(model):
        image, shot = model.image(index + 1), shots[index]
        if not written.exists_camera(image.camera_id):
            written.add_camera_with_trivial_rig(_at_full_size(image.camera, shot))
        # Keypoints that show no point are most of a model's size, and of no use without their descriptors.
        rows[index + 1] = {old: new for new, old in enumerate(image.get_observation_point2D_idxs())}
        places = (
            np.array([point.xy for point in image.get_observation_points2D()]).reshape(-1, 2) / shot.scale
        )
        own = pycolmap.Image(name_in_capture(shot, copy=copy), places, image.camera_id, index + 1)
        written.add_image_with_trivial_frame(own, image.cam_from_world())
    for point in model.points3D.values():
        track = pycolmap.Track()
        for element in point.track.elements:
            track.add_element(element.image_id, rows[element.image_id][element.point2D_idx])
        written.add_point3D(point.xyz, track, point.color)
    written.update_point_3d_errors()
    folder.mkdir(parents=True, exist_ok=True)
    written.write_binary(folder)
    return written


def _at_full_size(camera: Any, shot: Shot) -> Any:
    params = np.array(camera.params)
    params[[*camera.focal_length_idxs(), *camera.principal_point_idxs()]] /= shot.scale
    width, height = shot.size
    params = np.array(shot.size) if camera.is_spherical() else params
    return pycolmap.Camera(
        camera_id=camera.camera_id, model=camera.model, width=width, height=height, params=params
    )
