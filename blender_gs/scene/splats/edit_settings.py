"""What the editing panels remember."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty

from ...core.constants import DEFAULT_FLOATER_STRENGTH


def through_property(**options: Any) -> Any:
    return BoolProperty(name="Through", description="Also select the splats that others hide", **options)


def radius_property(**options: Any) -> Any:
    description = "The size of the selection brush. The [ and ] keys change it"
    return IntProperty(
        name="Radius", description=description, default=30, min=1, max=1000, subtype="PIXEL", **options
    )


def strength_property(**options: Any) -> Any:
    description = "How much counts as a floater. Higher also selects larger clumps, and those near a surface"
    return FloatProperty(
        name="Strength",
        description=description,
        default=DEFAULT_FLOATER_STRENGTH,
        min=0,
        max=1,
        subtype="FACTOR",
        **options,
    )


class EditSettings(bpy.types.PropertyGroup):
    through: through_property(options=set())
    radius: radius_property(options=set())
    strength: strength_property(options=set())
