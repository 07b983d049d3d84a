"""The side panel's Render section."""

import bpy

from ..core.deferred import deferred_imports
from ..operators import background
from ..scene.settings import ENGINE_ID
from .widgets import InSidebar, draw_paragraph

with deferred_imports():
    from ..scene import splat_objects


class RenderPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_render"
    bl_label = "Render"

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene = self.layout, context.scene
        active = context.view_layer.objects.active
        if splat_objects.has_splats(active):
            layout.label(text=f"{splat_objects.point_count(active.data):,} splats", icon="POINTCLOUD_DATA")
        shown = scene.render.engine == ENGINE_ID
        if not shown or scene.view_settings.view_transform != "Standard":
            layout.operator(
                "gs.show_splats", text="Match the Photos' Colors" if shown else None, icon="SHADING_RENDERED"
            )
        row = layout.row(align=True)
        row.operator("gs.camera_path", icon="CON_FOLLOWPATH").mode = "CAMERAS"
        orbit = row.row(align=True)
        orbit.scale_x = 0.6
        orbit.operator("gs.camera_path", text="Orbit").mode = "ORBIT"
        layout.operator("render.render", text="Render Animation", icon="RENDER_ANIMATION").animation = True
        layout.operator("gs.export_splats", icon="EXPORT")
        # Last, so that no button moves when a message comes or goes.
        for icon, text in background.messages:
            draw_paragraph(layout.box(), text, icon)
