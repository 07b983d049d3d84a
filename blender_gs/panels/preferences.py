"""The add-on's preferences."""

import os
from functools import cache

import bpy
from bpy.props import EnumProperty, StringProperty

from ..core.errors import UserError
from ..operators import titles
from ..operators.delete_old_trainer import old_trainer_folders
from ..raster.cards import survey
from ..raster.cards.card import CARD_KINDS
from ..scene import preferences
from ..scene.training.training_device import TESTING, training_device
from .widgets import draw_jobs, draw_messages, draw_paragraph


@cache  # which also keeps the strings alive, as Blender needs
def _card_items(device: str) -> list[tuple[str, str, str, int]]:
    items = [("FASTEST", "Fastest", "The fastest card that passes its self-test", 0)]
    cards = [card for kind in CARD_KINDS if kind == device for card in survey.listing(kind).cards]
    return items + [
        (str(card.number), card.name, card.driver, 1 + card.number) for card in cards if not card.is_software
    ]


class Preferences(bpy.types.AddonPreferences):
    bl_idname = preferences.ADDON_ID

    device: EnumProperty(
        name="Device",
        description="What trains and renders",
        items=[
            # Blender stores the numbers.
            ("auto", "Automatic", "The fastest device that passes its self-test", 0),
            ("cuda", "CUDA", "An NVIDIA card", 1),
            ("gpu", "Any GPU", "A card of any make, through Vulkan or Metal", 3),
            ("cpu", "CPU", "All cores of the processor", 2),
        ],
        update=lambda self, _context: self.property_unset("card"),
    )
    card: EnumProperty(
        name="Card",
        description="Which of the graphics cards to use",
        items=lambda self, _context: _card_items(self.device),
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
        if len(_card_items(self.device)) > 2:  # or there is nothing to choose
            layout.prop(self, "card")
        try:
            if device := training_device():
                draw_paragraph(layout, f"Training uses the {device.description}. {device.reason}", "INFO")
            else:
                draw_paragraph(layout, TESTING, "TIME")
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
