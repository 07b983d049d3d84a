"""Looking through a capture's cameras, and flipping between their photos and their renders."""

import bpy
from bpy.props import IntProperty

from ..scene import cameras
from ..scene.appearance import display, view_settings
from ..scene.captures import capture_objects


class ViewPhoto(bpy.types.Operator):
    """Make a capture's camera the scene's, with its photo's size and pixel shape"""

    bl_idname = "gs.view_photo"
    bl_label = "Look Through Photo"
    bl_options = {"UNDO"}

    step: IntProperty(
        name="Step",
        description="1 goes to the next photo, -1 to the one before, and 0 looks through the selected camera",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Import a capture, or select one of its cameras")
        active = context.view_layer.objects.active
        return cameras.is_photo_camera(active) or bool(capture_objects.current_capture(context))

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene, camera = context.scene, context.view_layer.objects.active
        if self.step or not cameras.is_photo_camera(camera):
            root = capture_objects.current_capture(context)
            if not (photos := capture_objects.photo_cameras(root) if root else []):
                self.report({"ERROR"}, "The capture has no cameras left.")
                return {"CANCELLED"}
            place = photos.index(scene.camera) + self.step if scene.camera in photos else 0
            camera = photos[place % len(photos)]
        scene.camera = camera
        cameras.use_photo_format(scene, camera)
        display.look_through_camera(scene)
        return {"FINISHED"}


class FlipPhoto(bpy.types.Operator):
    """Flip between the photo of the camera that you look through and its render"""

    bl_idname = "gs.flip_photo"
    bl_label = "Flip Photo and Render"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Look through one of a capture's cameras")
        return bool(view_settings.viewed_photo_camera(context))

    def execute(self, context: bpy.types.Context) -> set[str]:
        comparison = context.window_manager.gs_comparison
        comparison.shows = "RENDER" if comparison.shows == "PHOTO" else "PHOTO"
        return {"FINISHED"}
