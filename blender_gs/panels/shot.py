"""The side panel's section for meshes among the splats."""

import bpy

from ..operators import background
from ..operators.shot import BAKE, BAKE_LIGHT, SET_UP
from ..scene.splats.splat_objects import has_splats
from ..shot import handlers
from ..shot.lamps import TINT, gives_light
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
        layout.operator("gs.drop_to_surface", icon="TRIA_DOWN_BAR")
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
        if has_splats(active := context.view_layer.objects.active):
            layout.prop(active.gs_shot, "kind")
        draw_messages(layout, SET_UP, BAKE, BAKE_LIGHT)


def _draw_settings(layout: bpy.types.UILayout, scene: bpy.types.Scene) -> None:
    shot = scene.gs_shot
    layout.use_property_split, layout.use_property_decorate = True, False
    layout.prop(scene.render, "engine")
    layout.prop(shot, "subject")
    column = layout.column(align=True)
    column.prop(shot, "use_shadows")
    if shot.proxy and shot.proxy.name in mesh_layer(scene).objects:
        column.prop(shot, "show_proxy")

    if body := section(layout, "shot", "Relighting"):
        _draw_relighting(body, scene)
    if body := section(layout, "shot", "Options"):
        body.prop(shot, "light_width")
        body.prop(shot, "shadow_samples")
        column = body.column(align=True)
        column.active = bool(shot.use_shadows and shot.lit_surfaces and scene.render.engine == "CYCLES")
        column.prop(shot, "floor_reflection")
        column.prop(shot, "floor_roughness", text="Roughness")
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


def _draw_relighting(layout: bpy.types.UILayout, scene: bpy.types.Scene) -> None:
    shot, active = scene.gs_shot, bpy.context.view_layer.objects.active
    if not (shot.lit_surfaces and TINT in scene):
        draw_paragraph(layout, "This shot is from an earlier release. Set it up again to relight it.", "INFO")
        return
    layout.prop(scene, f'["{TINT}"]', text="Captured Light")
    layout.prop(shot, "use_world_as_sky")
    layout.prop(shot, "use_lamps")
    column = layout.column()
    column.active = shot.use_lamps
    column.prop(shot, "lamp_strength")
    if active and gives_light(active):
        column.column(heading=active.name).prop(active.gs_shot, "is_captured_light")
    layout.operator("gs.bake_light", icon="LIGHT")
