"""Splats in the 3D viewport."""

import bpy

from ..operators import show_splats, view_photo
from ..panels import preferences
from ..scene import display
from .part import Part

PART = Part(
    classes=(preferences.Preferences, show_splats.ShowSplats, view_photo.ViewPhoto),
    handlers=((bpy.app.handlers.load_post, display.restore_shading),),
)
