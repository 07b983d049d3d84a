"""A web page's camera for splats that come with none of their own: an orbit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..capture.upright import up_direction
from ..core.camera import Camera
from ..core.reshape import transformed, turn_to_z
from ..core.splats import Splats
from ..formats.page import Presentation
from .moves import looking_at, orbit
from .subject import find_subject

FRAMES, WIDTH, HEIGHT = 288, 1600, 1200


def orbiting(splats: Splats, photos: Sequence[Camera] = ()) -> Presentation:
    """Without the photos' cameras, -Y is taken to be roughly up."""
    up = np.array([0.0, -1, 0])
    if photos:
        poses = np.array([photo.camera_to_world for photo in photos]) * [1, -1, -1, 1]
        depth = np.linalg.norm(poses[:, :3, 3] - np.nanmedian(splats.positions, axis=0), axis=1).mean()
        up = up_direction(poses, [1] * len(photos), float(depth))
    upright = np.eye(4)
    upright[:3, :3] = turn_to_z(up)
    views = [replace(photo, world_to_camera=photo.world_to_camera @ upright.T) for photo in photos]
    subject = find_subject(transformed(splats.with_sh_degree(0), upright), views)
    move = orbit(subject, views, WIDTH / HEIGHT, FRAMES)
    lens = (move.focal * WIDTH, move.focal * WIDTH, WIDTH / 2, HEIGHT / 2)
    to_cameras = (np.linalg.inv(looking_at(eye, subject.centre, move.up)) @ upright for eye in move.eyes)
    return Presentation(
        [Camera(WIDTH, HEIGHT, *lens, pose) for pose in to_cameras], move.up @ upright[:3, :3]
    )
