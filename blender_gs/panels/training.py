"""The side panel's Training section."""

import bpy

from ..core.errors import UserError
from ..jobs import live, pace
from ..operators import background, titles, train
from ..operators.delete_old_trainer import old_trainer_folders
from ..scene import preferences
from ..scene.captures import capture_objects
from ..scene.training import trained_objects, training_settings
from ..scene.training.training_device import TESTING, training_device
from .loss_curve import draw_loss_curve
from .training_options import SIZES, draw_options, draw_other_settings, draw_setting, settings_column
from .widgets import InSidebar, draw_jobs, draw_messages, draw_paragraph, section

JOBS = (titles.OLD_TRAINER, titles.TRAINING)


class TrainPanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_train"
    bl_label = "Training"

    def draw(self, context: bpy.types.Context) -> None:
        layout, root = self.layout, capture_objects.current_capture(context)
        is_busy = background.is_running(*JOBS)
        # Once there are splats, the settings fold away, so that the next steps stay in view.
        is_folded = not is_busy and bool(trained_objects.current_splats(context))
        if root and not is_folded:
            _draw_plan(layout, root, is_busy=is_busy)
        if root:
            draw_other_settings(layout, root)
        if is_busy:
            _draw_training(layout)
        else:
            _draw_buttons(layout, context, root)
        draw_messages(layout, *JOBS)
        if root and is_folded:
            if body := section(layout, "train", "Settings"):
                _draw_plan(body, root, is_busy=False)
                draw_options(body, root)
        elif root and not is_busy:
            draw_options(layout, root)


def _draw_plan(layout: bpy.types.UILayout, root: bpy.types.Object, *, is_busy: bool) -> None:
    column = settings_column(layout)
    settings = column.column()
    settings.active = not is_busy  # they are for the next training
    settings.prop(root.gs_training, "preset")
    numbers = settings.column(align=True)
    for name in SIZES:
        draw_setting(numbers, root, name)
    try:
        device = (live.current and live.current.device) or training_device()
        if not device:
            draw_paragraph(column, TESTING, "TIME")
            return
        seconds = pace.expected_seconds(
            preferences.user_folder(), device.name, training_settings.estimate(root).cost
        )
    except UserError as error:
        draw_paragraph(layout, str(error), "ERROR")
        return
    name = "CPU" if device.name == "cpu" else device.description.removeprefix("NVIDIA ")
    column.label(
        text=f"On the {name}" if is_busy else f"About {_roughly(seconds)} on the {name}", icon="TIME"
    )
    if device.reason and device.name == "cpu":
        draw_paragraph(column, device.reason, "INFO")


def _draw_buttons(
    layout: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object | None
) -> None:
    buttons = layout.column(align=True)
    if not root:
        draw_paragraph(buttons, "Import a capture first.", "INFO")
    elif trained_objects.current_splats(context) or train.resumable_runs(root):
        buttons.operator("gs.train", text="Train Again", icon="PLAY")
        buttons.operator("gs.continue_training", icon="FF")
    else:
        buttons.scale_y = 1.5
        buttons.operator("gs.train", icon="PLAY")
    if old_trainer_folders():
        layout.operator("gs.delete_old_trainer", icon="TRASH")


def _draw_training(layout: bpy.types.UILayout) -> None:
    draw_jobs(layout, *JOBS)
    reason = live.current and live.current.device and live.current.device.reason
    for note in (note for job in background.jobs if job.shows_notes for note in job.notes):
        if not (reason and reason in note):  # the device's reason is shown above already
            draw_paragraph(layout, note, "INFO")
    if live.current and live.current.curve:
        draw_loss_curve(layout, live.current.curve)
        if tested := [point for point in live.current.curve if point.psnr is not None]:
            layout.label(text=f"{tested[-1].psnr:.2f} dB at step {tested[-1].step:,}")


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{10 * round(seconds / 10)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"
