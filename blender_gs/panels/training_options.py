"""The training's less used settings, in sections that start closed."""

import bpy

from ..operators import evaluate, titles
from ..scene import preferences
from ..scene.training import training_settings
from ..training.settings.recipe import RECIPE_FIELDS
from .widgets import draw_jobs, draw_messages, draw_paragraph, section


def settings_column(layout: bpy.types.UILayout) -> bpy.types.UILayout:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column


def draw_setting(layout: bpy.types.UILayout, root: bpy.types.Object, name: str) -> None:
    """One that follows the preset until it is set, and then has a button to undo that."""
    row = layout.row(align=True)
    row.prop(root.gs_training, name)
    if training_settings.is_set(root, name):
        row.operator("gs.reset_training_setting", text="", icon="LOOP_BACK").name = name


def draw_options(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    if not (advanced := section(layout, "train", "Advanced")):
        return
    settings, column = root.gs_training, settings_column(advanced)
    row = column.row(align=True)
    row.prop(settings, "box")
    row.operator("gs.add_training_box", text="", icon="ADD")
    column.prop(settings, "background")
    if settings.background == "custom":
        column.prop(settings, "background_color")
    draw_setting(column, root, "sh_degree")
    for name in ("depths", "save_at", "seed", "keep_edits"):
        column.prop(settings, name)
    if body := section(advanced, "train", "Testing"):
        _draw_testing(settings_column(body), settings)
    for group in dict.fromkeys(setting.metadata["group"] for setting in RECIPE_FIELDS.values()):
        if body := section(advanced, "train", group):
            column = body.column(align=True)  # not split, which leaves the long names more room
            for name, setting in RECIPE_FIELDS.items():
                if setting.metadata["group"] == group:
                    draw_setting(column, root, name)


def _draw_testing(column: bpy.types.UILayout, settings: bpy.types.PropertyGroup) -> None:
    column.prop(settings, "hold_out")
    column.prop(settings, "test_at")
    for extra in ("tensorboard", "lpips"):
        column.prop(settings, extra)
    if (settings.tensorboard or settings.lpips) and not preferences.trainer_python():
        draw_paragraph(
            column, "These need a Python of your own. Name it in the add-on's preferences.", "INFO"
        )
    row = column.row(align=True)
    row.operator("gs.evaluate", icon="CHECKMARK")
    if evaluate.last_folder:
        row.operator("wm.path_open", text="", icon="FILE_FOLDER").filepath = str(evaluate.last_folder)
    draw_jobs(column, titles.SCORING)
    draw_messages(column, titles.SCORING)
