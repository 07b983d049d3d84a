"""The side panel's Viewport section."""

import bpy

from ..scene import capture_objects, view_settings
from .widgets import InSidebar


class ViewportPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_viewport"
    bl_label = "Viewport"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.prop(context.scene.gs_view, "style", expand=True)
        root, camera = capture_objects.current_capture(context), view_settings.viewed_photo_camera(context)
        if not root and not camera:
            return
        row = layout.row(align=True)
        if camera:
            row.operator("gs.view_photo", text="", icon="TRIA_LEFT").step = -1
        row.operator("gs.view_photo", text=camera and camera.name, icon="IMAGE_DATA", translate=not camera)
        if camera:
            row.operator("gs.view_photo", text="", icon="TRIA_RIGHT").step = 1
        if layer := root and capture_objects.camera_layer(root, context.view_layer):
            row.prop(layer, "hide_viewport", text="")
        if camera:
            layout.prop(context.window_manager.gs_comparison, "shows", expand=True)
