"""The add-on's preferences."""

import os

import bpy
from bpy.props import EnumProperty, StringProperty

from ..core.errors import UserError
from ..operators import titles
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
        description="A Python that has the trainer's packages. Leave empty to let the add-on install its own",
        subtype="FILE_PATH",
    )
    wheels: StringProperty(
        name="Offline Wheels",
        description="A folder of wheels to install the trainer from, on a machine with no network",
        subtype="DIR_PATH",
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
        python = preferences.trainer_python()
        if os.environ.get(preferences.PYTHON_VARIABLE):
            draw_paragraph(
                layout, f"{preferences.PYTHON_VARIABLE} is set, so the trainer is {python}", "INFO"
            )
        elif python:
            draw_paragraph(layout, f"The trainer is {python}", "INFO")
        else:
            layout.prop(self, "wheels")
            layout.operator("gs.install_trainer", icon="IMPORT")
        if preferences.private_environment().takes_space:
            layout.operator("gs.remove_trainer", icon="TRASH")
        draw_jobs(layout, titles.INSTALL)
        draw_messages(layout, titles.INSTALL)
