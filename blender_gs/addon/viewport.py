"""Splats in the 3D viewport."""

from itertools import product

import bpy

from ..engine.viewport import draw_after_overlays, draw_error, forget_all, stop
from ..engine.viewport_scene import note_update
from ..operators import drop_to_surface, pick_object, place_cursor, show_splats, view_photo
from ..panels import menus, preferences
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
        for name in ("3D View", "3D View Tool: Cursor"):
            keymap = config.keymaps.new(name=name, space_type="VIEW_3D")
            for button, value in product(("LEFTMOUSE", "RIGHTMOUSE"), ("PRESS", "CLICK")):
                _keys.append((keymap, keymap.keymap_items.new("gs.place_cursor", button, value, any=True)))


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
        place_cursor.PlaceCursor,
        drop_to_surface.DropToSurface,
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
    menu_entries=((bpy.types.VIEW3D_MT_snap, menus.draw_snap),),
    releases=(stop, devices.stop),
    start=_add_keys,
    stop=_remove_keys,
)
