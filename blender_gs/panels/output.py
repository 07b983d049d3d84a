"""The side panel's Render section."""

import bpy

from ..operators import titles
from ..scene.settings import ENGINE_ID
from ..scene.splats import splat_objects
from .widgets import InSidebar, draw_jobs, draw_messages


class RenderPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_render"
    bl_label = "Render"

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene = self.layout, context.scene
        row = layout.row(align=True)
        row.operator("gs.camera_path", icon="CON_FOLLOWPATH").mode = "CAMERAS"
        orbit = row.row(align=True)
        orbit.scale_x = 0.6
        orbit.operator("gs.camera_path", text="Orbit").mode = "ORBIT"
        is_splat_engine = scene.render.engine == ENGINE_ID
        is_right = is_splat_engine and scene.view_settings.view_transform == "Standard"
        if not (is_right or scene.gs_shot.is_set_up) and any(map(splat_objects.has_splats, scene.objects)):
            text = "Match the Photos' Colors" if is_splat_engine else None
            layout.operator("gs.show_splats", text=text, icon="SHADING_RENDERED")
        layout.prop(scene.render, "filepath", text="Output")
        layout.operator("render.render", text="Render Animation", icon="RENDER_ANIMATION").animation = True
        row = layout.row(align=True)
        row.operator("gs.export_splats", text="Export...", icon="EXPORT")
        row.operator("gs.export_splats", text="Web Page...").file_format = "HTML"
        layout.operator("gs.make_mesh", text="Make Mesh...", icon="MESH_ICOSPHERE")
        draw_jobs(layout, titles.EXPORT, titles.MESH)
        draw_messages(layout, titles.EXPORT, titles.MESH)
