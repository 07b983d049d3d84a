"""The side panel's Training section."""

import bpy

from ..operators import background
from ..scene import capture_objects
from ..training.presets import PRESETS
from .widgets import InSidebar, draw_job


class TrainPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_train"
    bl_label = "Training"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.gs
        column = layout.column()
        column.use_property_split, column.use_property_decorate = True, False
        column.enabled = not background.jobs
        column.prop(settings, "preset")
        root, recipe = capture_objects.current_capture(context), PRESETS[settings.preset].recipe
        steps = recipe.for_photos(root.gs_capture.photo_count).steps if root else recipe.steps
        for name, automatic in (("steps", f"{steps:,}"), ("width", "Automatic")):
            row = column.row(heading=name.title(), align=True)
            row.prop(settings, f"use_{name}", text="")
            if getattr(settings, f"use_{name}"):
                row.prop(settings, name, text="")
            else:
                row.label(text=automatic)

        for job in background.jobs:
            draw_job(layout, job)
        if not background.jobs:
            row = layout.row()
            row.scale_y = 1.5
            train = row.operator("gs.train", icon="PLAY")
            train.preset = settings.preset
            train.steps = settings.steps if settings.use_steps else 0
            train.width = settings.width if settings.use_width else 0
