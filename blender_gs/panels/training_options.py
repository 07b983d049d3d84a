"""The training's settings: the dozen that an artist would change, and any other that has been set."""

import bpy

from ..operators import evaluate, titles
from ..scene import preferences
from ..scene.training import training_settings
from .widgets import draw_jobs, draw_messages, draw_paragraph, section

SIZES = ("width", "steps", "budget")
OPTIONS = ("mask_meaning", "exposure", "antialias", "sh_degree", "depths", "keep_edits")
SHOWN = {"preset", *SIZES, "box", "background", "background_color", *OPTIONS, "hold_out"}


def settings_column(layout: bpy.types.UILayout) -> bpy.types.UILayout:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column


def draw_setting(layout: bpy.types.UILayout, root: bpy.types.Object, name: str) -> None:
    """Draws a setting that follows the preset until it is set, and then gets a button to reset it."""
    row = layout.row(align=True)
    row.prop(root.gs_training, name)
    if training_settings.is_set(root, name):
        row.operator("gs.reset_training_setting", text="", icon="LOOP_BACK").name = name


def draw_other_settings(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    """Draws the hidden settings that a script, an opened run or an earlier release has set, so that none acts
    unseen.
    """
    names = [name for name in training_settings.names_set(root) if name not in SHOWN]
    if not names:
        return
    column = layout.box().column(align=True)
    column.label(text="Also Set")
    for name in names:
        draw_setting(column, root, name)
    if {"tensorboard", "lpips"} & set(names) and not preferences.trainer_python():
        text = "TensorBoard and LPIPS need a Python of your own. Name it in the add-on's preferences."
        draw_paragraph(column, text, "INFO")


def draw_options(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    if body := section(layout, "train", "Options"):
        settings, column = root.gs_training, settings_column(body)
        row = column.row(align=True)
        row.prop(settings, "box")
        row.operator("gs.add_training_box", text="", icon="ADD")
        column.prop(settings, "background")
        if settings.background == "custom":
            column.prop(settings, "background_color")
        for name in OPTIONS:
            if name in settings.bl_rna.properties:
                draw_setting(column, root, name)
        column.prop(settings, "hold_out")
        row = column.row(align=True)
        row.operator("gs.evaluate", icon="CHECKMARK")
        if evaluate.last_folder:
            row.operator("wm.path_open", text="", icon="FILE_FOLDER").filepath = str(evaluate.last_folder)
        draw_jobs(column, titles.SCORING)
        draw_messages(column, titles.SCORING)
