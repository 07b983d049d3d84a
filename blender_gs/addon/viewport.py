"""Splats in the 3D viewport."""

import bpy

from ..engine.viewport import draw_after_overlays, draw_error, forget_all, stop
from ..engine.viewport_scene import note_update
from ..operators import pick_object, show_splats, view_photo
from ..panels import preferences
from ..panels.viewport import ViewportPanel
from ..scene import devices
from ..scene.appearance import view_settings
from .part import Part

_keys: list[tuple[bpy.types.KeyMap, bpy.types.KeyMapItem]] = []


def _add_keys() -> None:
    if config := bpy.context.window_manager.keyconfigs.addon:  # there is none without a window
        keymap = config.keymaps.new(name="Object Mode")
        add = keymap.keymap_items.new
        items = [add("gs.pick_object", button, "CLICK", shift=-1) for button in ("LEFTMOUSE", "RIGHTMOUSE")]
        _keys.extend((keymap, item) for item in (*items, add("gs.flip_photo", "F", "PRESS")))


def _remove_keys() -> None:
    while _keys:
        keymap, item = _keys.pop()
        keymap.keymap_items.remove(item)


PART = Part(
    classes=(
        preferences.Preferences,
        view_settings.ViewSettings,
        view_settings.ComparisonSettings,
        pick_object.PickObject,
        show_splats.ShowSplats,
        view_photo.ViewPhoto,
        view_photo.FlipPhoto,
        ViewportPanel,
    ),
    properties=(
        (bpy.types.Scene, "gs_view", view_settings.ViewSettings),
        (bpy.types.WindowManager, "gs_comparison", view_settings.ComparisonSettings),
    ),
    handlers=(
        (bpy.app.handlers.depsgraph_update_post, note_update),
        (bpy.app.handlers.frame_change_post, note_update),
        (bpy.app.handlers.load_pre, forget_all),
    ),
    viewport_drawers=((draw_after_overlays, "POST_VIEW"), (draw_error, "POST_PIXEL")),
    releases=(stop, devices.stop),
    start=_add_keys,
    stop=_remove_keys,
)
