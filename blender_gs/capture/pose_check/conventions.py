"""The ways in which a program may have written its poses, other than the way that the file's format says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...core.camera import CUBE_FACES
from ..capture import Capture, View, assemble_capture, relative_to
from ..transforms import FLIP_Y_Z

type Array = NDArray[np.float64]

SAME_AXES, OPENGL_AXES = "+x+y+z", "+x-y-z"
# Each names where the new x, y and z come from. The likeliest come first.
AXES = tuple(
    dict.fromkeys(
        [SAME_AXES, OPENGL_AXES]
        + [
            "".join(sign + name for sign, name in zip(signs, order, strict=True))
            for order in permutations("xyz")
            for signs in product("+-", repeat=3)
        ]
    )
)
# By how many places a quaternion's four numbers were rolled, as between w x y z and x y z w.
QUATERNION_ROLLS = (0, 1, -1)
# For a pose with the rotation R and the translation t, the camera's position is t, -R't or -Rt.
POSITIONS = ("t", "-R't", "-Rt")


@dataclass(frozen=True)
class Convention:
    """How to read a file's poses and points. The default is the way that its format says."""

    camera_axes: str = SAME_AXES
    transposed: bool = False  # the rotations
    position: str | None = None  # one of POSITIONS
    quaternion_roll: int = 0
    point_axes: str | None = SAME_AXES  # None leaves the points out


@dataclass(frozen=True, eq=False)
class StoredPoses:
    """The numbers of some poses as their file holds them, before the reader interpreted them."""

    matrices: Array  # (n, 4, 4)
    is_json: bool  # then they are meant as OpenGL's camera-to-world, and otherwise as OpenCV's inverse
    faces: Array  # (n, 3, 3): the turn from a 360-degree photo to the view's face of it, or the identity

    @classmethod
    def of(cls, capture: Capture, views: Sequence[View]) -> Self:
        faces = np.array(
            [CUBE_FACES[(view.lens and view.lens.face) or "front"] for view in views], np.float64
        )
        matrices = np.array([relative_to(view.camera, -capture.origin).world_to_camera for view in views])
        matrices[:, :3] = faces.mT @ matrices[:, :3]
        is_json = bool(capture.model and capture.model.suffix.lower() == ".json")
        return cls(np.linalg.inv(matrices) @ FLIP_Y_Z if is_json else matrices, is_json, faces)

    @property
    def usual_position(self) -> str:
        return "t" if self.is_json else "-R't"

    def read_as(self, convention: Convention) -> tuple[Array, Array]:
        """The rotations from camera to world, which may be reflections, and the positions."""
        stored, translations = self.matrices[:, :3, :3], self.matrices[:, :3, 3]
        if convention.quaternion_roll:
            stored = _with_quaternions_rolled(stored, convention.quaternion_roll)
        position = convention.position or self.usual_position
        factors = {"t": np.eye(3), "-R't": -stored.mT, "-Rt": -stored}[position]
        rotations = stored if self.is_json != convention.transposed else stored.mT
        rotations = rotations @ FLIP_Y_Z[:3, :3] if self.is_json else rotations
        rotations = rotations @ axes_matrix(convention.camera_axes).T @ self.faces.mT
        return rotations, (factors @ translations[..., None])[..., 0]

    def conventions(self) -> Iterator[Convention]:
        """All the ways to read them, with the likelier first among those of equally many mistakes."""
        other = "-R't" if self.is_json else "t"
        layouts = ((False, None), (True, other), (False, other), (True, "-Rt"), (True, None), (False, "-Rt"))
        for roll, axes, (transposed, position) in product(QUATERNION_ROLLS, AXES, layouts):
            yield Convention(axes, transposed, position, roll)

    def mistakes(self, convention: Convention) -> list[str]:
        """What the convention corrects in the poses, in words."""
        found = []
        if convention.quaternion_roll:
            found.append("quaternions in the wrong order (x y z w against w x y z)")
        if convention.transposed and convention.position == ("-R't" if self.is_json else "t"):
            found.append(f"inverted poses ({'world-to-camera' if self.is_json else 'camera-to-world'})")
        elif convention.transposed:
            found.append("transposed rotations")
        elif convention.position:
            found.append("the cameras' positions and translations mixed up")
        if convention.camera_axes == OPENGL_AXES:
            actual, expected = ("OpenCV", "OpenGL") if self.is_json else ("OpenGL", "OpenCV")
            found.append(f"{actual}'s camera axes in place of {expected}'s")
        elif convention.camera_axes != SAME_AXES:
            found.append(f"other camera axes ({convention.camera_axes})")
        return found


def axes_matrix(axes: str) -> Array:
    signs, names = [[int(f"{sign}1")] for sign in axes[::2]], axes[1::2]
    return np.asarray(signs * np.eye(3)[["xyz".index(name) for name in names]])


def right_handed(rotations: Array, positions: Array) -> tuple[Array, Array]:
    """Poses that are reflections see a mirror image of the scene. Negating the world mirrors it back."""
    sign = -1 if np.linalg.det(rotations).mean() < 0 else 1
    return sign * rotations, sign * positions


def read_as(capture: Capture, convention: Convention | None) -> Capture:
    """The capture that its files would have given, had they kept to their format. None changes nothing."""
    if convention is None:
        return capture
    poses = np.tile(np.eye(4), (len(capture.views), 1, 1))
    stored = StoredPoses.of(capture, capture.views)
    poses[:, :3, :3], poses[:, :3, 3] = right_handed(*stored.read_as(convention))
    views = [
        replace(view, camera=replace(view.camera, world_to_camera=inverse))
        for view, inverse in zip(capture.views, np.linalg.inv(poses), strict=True)
    ]
    points, colors = np.empty((0, 3)), capture.colors[:0]
    if convention.point_axes:
        points, colors = (
            (capture.points + capture.origin) @ axes_matrix(convention.point_axes).T,
            capture.colors,
        )
    moved = assemble_capture(capture.path, views, points, colors)
    return replace(capture, views=moved.views, points=moved.points, colors=moved.colors, origin=moved.origin)


def _with_quaternions_rolled(rotations: Array, places: int) -> Array:
    import pycolmap

    quaternions = np.array([pycolmap.Rotation3d(rotation).quat for rotation in rotations])
    quaternions /= np.linalg.norm(quaternions, axis=1, keepdims=True)  # a reflection gives one of any length
    return np.array([pycolmap.Rotation3d(np.roll(each, places)).matrix() for each in quaternions])
