"""The side panel's Capture section."""

import bpy

from ..core.deferred import deferred_imports
from .widgets import InSidebar

with deferred_imports():
    from ..scene import capture_files, capture_objects


class CapturePanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_capture"
    bl_label = "Capture"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        column = layout.column(align=True)
        column.operator("gs.import_capture", icon="IMPORT")
        column.operator("gs.reconstruct", text="From Photos or Video", icon="FILE_MOVIE")
        column.operator("gs.import_splats", icon="IMPORT")
        if root := capture_objects.current_capture(context):
            _draw_files(layout, root)


def _draw_files(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    capture, column = root.gs_capture, layout.column(align=True)
    column.prop(capture, "path", text="")
    if capture.photos:
        column.prop(capture, "photos", text="")
    row = layout.row()
    has_moved = capture_files.has_moved(root)
    if has_moved or capture.missing_count:
        row.label(text="Not found" if has_moved else f"{capture.missing_count:,} missing", icon="ERROR")
        row.operator("gs.relink_capture")
    else:
        row.label(text=f"{capture.photo_count:,} photos, {capture.point_count:,} points")
        row.operator("gs.relink_capture", text="", icon="FILE_REFRESH")
