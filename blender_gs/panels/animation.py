"""The side panel's Animate section: a sequence's timing, and the effects that move splats."""

import bpy

from ..scene.modifiers import deform, transitions
from ..scene.modifiers.node_builder import settings_of
from ..scene.modifiers.stack import role_of
from ..scene.sequences import playback
from ..scene.splats import splat_objects
from .widgets import InSidebar, draw_modifier_switches, draw_paragraph, section

EFFECTS = (deform.ROLE, transitions.REVEAL, transitions.DISSOLVE)


class AnimatePanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_animate"
    bl_label = "Animate"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return splat_objects.has_splats(context.view_layer.objects.active)

    def draw(self, context: bpy.types.Context) -> None:
        layout, obj = self.layout, context.view_layer.objects.active
        if playback.is_sequence(obj):
            _draw_sequence(layout.box().column(), obj.data)
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("gs.add_reveal")
        row.operator("gs.add_dissolve")
        column.operator_menu_enum("gs.add_deform", "deformer", text="Deform By")
        for modifier in obj.modifiers:
            if role_of(modifier) in EFFECTS:
                _draw_effect(layout.box().column(), modifier)


def draw_add_modifier(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    if splat_objects.has_splats(context.object):
        menu.layout.separator()
        menu.layout.operator("gs.add_reveal", text="Splat Reveal")
        menu.layout.operator("gs.add_dissolve", text="Splat Dissolve")
        menu.layout.operator_menu_enum("gs.add_deform", "deformer", text="Splat Deform")


def _draw_sequence(layout: bpy.types.UILayout, cloud: bpy.types.PointCloud) -> None:
    settings = cloud.gs_sequence
    layout.label(text=f"Sequence of {len(playback.file_names(cloud)):,} frames", icon="SEQUENCE")
    layout.prop(settings, "folder", text="")
    column = layout.column(align=True)
    for name in ("frame_start", "speed", "use_loop", "use_fast_playback"):
        column.prop(settings, name)
    if error := cloud.get(splat_objects.ERROR_KEY):
        draw_paragraph(layout, error, "ERROR")


def _draw_effect(layout: bpy.types.UILayout, modifier: bpy.types.Modifier) -> None:
    settings, row = settings_of(modifier), layout.row(align=True)
    row.label(text=modifier.name)
    draw_modifier_switches(row, modifier)
    row = layout.row(align=True)
    row.prop(factor := settings.pop("Factor"), "value", text="Factor")
    row.prop_decorator(factor, "value")
    cage = settings.pop("Cage").value if "Cage" in settings else None
    if body := section(layout, modifier.name, "Options"):
        for name, setting in settings.items():
            body.column().prop(setting, "value", text=name)
        for each in cage.modifiers if cage else ():
            body.prop(each, "object", text="")
            if each.type == "CURVE":
                body.prop(each, "deform_axis", text="Axis")
