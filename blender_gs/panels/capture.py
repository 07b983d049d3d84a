"""The side panel's Capture section."""

import bpy

from ..scene import capture_objects
from .widgets import InSidebar


class CapturePanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_capture"
    bl_label = "Capture"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        column = layout.column(align=True)
        column.operator("gs.import_capture", icon="IMPORT")
        column.operator("gs.import_splats", icon="IMPORT")
        if root := capture_objects.current_capture(context):
            capture = root.gs_capture
            layout.prop(capture, "path", text="")
            layout.label(text=f"{capture.photo_count:,} photos, {capture.point_count:,} points")
            row = layout.row(align=True)
            row.operator("gs.view_photo", icon="IMAGE_DATA")
            if cameras := capture_objects.camera_layer(root, context.view_layer):
                row.prop(cameras, "hide_viewport", text="")
