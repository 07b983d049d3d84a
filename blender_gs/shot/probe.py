"""The empty from which the capture's light is taken."""

import bpy
import numpy as np
from mathutils import Vector

from ..compositing.lighting import Probe
from ..core.camera import Camera
from .tags import TAG

SOLID_TYPES = {"MESH", "CURVE", "SURFACE", "META", "FONT", "CURVES"}
# In half diagonals of the subject. The probe stays clear of a surface that the subject is half sunk in.
LIFT, CLEARANCE = 0.3, 0.15
LONE_RADIUS, TOWARD_CAMERA = 0.05, 0.2


def choose_subject(
    layer: bpy.types.ViewLayer, proxy: bpy.types.Object | None, last: bpy.types.Object | None
) -> bpy.types.Object | None:
    """Chooses the object at which to take the light: the active one, the last, a selected one, or else the
    smallest, since a floor is no subject.
    """
    candidates = [
        obj
        for obj in layer.objects
        if obj
        and (obj.type in SOLID_TYPES or obj.instance_collection)
        and not obj.hide_render
        and obj != proxy
        and TAG not in obj
        and not _is_path(obj)
    ]

    active = layer.objects.active
    # An imported product hangs from an empty.
    if active and active.type == "EMPTY" and not active.instance_collection:
        family = active.children_recursive
        if not any(obj.type == "POINTCLOUD" for obj in family) and (parts := set(family) & set(candidates)):
            return max(parts, key=lambda obj: (obj.dimensions.length, obj.name))

    def rank(obj: bpy.types.Object) -> tuple[bool, bool, bool, float]:
        return (
            obj == active,
            obj == last,
            obj.select_get(view_layer=layer),
            -obj.dimensions.length,
        )

    return max(candidates, key=rank, default=None)


def _is_path(obj: bpy.types.Object) -> bool:
    """A curve with no faces, such as a camera's."""
    if obj.type != "CURVE" or obj.modifiers:
        return False
    curve = obj.data
    return not (curve.bevel_depth or curve.bevel_object or curve.extrude or curve.dimensions == "2D")


def probe_in(subject: bpy.types.Object) -> Probe:
    corners = [subject.matrix_world @ Vector(corner) for corner in subject.bound_box]
    if group := subject.instance_collection:
        corners = [
            subject.matrix_world @ (obj.matrix_world @ Vector(corner) - group.instance_offset)
            for obj in group.all_objects
            for corner in obj.bound_box
        ] or corners
    low, high = np.min(corners, axis=0).astype(np.float64), np.max(corners, axis=0)
    size = float(np.linalg.norm(high - low)) / 2
    return Probe((low + high) / 2 + (0, 0, LIFT * size), CLEARANCE * size or LONE_RADIUS)


def probe_before(cursor: Vector, camera: Camera) -> Probe:
    """Places the probe for a shot with no mesh, a little toward the camera, since the cursor often lies
    inside a surface.
    """
    place = np.array(cursor, np.float64)
    return Probe(place + TOWARD_CAMERA * (camera.position - place), LONE_RADIUS)


def follow(empty: bpy.types.Object, subject: bpy.types.Object | None) -> None:
    """Makes the probe move with the subject without turning, so that its coordinates stay directions in the
    panorama.
    """
    empty.location = empty.matrix_world.translation
    empty.constraints.clear()
    empty.lock_location = (bool(subject),) * 3  # or Select All would move it twice
    if subject:
        place, empty.empty_display_size = probe_in(subject)
        empty.location = subject.matrix_world.inverted_safe() @ Vector(place)
        child, turn, size = map(empty.constraints.new, ("CHILD_OF", "LIMIT_ROTATION", "LIMIT_SCALE"))
        child.target, child.set_inverse_pending = subject, False
        for axis in "xyz":
            setattr(turn, f"use_limit_{axis}", True)
            for end in ("min", "max"):
                setattr(size, f"use_{end}_{axis}", True)
                setattr(size, f"{end}_{axis}", 1)


def read_probe(empty: bpy.types.Object) -> Probe:
    return Probe(np.array(empty.matrix_world.translation, np.float64), empty.empty_display_size)
