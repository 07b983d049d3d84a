"""Cleaning up and changing splats."""

import bpy

from ..scene import applied_transforms, splat_objects
from .part import Part

PART = Part(
    handlers=(
        (bpy.app.handlers.depsgraph_update_post, applied_transforms.complete_applied_transforms),
        (bpy.app.handlers.load_post, splat_objects.mark_native_splats),
    ),
)
