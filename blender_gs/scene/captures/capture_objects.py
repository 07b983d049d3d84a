"""A capture in a scene: one empty, with cameras, points and trained splats as its children.

The children keep the capture's own coordinates. The empty's transform stands them upright.
"""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...capture import poses, upright
from ...capture.capture import Capture, poses_of, sample, scene_extent, strays, typical_depth
from ...core.camera import Camera
from .. import cameras
from ..modifiers import thinning
from ..settings import stamp_format
from ..splats import splat_objects
from . import capture_files

# From COLMAP's and the splat PLY's axes (Y down) to Blender's (Z up).
Y_DOWN_TO_Z_UP = Matrix.Rotation(-math.pi / 2, 4, "X")
# Sizes per unit of viewing distance.
POINT_RADIUS = 0.002
CAMERA_SIZE = 0.04
CLIP_END = 1000
# A capture keeps its scale if its viewing distance could be in metres. Any other is scaled to USUAL_DEPTH.
USABLE_DEPTHS, USUAL_DEPTH = (0.5, 150), 5
HIGHEST_GROUND = 10_000  # an origin with a larger z is in Earth-centred coordinates, where z is not up
CAMERAS_KEY = "gs_cameras"


def add_capture(scene: bpy.types.Scene, capture: Capture, photos: Path | None = None) -> bpy.types.Object:
    """Makes the capture's collection, and returns its empty.

    `photos` is the folder given to `read_capture`, if any.
    """
    name = capture.path.name
    to_world = poses_of(capture.views)
    usual = ~strays(to_world[:, :3, 3])
    depth = typical_depth(to_world[usual], capture.points) or scene_extent(capture.views, capture.points)
    camera_poses = to_world[usual] @ cameras.FLIP
    focus = poses.focus(camera_poses, depth)
    orientations = [view.orientation for view in itertools.compress(capture.views, usual)]
    up = upright.up_direction(camera_poses, orientations, depth)
    if (
        capture.origin.any()
        and up[2] > math.cos(math.radians(10))
        and abs(capture.origin[2]) < HIGHEST_GROUND
    ):
        up = np.array([0.0, 0.0, 1.0])  # a geo-referenced Z is better than any estimate
    scale = 1.0 if USABLE_DEPTHS[0] <= depth <= USABLE_DEPTHS[1] else USUAL_DEPTH / depth
    size = _camera_size(camera_poses, depth)

    collection = bpy.data.collections.new(name)
    scene.collection.children.link(collection)
    root = bpy.data.objects.new(name, None)
    root.matrix_world = Matrix.Scale(scale, 4) @ _stand(up, sample(capture.points, 100_000), focus, depth)
    root.empty_display_size = CAMERA_SIZE * depth
    stamp_format(root)
    settings = root.gs_capture
    settings.near, settings.depth, settings.point_count = capture.near, depth, len(capture.points)
    collection.objects.link(root)

    # Points far from every camera are drawn larger, so that they can be seen.
    reach = depth + np.linalg.norm(poses.positions(camera_poses) - focus, axis=1).max()
    offsets = capture.points - focus.astype(np.float32)
    radii = POINT_RADIUS * depth * np.maximum(np.sqrt(np.einsum("ni,ni->n", offsets, offsets)) / reach, 1)
    points = splat_objects.new_points_object(f"{name} Points", capture.points, radii, capture.colors)
    thinning.thin_in_viewport(points, len(capture.points))
    points.parent = root
    points.hide_render = True  # they are a guide, and would show among the splats
    collection.objects.link(points)

    # Filled before it joins the scene, which would otherwise be brought up to date for each camera.
    camera_group = bpy.data.collections.new(f"{name} Cameras")
    camera_group[CAMERAS_KEY] = True
    for order, view in enumerate(capture.views):
        camera = cameras.new_camera_object(view.name, view.camera)
        data = camera.data
        data.gs_photo.order, data.display_size = order, size
        data.clip_start, data.clip_end = capture.near * scale, CLIP_END * max(depth * scale, 1)
        if not math.isclose(data.display_size, size, rel_tol=0.01):  # Blender keeps it from 0.01 to 1000
            camera.scale *= size / data.display_size
        camera.parent = root
        camera_group.objects.link(camera)
    collection.children.link(camera_group)
    capture_files.link(root, camera_group.objects, capture, photos)
    cameras.fit_photos(scene)
    return root


def is_capture(obj: bpy.types.Object) -> bool:
    return bool(obj.gs_capture.photo_count)


def capture_of(obj: bpy.types.Object | None) -> bpy.types.Object | None:
    while obj and not is_capture(obj):
        obj = obj.parent
    return obj


def current_capture(context: bpy.types.Context) -> bpy.types.Object | None:
    """The capture that the active object belongs to, or else the scene's only one."""
    if active := capture_of(context.view_layer.objects.active):
        return active
    captures = [obj for obj in context.scene.objects if obj.type == "EMPTY" and is_capture(obj)]
    return captures[0] if len(captures) == 1 else None


def photo_cameras(root: bpy.types.Object) -> list[bpy.types.Object]:
    return sorted(filter(cameras.is_photo_camera, root.children), key=lambda obj: obj.data.gs_photo.order)


def photo_views(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> list[Camera]:
    """The photos' cameras in the coordinates of a splat object's data, wherever that has been moved."""
    if not (root := capture_of(obj)):
        return []
    to_capture = np.linalg.pinv(splat_objects.applied_matrix(obj))
    # Hidden cameras are not evaluated, so their world matrices may be stale.
    return [
        replace(
            cameras.photo_camera(camera, depsgraph),
            world_to_camera=cameras.FLIP @ np.linalg.pinv(camera.matrix_basis.normalized()) @ to_capture,
            near=root.gs_capture.near,
            far=np.inf,
        )
        for camera in photo_cameras(root)
    ]


def camera_layer(root: bpy.types.Object, view_layer: bpy.types.ViewLayer) -> bpy.types.LayerCollection | None:
    """Returns the layer collection by which the Outliner shows and hides the capture's cameras."""
    homes = root.users_collection
    layers = [view_layer.layer_collection]
    for layer in layers:
        for child in layer.children:
            if layer.collection in homes and CAMERAS_KEY in child.collection:
                return child
            layers.append(child)
    return None


def adopt_splats(root: bpy.types.Object, splats: bpy.types.Object, view_layer: bpy.types.ViewLayer) -> None:
    """Lines newly trained splats up with the capture, and hides what they take the place of."""
    for child in root.children:
        if child.type == "POINTCLOUD":
            child.hide_render = True
            if child.name in view_layer.objects:
                child.hide_set(True, view_layer=view_layer)
    # Blender draws cameras over the picture, also those that the splats would hide.
    if layer := camera_layer(root, view_layer):
        layer.hide_viewport = True
    splats.parent = root
    root.users_collection[0].objects.link(splats)


def _camera_size(camera_poses: poses.Array, depth: float) -> float:
    """Returns a display size for the cameras: small beside the scene, and smaller if they would overlap."""
    eyes = poses.positions(camera_poses)
    distances = np.linalg.norm(sample(eyes, 100)[:, None] - eyes, axis=2)
    spacing = np.median(np.where(distances > 0, distances, np.inf).min(axis=1))
    return float(np.clip(spacing, CAMERA_SIZE * depth / 4, CAMERA_SIZE * depth))


def _stand(up: poses.Array, points: np.ndarray, focus: poses.Array, depth: float) -> Matrix:
    """Turns the capture's up to Z, and puts its subject over the origin and the ground there at zero."""
    axes = Matrix.Identity(4) if up[2] > abs(up[1]) else Y_DOWN_TO_Z_UP
    level = (axes @ Vector(up)).rotation_difference((0, 0, 1)).to_matrix().to_4x4()
    offsets = points - focus
    heights = offsets[np.linalg.norm(offsets, axis=1) < depth] @ up
    ground = focus + up * (np.percentile(heights, 10) if len(heights) else 0)
    return level @ axes @ Matrix.Translation(-ground)
