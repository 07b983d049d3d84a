"""The side panel's section for meshes among the splats."""

import bpy

from ..operators import background
from ..operators.shot import BAKE, SET_UP
from ..shot import handlers
from ..shot.shadows import mesh_layer
from .render import draw_quality
from .widgets import InSidebar, draw_jobs, draw_messages, draw_paragraph, section


class ShotPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_shot"
    bl_label = "Shot with Meshes"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene = self.layout, context.scene
        shot = scene.gs_shot
        if background.is_running(SET_UP):
            draw_jobs(layout, SET_UP)
        elif not shot.is_set_up:
            layout.operator("gs.setup_shot", icon="SHADING_RENDERED")
        else:
            row = layout.row(align=True)
            row.operator("gs.setup_shot", text="Set Up Again", icon="FILE_REFRESH")
            row.operator("gs.remove_shot", text="", icon="X")
            if scene.gs_shot.is_intact:
                for failure in list(handlers.failures):
                    draw_paragraph(layout, f"The last render failed. {failure}", "ERROR")
                _draw_settings(layout, scene)
            else:
                draw_paragraph(layout, "This shot is a copy, or has lost a part. Set it up again.", "ERROR")
        draw_messages(layout, SET_UP, BAKE)


def _draw_settings(layout: bpy.types.UILayout, scene: bpy.types.Scene) -> None:
    shot = scene.gs_shot
    layout.use_property_split, layout.use_property_decorate = True, False
    layout.prop(scene.render, "engine")
    layout.prop(shot, "subject")
    column = layout.column(align=True)
    column.prop(shot, "use_shadows")
    if shot.proxy and shot.proxy.name in mesh_layer(scene).objects:
        column.prop(shot, "show_proxy")

    if body := section(layout, "shot", "Options"):
        body.prop(shot, "light_width")
        row = body.row()
        row.active = shot.use_shadows
        row.prop(shot, "shadow_samples")
        column = body.column(align=True)
        for name in ("use_sky", "use_soft_highlights", "use_transparent", "use_layers_file"):
            column.prop(shot, name)
    if body := section(layout, "shot", "Splat Quality"):
        draw_quality(body, scene)

    row = layout.row(align=True)
    row.operator("gs.bake_splat_layers", icon="RENDERLAYERS")
    if shot.bake_folder:
        row.operator("gs.free_splat_layers", text="", icon="X")
        if shot.bake_fits:
            layout.label(text=f"Frames {shot.bake_start} to {shot.bake_end} are baked", icon="CHECKMARK")
        else:
            draw_paragraph(
                layout,
                "The scene has changed, so it was saved without its bake. Bake again for a farm.",
                "ERROR",
            )
