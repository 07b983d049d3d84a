"""A web page's camera for splats that come with none of their own: an orbit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..capture.upright import up_direction
from ..core.camera import Camera
from ..core.reshape import transformed, turn_to_z
from ..core.splats import Splats
from ..formats.page import Presentation
from .moves import orbit
from .subject import Array, find_subject

FRAMES, WIDTH, HEIGHT = 288, 1600, 1200


def orbiting(splats: Splats, photos: Sequence[Camera] = ()) -> Presentation:
    upright, views = stood_up(splats, photos)
    subject = find_subject(transformed(splats.with_sh_degree(0), upright), views)
    move = orbit(subject, views, WIDTH / HEIGHT, FRAMES)
    cameras = [
        replace(camera, world_to_camera=camera.world_to_camera @ upright)
        for camera in move.cameras(WIDTH, HEIGHT)
    ]
    return Presentation(cameras, move.up @ upright[:3, :3])


def stood_up(splats: Splats, photos: Sequence[Camera]) -> tuple[Array, list[Camera]]:
    """The 4x4 turn that makes Z up, and the photos' cameras after it. With none, -Y is taken to be up."""
    up = np.array([0.0, -1, 0])
    if photos:
        poses = np.array([photo.camera_to_world for photo in photos]) * [1, -1, -1, 1]
        offsets = poses[:, :3, 3] - np.nanmedian(splats.positions, axis=0)
        up = up_direction(poses, [1] * len(photos), float(np.linalg.norm(offsets, axis=1).mean()))
    upright = np.eye(4)
    upright[:3, :3] = turn_to_z(up)
    return upright, [replace(photo, world_to_camera=photo.world_to_camera @ upright.T) for photo in photos]
