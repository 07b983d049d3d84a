"""The side panel's Viewport section."""

import bpy

from ..scene import cameras
from ..scene.captures import capture_objects
from ..scene.splats import splat_objects
from .widgets import InSidebar


class ViewportPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_viewport"
    bl_label = "Viewport"

    def draw_header_preset(self, context: bpy.types.Context) -> None:
        if splat_objects.has_splats(active := context.view_layer.objects.active):
            self.layout.label(text=f"{splat_objects.point_count(active.data):,} splats ")

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.prop(context.scene.gs_view, "style", expand=True)
        if not (root := capture_objects.current_capture(context)):
            return
        row = layout.row(align=True)
        row.operator("gs.view_photo", text="", icon="TRIA_LEFT").step = -1
        row.operator("gs.view_photo")
        row.operator("gs.view_photo", text="", icon="TRIA_RIGHT").step = 1
        if layer := capture_objects.camera_layer(root, context.view_layer):
            row.prop(layer, "hide_viewport", text="")
        if cameras.is_photo_camera(context.scene.camera):
            layout.prop(context.window_manager.gs_comparison, "shows", expand=True)
