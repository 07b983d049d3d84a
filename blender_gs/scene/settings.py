"""What the add-on stores in a .blend, besides the splats' attributes."""

import zlib
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
)

from ..core.errors import UserError
from ..training.presets import DEFAULT_PRESET, PRESETS

ENGINE_ID = "GAUSSIAN_SPLAT"
FORMAT_KEY = "gs_format_version"
FORMAT_VERSION = 1
MIN_WIDTH = 16


def stamp_format(data: bpy.types.ID) -> None:
    data[FORMAT_KEY] = FORMAT_VERSION


def check_format(data: bpy.types.ID) -> None:
    """Data without a stamp, such as Blender's native splats, is read as the current format."""
    if data.get(FORMAT_KEY, FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError(f'"{data.name}" was saved by a newer Gaussian Splatting add-on. Update this one.')


def preset_property(**options: Any) -> Any:
    # A .blend stores the number, so it must not depend on which other presets exist.
    items = [
        (name, name.title(), preset.description, zlib.crc32(name.encode()) >> 8)
        for name, preset in PRESETS.items()
    ]
    return EnumProperty(name="Preset", items=items, default=DEFAULT_PRESET, **options)


class SceneSettings(bpy.types.PropertyGroup):
    preset: preset_property(options=set())
    use_steps: BoolProperty(
        name="Set Steps",
        description="Choose the number of steps, in place of what the preset gives this capture",
        options=set(),
    )
    steps: IntProperty(
        name="Steps",
        description="How long to train. Stop keeps the splats trained so far",
        default=PRESETS[DEFAULT_PRESET].recipe.steps,
        min=1,
        options=set(),
    )
    use_width: BoolProperty(
        name="Set Width",
        description="Train at a width of your choice, in place of the preset's or the photos' own",
        options=set(),
    )
    width: IntProperty(
        name="Width",
        description="The width that the photos are trained at. Smaller is faster and less sharp",
        default=800,
        min=MIN_WIDTH,
        subtype="PIXEL",
        options=set(),
    )
    background: FloatVectorProperty(
        name="Background",
        description="The color behind the splats",
        subtype="COLOR_GAMMA",
        min=0,
        max=1,
    )
    borrowed_persistent_data: BoolProperty(options={"HIDDEN"})


class PhotoSettings(bpy.types.PropertyGroup):
    """On a capture's camera: the part of its intrinsics that Blender keeps in the scene."""

    order: IntProperty(name="Order")
    width: IntProperty(name="Width", subtype="PIXEL")
    height: IntProperty(name="Height", subtype="PIXEL")
    focal_ratio: FloatProperty(name="Focal Ratio", description="fx / fy", default=1)
