"""An editable camera move: a camera that travels along a curve and looks at an empty."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import bpy
import numpy as np

from ..capture import poses
from ..capture.poses import Array
from ..core.errors import UserError

ORBIT_POINTS = 8  # with automatic handles, round to a tenth of a percent
CURVE_RESOLUTION = 64  # the camera moves along the curve's polyline


@dataclass(frozen=True)
class Move:
    eyes: Array  # (n, 3) in the world
    targets: Array  # one for each eye, or one for all
    closed: bool = False


def move_through(camera_poses: Array, depth: float) -> Move:
    distances = poses.distances_along(poses.positions(camera_poses))
    if distances[-1] <= 1e-4 * depth:
        raise UserError("A path through cameras needs two that stand in different places.")
    # Two stops in one place would get one keyframe, and a kink in the curve.
    apart = np.diff(distances, prepend=-math.inf) > 1e-6 * distances[-1]
    stops = poses.stops(camera_poses[apart])
    return Move(poses.positions(stops), poses.positions(stops) + depth * poses.forwards(stops))


def orbit(centre: Array, eyes: Array) -> Move:
    """A level circle at the eyes' typical distance and height, which starts on the first eye's side."""
    offsets = eyes - centre
    height = np.median(offsets[:, 2])
    radius = max(np.median(np.hypot(offsets[:, 0], offsets[:, 1])), 0.2 * abs(height))
    angles = math.atan2(offsets[0, 1], offsets[0, 0]) + np.arange(ORBIT_POINTS) * math.tau / ORBIT_POINTS
    ring = np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(ORBIT_POINTS, height)])
    return Move(centre + ring, centre[None], closed=True)


def add_rig(scene: bpy.types.Scene, move: Move, subject: bpy.types.Object, size: float) -> bpy.types.Object:
    """Spreads the move over the scene's frames, and gives the camera. The rig moves with `subject`."""
    path = bpy.data.objects.new("Camera Path", _curve(move))
    target = bpy.data.objects.new("Camera Target", None)
    camera = bpy.data.objects.new("Path Camera", bpy.data.cameras.new("Path Camera"))
    target.empty_display_size = camera.data.display_size = size
    camera.data.passepartout_alpha = 0.9  # what lies outside the frame is often untrained
    collection = bpy.data.collections.new("Camera Move")
    scene.collection.children.link(collection)
    for obj in (path, target, camera):
        collection.objects.link(obj)
    for obj in (path, target):
        obj.parent = subject
        obj.matrix_parent_inverse = subject.matrix_world.inverted_safe()

    follow = camera.constraints.new("FOLLOW_PATH")
    follow.target, follow.use_fixed_location = path, True
    camera.constraints.new("TRACK_TO").target = target

    # A loop ends one frame late, so that its first picture is not shown twice.
    first, last = scene.frame_start, max(scene.frame_end + move.closed, scene.frame_start + 1)
    _animate(camera, follow.path_from_id("offset_factor"), 0, [(first, 0), (last, 1)])
    target.location = move.targets[0]
    if len(move.targets) > 1:
        distances = poses.distances_along(move.eyes)
        frames = first + (last - first) * distances / distances[-1]
        for axis in range(3):
            _animate(target, "location", axis, zip(frames, move.targets[:, axis], strict=True))
    return camera


def _curve(move: Move) -> bpy.types.Curve:
    curve = bpy.data.curves.new("Camera Path", "CURVE")
    curve.dimensions, curve.use_path = "3D", True
    spline = curve.splines.new("BEZIER")
    spline.resolution_u, spline.use_cyclic_u = CURVE_RESOLUTION, move.closed
    spline.bezier_points.add(len(move.eyes) - 1)
    for point, eye in zip(spline.bezier_points, move.eyes, strict=True):
        point.co = eye
        point.handle_left_type = point.handle_right_type = "AUTO"
    return curve


def _animate(obj: bpy.types.Object, path: str, index: int, keys: Iterable[tuple[float, float]]) -> None:
    animation = obj.animation_data_create()
    animation.action = animation.action or bpy.data.actions.new(obj.name)
    curve = animation.action.fcurve_ensure_for_datablock(obj, path, index=index)
    # With these, the motion neither rests at a key nor eases at the ends.
    curve.extrapolation = "LINEAR"
    for frame, value in keys:
        key = curve.keyframe_points.insert(frame, value)
        key.interpolation = "BEZIER"
        key.handle_left_type = key.handle_right_type = "AUTO"
    curve.update()
