"""The subject of a splat object or of a capture, as it stands in the scene."""

from dataclasses import replace

import bpy
import numpy as np

from ..capture import poses
from ..core.camera import Camera
from ..core.reshape import transformed
from ..core.splats import Splats
from ..framing.subject import Subject, find_subject
from . import cameras
from .captures import capture_objects
from .modifiers import transitions
from .modifiers.node_builder import modifiers_of
from .splats import attributes, selection, splat_objects
from .splats.point_data import point_count


def subject_of(context: bpy.types.Context, obj: bpy.types.Object) -> Subject:
    """Finds the main object among the splats that modifiers leave, so cropping is the
    way to choose another.
    """
    photos = photo_views_in_world(context, obj)
    if not splat_objects.has_splats(obj):
        return find_subject(_capture_points(obj, photos), photos)
    splats = world_splats(context, obj)
    fades = any(modifiers_of(obj, role) for role in (transitions.REVEAL, transitions.DISSOLVE))
    if not fades and (shown := selection.shown(context, obj)).any():
        splats = splats.take(shown)
    return find_subject(splats, photos)


def world_splats(context: bpy.types.Context, obj: bpy.types.Object) -> Splats:
    """Returns the object's splats in world space, before modifiers and without their higher SH."""
    columns = splat_objects.read_own_columns(
        obj, context.evaluated_depsgraph_get(), attributes.WITHOUT_HIGHER_SH
    )
    return transformed(attributes.from_columns(columns, attributes.Provenance()), np.array(obj.matrix_world))


def photo_views_in_world(context: bpy.types.Context, obj: bpy.types.Object) -> list[Camera]:
    """Returns the cameras of the object's capture, in world space."""
    root, depsgraph = capture_objects.capture_of(obj), context.evaluated_depsgraph_get()

    def view(camera: bpy.types.Object) -> Camera:
        # Hidden cameras are not evaluated, so their matrix_world can be out of date.
        pose = (camera.parent.matrix_world @ camera.matrix_parent_inverse @ camera.matrix_basis).normalized()
        return replace(
            cameras.photo_camera(camera, depsgraph), world_to_camera=cameras.FLIP @ np.linalg.pinv(pose)
        )

    return [view(camera) for camera in capture_objects.photo_cameras(root)] if root else []


def shown_splats(root: bpy.types.Object) -> bpy.types.Object | None:
    """A capture's largest splat object that is not hidden."""
    objects = (obj for obj in root.children if splat_objects.has_splats(obj) and obj.visible_get())
    return max(objects, key=lambda obj: point_count(obj.data), default=None)


def _capture_points(root: bpy.types.Object, photos: list[Camera]) -> Splats:
    """Before training, the sparse points stand in for splats, or else a few dots at the photos' focus."""
    points = next(filter(splat_objects.has_colored_points, root.children), None)
    if points and (point_count(points.data) >= 100 or not photos):
        return transformed(splat_objects.read_for_drawing(points), np.array(root.matrix_world))
    depth = root.gs_capture.depth * abs(root.matrix_world.median_scale)
    route = np.array([photo.camera_to_world @ cameras.FLIP for photo in photos]).reshape(-1, 4, 4)
    offsets = 0.2 * depth * np.vstack([np.eye(3), -np.eye(3)])[: 6 * bool(photos)]
    ball = ((poses.focus(route, depth) if photos else 0) + offsets).astype(np.float32)
    return attributes.dots(ball, np.full(len(ball), 0.01 * depth, np.float32), np.zeros_like(ball))
