"""What the add-on stores in a .blend, besides the splats' attributes."""

import bpy
from bpy.props import (
    FloatProperty,
    IntProperty,
)

from ..core.errors import UserError

ENGINE_ID = "GAUSSIAN_SPLAT"
TAB = "Splats"  # of the side panel
FORMAT_KEY = "gs_format_version"
FORMAT_VERSION = 1


def stamp_format(data: bpy.types.ID) -> None:
    data[FORMAT_KEY] = FORMAT_VERSION


def check_format(data: bpy.types.ID) -> None:
    """Data without a stamp, such as Blender's native splats, is read as the current format."""
    if data.get(FORMAT_KEY, FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError(f'"{data.name}" was saved by a newer Gaussian Splatting add-on. Update this one.')


class PhotoSettings(bpy.types.PropertyGroup):
    """On a capture's camera: the part of its intrinsics that Blender keeps in the scene."""

    order: IntProperty(name="Order", description="The photo's place among those of its capture")
    width: IntProperty(name="Width", description="The photo's width", subtype="PIXEL")
    height: IntProperty(name="Height", description="The photo's height", subtype="PIXEL")
    focal_ratio: FloatProperty(name="Focal Ratio", description="fx / fy", default=1)
