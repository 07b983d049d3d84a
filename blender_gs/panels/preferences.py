"""The add-on's preferences."""

import os

import bpy
from bpy.props import EnumProperty, StringProperty

from ..core.errors import UserError
from ..operators import titles
from ..operators.delete_old_trainer import old_trainer_folders
from ..scene import preferences
from ..scene.training.training_device import training_device
from .widgets import draw_jobs, draw_messages, draw_paragraph


class Preferences(bpy.types.AddonPreferences):
    bl_idname = preferences.ADDON_ID

    device: EnumProperty(
        name="Device",
        description="What trains and renders",
        items=[
            ("auto", "Automatic", "An NVIDIA card if one works, and else the CPU"),
            ("cuda", "CUDA", "An NVIDIA card"),
            ("cpu", "CPU", "All cores of the processor"),
        ],
    )
    python: StringProperty(
        name="Trainer's Python",
        description="Only for LPIPS and TensorBoard: a Python that has blender-gs with those extras",
        subtype="FILE_PATH",
    )

    def draw(self, _context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        layout.prop(self, "device")
        try:
            device = training_device()
            draw_paragraph(layout, f"Training uses the {device.description}. {device.reason}", "INFO")
        except UserError as error:
            draw_paragraph(layout, str(error), "ERROR")

        layout.separator()
        layout.prop(self, "python")
        if os.environ.get(preferences.PYTHON_VARIABLE):
            python = preferences.trainer_python()
            draw_paragraph(
                layout, f"{preferences.PYTHON_VARIABLE} is set, so the trainer is {python}", "INFO"
            )

        layout.separator()
        layout.operator("gs.copy_diagnostics", icon="COPYDOWN")
        if old_trainer_folders():
            layout.operator("gs.delete_old_trainer", icon="TRASH")
        draw_jobs(layout, titles.DIAGNOSTICS, titles.OLD_TRAINER)
        draw_messages(layout, titles.DIAGNOSTICS, titles.OLD_TRAINER)
