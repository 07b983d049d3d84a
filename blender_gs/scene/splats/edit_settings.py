"""What the editing panels remember."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty

from ...core.constants import DEFAULT_FLOATER_STRENGTH


def through_property(**options: Any) -> Any:
    return BoolProperty(name="Through", description="Also select the splats that others hide", **options)


def strength_property(**options: Any) -> Any:
    description = "Higher also takes larger clumps, and those nearer to a surface"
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
    strength: strength_property(options=set())
