"""An editable camera move: a camera that travels along a curve and looks at an empty."""

from collections.abc import Iterable

import bpy
from mathutils import Vector

from ..framing.moves import Move
from ..framing.routes import distances_along

CURVE_RESOLUTION = 64  # the camera moves along the curve's polyline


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
    track = camera.constraints.new("TRACK_TO")
    # The target's own Z is the camera's up, for splats that lie askew.
    track.target, track.use_target_z = target, bool(move.up[2] < 1)
    target.rotation_euler = Vector((0, 0, 1)).rotation_difference(move.up).to_euler()
    camera.data.sensor_fit, camera.data.lens = "HORIZONTAL", move.focal * camera.data.sensor_width

    # A loop ends one frame late, so that its first picture is not shown twice.
    first, last = scene.frame_start, max(scene.frame_end + move.closed, scene.frame_start + 1)
    _animate(camera, follow.path_from_id("offset_factor"), 0, [(first, 0), (last, 1)])
    target.location = move.targets[0]
    if len(move.targets) > 1:
        distances = distances_along(move.eyes)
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
