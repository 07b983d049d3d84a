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
    """Refuses data from a newer add-on.

    Data with no version, such as Blender's native splats, counts as current.
    """
    if data.get(FORMAT_KEY, FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError(f'"{data.name}" was saved by a newer Gaussian Splatting add-on. Update this one.')


class PhotoSettings(bpy.types.PropertyGroup):
    """Stored on a capture's camera: the intrinsics that Blender keeps for a whole scene and not for each
    camera.
    """

    order: IntProperty(name="Order", description="The photo's place among those of its capture")
    width: IntProperty(name="Width", description="The photo's width", subtype="PIXEL")
    height: IntProperty(name="Height", description="The photo's height", subtype="PIXEL")
    focal_ratio: FloatProperty(
        name="Focal Ratio",
        description="The horizontal focal length over the vertical one. It is 1 for square pixels",
        default=1,
    )
