"""The Edit section of the side panel, for the active splat object."""

import bpy
import numpy as np

from ..operators import clean_up
from ..scene.captures import capture_objects
from ..scene.modifiers import crop, isolate, look, sky
from ..scene.modifiers.node_builder import modifiers_of, settings_of
from ..scene.splats import selection, splat_objects, undo_memory
from . import select_tools
from .widgets import InSidebar, draw_jobs, draw_messages, draw_modifier_switches


class EditPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_edit"
    bl_label = "Edit"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        obj = context.view_layer.objects.active
        return splat_objects.has_splats(obj) or bool(obj and _cropped_by(obj))

    def draw(self, context: bpy.types.Context) -> None:
        if not splat_objects.has_splats(context.view_layer.objects.active):
            return
        _draw_isolate(self.layout, context.view_layer.objects.active)
        column = self.layout.column(align=True)
        row = column.row(align=True)
        row.operator("gs.level", icon="VIEW_PERSPECTIVE")
        row.operator("gs.set_scale", icon="DRIVER_DISTANCE")
        column.operator("gs.apply_transform", icon="CHECKMARK")
        if sky.has_sky(obj := context.view_layer.objects.active):
            is_hidden = sky.is_hidden(obj)
            self.layout.operator("gs.hide_sky", icon="WORLD", depress=is_hidden).hide = not is_hidden
        if undo_memory.history.held_bytes > undo_memory.LIMIT_BYTES:
            self.layout.operator("gs.free_undo_memory", icon="TRASH")


class _InEditPanel(InSidebar):
    bl_parent_id = EditPanel.bl_idname

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return splat_objects.has_splats(context.view_layer.objects.active)


class SelectPanel(_InEditPanel, bpy.types.Panel):
    bl_idname = "GS_PT_select"
    bl_label = "Select and Clean Up"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings, obj = self.layout, context.scene.gs_editing, context.view_layer.objects.active
        tool = context.workspace.tools.from_space_view3d_mode(context.mode)
        column = layout.column(align=True)
        row = column.row(align=True)
        for shape in select_tools.SHAPES:
            name = select_tools.tool_name(shape)
            is_on = bool(tool and tool.idname == name)
            button = row.operator("wm.tool_set_by_id", text=shape.title(), depress=is_on)
            button.name = "builtin.select_box" if is_on else name
        row.prop(settings, "through", text="", icon="XRAY")
        if tool and tool.idname == select_tools.tool_name("brush"):
            column.prop(settings, "radius")
        row = column.row(align=True)
        row.operator("gs.select_connected", text="Connected")
        row.operator_menu_enum("gs.select_by", "trait", text="Select By")
        row = column.row(align=True)
        for action, text in (("SELECT", "All"), ("DESELECT", "None"), ("INVERT", "Invert")):
            row.operator("gs.select_all", text=text).action = action

        column = layout.column(align=True)
        column.operator("gs.remove_floaters", icon="OUTLINER_DATA_VOLUME").strength = settings.strength
        column.prop(settings, "strength")
        row = layout.row(align=True)
        count = np.count_nonzero(selection.selected(obj))
        row.active = bool(count)  # a click then says that nothing is selected
        row.operator("gs.delete_selected", text=f"Delete {count:,}" if count else "Delete")
        row.operator("pointcloud.separate" if obj.mode == "EDIT" else "gs.separate_selected", text="Separate")
        row = layout.row(align=True)
        row.operator("gs.reduce", text="Reduce...", icon="MOD_DECIM")
        if capture_objects.capture_of(obj):
            row.operator("gs.refine", text="Refine")
        draw_jobs(layout, *clean_up.TITLES)
        draw_messages(layout, *clean_up.TITLES)


class CropPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_crop"
    bl_label = "Crop"
    bl_parent_id = EditPanel.bl_idname

    def draw(self, context: bpy.types.Context) -> None:
        layout, active = self.layout, context.view_layer.objects.active
        if splat_objects.has_splats(active):
            row = layout.row(align=True)
            for shape in crop.SHAPES:
                row.operator("gs.crop", text=shape).shape = shape.upper()
        for modifier in _cropped_by(active) or modifiers_of(active, crop.ROLE):
            column, settings = layout.box().column(), settings_of(modifier)
            row = column.row(align=True)
            row.prop(settings["Object"], "value", text="")
            draw_modifier_switches(row, modifier, removable=modifier.id_data == active)
            column.prop(settings["Keep Outside"], "value", text="Keep Outside")


class LookPanel(_InEditPanel, bpy.types.Panel):
    bl_idname = "GS_PT_look"
    bl_label = "Look"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        modifiers = modifiers_of(context.view_layer.objects.active, look.ROLE)
        if not modifiers:
            self.layout.operator("gs.add_look", icon="ADD")
        for modifier in modifiers:
            column = self.layout.column()
            column.use_property_split = True
            for name, setting in settings_of(modifier).items():
                column.prop(setting, "value", text=name)

    def draw_header_preset(self, context: bpy.types.Context) -> None:
        for modifier in modifiers_of(context.view_layer.objects.active, look.ROLE)[:1]:
            draw_modifier_switches(self.layout.row(align=True), modifier)


def _draw_isolate(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
    modifiers = modifiers_of(obj, isolate.ROLE)
    if not modifiers:
        layout.operator("gs.isolate_subject", icon="PIVOT_ACTIVE")
    for modifier in modifiers:
        column = layout.box().column(align=True)
        row = column.row(align=True)
        row.label(text="Isolated Subject")
        draw_modifier_switches(row, modifier)
        for name, setting in settings_of(modifier).items():
            column.prop(setting, "value", text=name)


def _cropped_by(shape: bpy.types.Object) -> list[bpy.types.Modifier]:
    """Returns the crops that use this shape.

    Clicking a crop's box makes it active, and the panel should still show its settings.
    """
    crops = modifiers_of(shape.parent, crop.ROLE) if shape.parent else []
    return [modifier for modifier in crops if settings_of(modifier)["Object"].value == shape]
