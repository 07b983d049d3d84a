"""The mistakes that converters make, written without the code that corrects them."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from blender_gs.capture.capture import assemble_capture

FLIP = np.diag([1.0, -1, -1, 1])
MIRROR = np.diag([-1.0, 1, 1, 1])
Z_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
ROS_AXES = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def _with(pose, rotation=None, translation=None):
    pose = pose.copy()
    pose[:3, :3] = pose[:3, :3] if rotation is None else rotation
    pose[:3, 3] = pose[:3, 3] if translation is None else translation
    return pose


def _scalar_last(pose):
    written = Rotation.from_matrix(pose[:3, :3]).as_quat()
    return _with(pose, Rotation.from_quat(written, scalar_first=True).as_matrix())


# Each takes the matrix that a file should hold to the one that it does, with a word of the expected note.
COLMAP_MISTAKES = {
    "opengl": (lambda pose: FLIP @ pose, "OpenGL"),
    "inverted": (np.linalg.inv, "inverted"),
    "blender's matrix": (lambda pose: np.linalg.inv(pose) @ FLIP, "inverted"),
    "transposed": (lambda pose: _with(pose, pose[:3, :3].T), "transposed"),
    "position": (lambda pose: _with(pose, translation=np.linalg.inv(pose)[:3, 3]), "positions"),
    "xyzw": (_scalar_last, "quaternions"),
    "ros": (lambda pose: ROS_AXES @ pose, "camera axes"),
}
JSON_MISTAKES = {
    "opencv": (lambda pose: pose @ FLIP, "OpenCV"),
    "world to camera": (lambda pose: FLIP @ np.linalg.inv(pose), "inverted"),
    "transposed json": (lambda pose: _with(pose, pose[:3, :3].T), "transposed"),
    "y down": (lambda pose: pose @ np.diag([1, -1, 1, 1]), "camera axes"),
}


def miswritten(capture, mistake=lambda pose: pose, *, is_json=False, points=None):
    """What the readers give for such a file."""

    def read(world_to_camera):
        if is_json:
            return np.linalg.inv(mistake(np.linalg.inv(world_to_camera) @ FLIP) @ FLIP)
        return mistake(world_to_camera)

    views = [
        replace(view, camera=replace(view.camera, world_to_camera=read(view.camera.world_to_camera)))
        for view in capture.views
    ]
    points = np.float64(capture.points if points is None else points)
    model = capture.path / ("transforms.json" if is_json else "sparse")
    return assemble_capture(capture.path, views, points, capture.colors[: len(points)], model=model)


def shaken(degrees, seed=0):
    """Turns each camera at random, by so many degrees about each axis."""
    random = np.random.default_rng(seed)

    def shake(pose):
        turn = Rotation.from_rotvec(random.normal(0, degrees, 3), degrees=True).as_matrix()
        return _with(np.eye(4), turn) @ pose

    return shake
