"""Telling whether the user is in the middle of moving, rotating or scaling something."""

import bpy


def is_dragging() -> bool:
    windows = bpy.context.window_manager.windows
    names = (each.bl_idname for window in windows for each in window.modal_operators)
    return any(name.startswith("TRANSFORM_OT") for name in names)
