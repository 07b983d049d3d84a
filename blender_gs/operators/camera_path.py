"""The Camera Path button."""

import bpy
import numpy as np
from bpy.props import EnumProperty

from ..capture import poses
from ..core.errors import UserError
from ..scene import camera_rig, cameras
from ..scene.appearance import display
from ..scene.camera_rig import Move
from ..scene.captures import capture_objects
from ..scene.splats import splat_objects
from .background import refuse


class CameraPath(bpy.types.Operator):
    """Make a camera move that fills the scene's frame range, and make it the scene's camera"""

    bl_idname = "gs.camera_path"
    bl_label = "Camera Path"
    bl_options = {"REGISTER", "UNDO"}

    mode: EnumProperty(
        name="Move",
        description="Which way the camera goes",
        items=[
            ("CAMERAS", "Through Cameras", "Follow the selected cameras, or else the capture's first lap"),
            ("ORBIT", "Orbit", "Circle the subject once, in a seamless loop"),
        ],
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a capture or a splat object")
        return _subject(context) is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene, subject = context.scene, _subject(context)
        assert subject
        context.view_layer.update()
        photos = capture_objects.photo_cameras(subject)
        try:
            move, depth = self._move_by_photos(subject, photos) if photos else _orbit_splats(subject)
        except UserError as error:
            return refuse(self, str(error))
        camera = camera_rig.add_rig(scene, move, subject, capture_objects.CAMERA_SIZE * depth)
        if photos:
            camera.data.lens = photos[0].data.lens
            camera.data.clip_start = subject.gs_capture.near * _scale(subject)
        else:
            camera.data.clip_start = capture_objects.CAMERA_SIZE * depth
        camera.data.clip_end = capture_objects.CLIP_END * max(depth, 1)
        scene.camera = camera
        cameras.use_video_format(scene)
        display.look_through_camera(scene)
        return {"FINISHED"}

    def _move_by_photos(self, root: bpy.types.Object, photos: list[bpy.types.Object]) -> tuple[Move, float]:
        depth = root.gs_capture.depth * _scale(root)
        chosen = [camera for camera in photos if camera.select_get()]
        # Hidden cameras are not evaluated, so their matrix_world can be out of date.
        matrices = (
            root.matrix_world @ camera.matrix_parent_inverse @ camera.matrix_basis
            for camera in (chosen if len(chosen) > 1 else photos)
        )
        route = np.array([matrix.normalized() for matrix in matrices])
        if self.mode == "ORBIT":
            return camera_rig.orbit(poses.focus(route, depth), poses.positions(route)), depth
        route = poses.walking_order(route)
        return camera_rig.move_through(route if len(chosen) > 1 else poses.first_lap(route), depth), depth


def _subject(context: bpy.types.Context) -> bpy.types.Object | None:
    """A splat object of its own if that is active, or else the capture."""
    active = context.view_layer.objects.active
    if splat_objects.has_splats(active) and not capture_objects.capture_of(active):
        return active
    return capture_objects.current_capture(context)


def _scale(obj: bpy.types.Object) -> float:
    return abs(float(obj.matrix_world.median_scale))


def _orbit_splats(obj: bpy.types.Object) -> tuple[Move, float]:
    if not splat_objects.has_splats(obj):
        raise UserError(f'"{obj.name}" has neither cameras nor splats to move around.')
    centre, distance = splat_objects.vantage(obj)
    return camera_rig.orbit(centre, centre + distance * np.array([[0, -0.94, 0.34]])), distance
