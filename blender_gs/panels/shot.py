"""The side panel's section for meshes among the splats."""

import bpy

from ..core.deferred import deferred_imports
from ..operators import background
from ..operators.shot import SET_UP
from .render import draw_quality
from .widgets import InSidebar, draw_job, draw_paragraph

with deferred_imports():
    from ..engine import shot_run
    from ..scene.shot import rig
    from ..scene.shot.shadows import mesh_layer


class ShotPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_shot"
    bl_label = "Shot with Meshes"

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene = self.layout, context.scene
        shot = scene.gs_shot
        if job := next((job for job in background.jobs if job.title == SET_UP), None):
            draw_job(layout, job)
        elif not shot.is_set_up:
            layout.operator("gs.setup_shot", icon="SHADING_RENDERED")
        else:
            row = layout.row(align=True)
            row.operator("gs.setup_shot", text="Set Up Again", icon="FILE_REFRESH")
            row.operator("gs.remove_shot", text="", icon="X")
            if rig.is_intact(scene):
                for failure in list(shot_run.failures):
                    draw_paragraph(layout, f"The last render failed. {failure}", "ERROR")
                _draw_settings(layout, scene)
            else:
                draw_paragraph(layout, "This shot is a copy, or has lost a part. Set it up again.", "ERROR")


def _draw_settings(layout: bpy.types.UILayout, scene: bpy.types.Scene) -> None:
    shot = scene.gs_shot
    column = layout.column()
    column.enabled = not shot.bake_folder
    column.prop(shot, "subject", text="Light At")
    for name in ("light_width", "use_sky", "use_transparent"):
        column.prop(shot, name)
    for name in ("use_shadows", "use_soft_highlights", "use_layers_file"):
        layout.prop(shot, name)
    if shot.proxy and shot.proxy.name in mesh_layer(scene).objects:
        layout.prop(shot, "show_proxy")
    header, body = layout.panel("gs_shot_quality", default_closed=True)
    header.label(text="Splat Quality")
    if body:
        draw_quality(body, scene)
    if shot.bake_folder:
        text = f"Frames {shot.bake_start} to {shot.bake_end} are baked. Bake again if anything moves."
        draw_paragraph(layout, text, "INFO")
    row = layout.row(align=True)
    row.operator("gs.bake_splat_layers", icon="RENDERLAYERS")
    if shot.bake_folder:
        row.operator("gs.free_splat_layers", text="", icon="X")
