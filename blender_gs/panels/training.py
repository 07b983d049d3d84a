"""The side panel's Training section."""

import bpy

from ..core.deferred import deferred_imports
from ..core.errors import UserError
from ..operators import background, train
from ..scene import preferences, training_settings
from .training_options import draw_options, draw_setting, settings_column
from .widgets import InSidebar, draw_job, draw_paragraph

with deferred_imports():
    from ..jobs import live, pace
    from ..scene import capture_objects, trained_objects
    from .loss_curve import draw_loss_curve


class TrainPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_train"
    bl_label = "Training"

    def draw(self, context: bpy.types.Context) -> None:
        layout, root = self.layout, capture_objects.current_capture(context)
        if root and not live.current:
            _draw_plan(layout, root)
        for job in background.jobs:
            draw_job(layout, job)
        if live.current and live.current.curve:
            draw_loss_curve(layout, live.current.curve)
            if tested := [point for point in live.current.curve if point.psnr is not None]:
                layout.label(text=f"{tested[-1].psnr:.2f} dB at step {tested[-1].step:,}")
        for note in (note for job in background.jobs if job.shows_notes for note in job.notes):
            draw_paragraph(layout, note, "INFO")
        if not background.jobs:
            buttons = layout.column(align=True)
            row = buttons.row(align=True)
            row.scale_y = 1.5
            row.operator("gs.train", icon="PLAY")
            if trained_objects.current_splats(context):
                buttons.operator("gs.continue_training", icon="FF")
            if root and train.interrupted_run(root):
                resume = buttons.operator(
                    "gs.continue_training", text="Resume the Interrupted Run", icon="RECOVER_LAST"
                )
                resume.interrupted = True
        if root and not live.current:
            draw_options(layout, root)


def _draw_plan(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    column = settings_column(layout)
    column.prop(root.gs_training, "preset")
    numbers = column.column(align=True)
    for name in ("width", "steps", "budget"):
        draw_setting(numbers, root, name)
    try:
        cost = training_settings.estimate(root).cost
    except UserError as error:
        draw_paragraph(layout, str(error), "ERROR")
        return
    seconds = pace.expected_seconds(preferences.user_folder(), preferences.device(), cost)
    row = column.split(factor=0.4)
    row.alignment = "RIGHT"
    row.label(text="Time")
    row.row().label(text=f"About {_roughly(seconds)}")


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{10 * round(seconds / 10)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"
