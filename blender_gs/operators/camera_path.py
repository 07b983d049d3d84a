"""The Camera Path and Orbit buttons."""

import bpy
import numpy as np
from bpy.props import EnumProperty

from ..core.errors import UserError
from ..framing import moves
from ..framing.moves import Move
from ..scene import camera_rig, cameras, subjects
from ..scene.appearance import display
from ..scene.captures import capture_objects
from ..scene.splats import splat_objects
from .background import refuse

MOVES = [
    (
        "CAMERAS",
        "Path",
        "Glide through the selected cameras, or else past the subject where it was filmed from",
    ),
    (
        "ORBIT",
        "Orbit",
        "Circle the subject in a seamless loop, or as far round as it was filmed and is in view",
    ),
]


class CameraPath(bpy.types.Operator):
    """Make a camera move that fills the scene's frame range, and make it the scene's camera"""

    bl_idname = "gs.camera_path"
    bl_label = "Camera Path"
    bl_options = {"REGISTER", "UNDO"}

    mode: EnumProperty(name="Move", description="Which way the camera goes", items=MOVES)

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a capture or a splat object")
        return _filmed(context) is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene, filmed = context.scene, _filmed(context)
        assert filmed
        context.view_layer.update()
        root = capture_objects.capture_of(filmed)
        try:
            move = self._move(context, filmed, root)
        except UserError as error:
            return refuse(self, str(error))
        depth = float(np.median(np.linalg.norm(move.eyes - move.targets, axis=1)))
        camera = camera_rig.add_rig(scene, move, root or filmed, capture_objects.CAMERA_SIZE * depth)
        camera.data.clip_start = (
            root.gs_capture.near * _scale(root) if root else capture_objects.CAMERA_SIZE * depth
        )
        camera.data.clip_end = capture_objects.CLIP_END * max(depth, 1)
        scene.camera = camera
        cameras.use_video_format(scene)
        display.look_through_camera(scene)
        # The move passes among the photos' cameras, whose frames would cover the view.
        if (
            root
            and self.options.is_invoke
            and (layer := capture_objects.camera_layer(root, context.view_layer))
        ):
            layer.hide_viewport = True
        return {"FINISHED"}

    def _move(
        self, context: bpy.types.Context, filmed: bpy.types.Object, root: bpy.types.Object | None
    ) -> Move:
        render, photos = context.scene.render, subjects.photo_views_in_world(context, filmed)
        aspect = render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
        if self.mode == "ORBIT":
            return moves.orbit(subjects.subject_of(context, filmed), photos, aspect)
        objects = capture_objects.photo_cameras(root) if root else []
        chosen = [photo for photo, obj in zip(photos, objects, strict=True) if obj.select_get()]
        if root and len(chosen) > 1:
            return moves.path_through(chosen, root.gs_capture.depth * _scale(root), aspect)
        return moves.camera_path(subjects.subject_of(context, filmed), photos, aspect)


def _filmed(context: bpy.types.Context) -> bpy.types.Object | None:
    """Returns what the camera is to film: the active splats, or else the current capture's, or that capture
    itself, or the scene's only splats.
    """
    active = context.view_layer.objects.active
    if splat_objects.has_splats(active):
        return active
    if root := capture_objects.current_capture(context):
        return subjects.shown_splats(root) or root
    objects = list(filter(splat_objects.has_splats, context.view_layer.objects))
    return objects[0] if len(objects) == 1 else None


def _scale(obj: bpy.types.Object) -> float:
    return abs(float(obj.matrix_world.median_scale))
