"""Handlers that let an engine keep its splats from one final frame to the next.

With Persistent Data, Blender keeps the engine and its dependency graph, and reports what changed between
renders. Without it, each frame starts from nothing.
"""

import bpy

from ..scene.settings import ENGINE_ID
from ..scene.splats.splat_objects import point_count

_layouts: dict[int, tuple[int | str, ...]] = {}


def keep_render_data(scene: bpy.types.Scene, *_: object) -> None:
    """Turns Persistent Data on for this engine, and off again for the next if the user had it off."""
    render, settings = scene.render, scene.gs_film
    if not scene.is_editable:
        return
    if render.engine == ENGINE_ID and not render.use_persistent_data:
        render.use_persistent_data = settings.borrowed_persistent_data = True
    elif render.engine != ENGINE_ID and settings.borrowed_persistent_data:
        render.use_persistent_data = settings.borrowed_persistent_data = False


def tag_silent_edits(scene: bpy.types.Scene, *_: object) -> None:
    """Blender reports no update for resizing a point cloud or renaming an attribute, so look for those."""
    if scene.render.engine != ENGINE_ID:
        return
    for cloud in bpy.data.pointclouds:
        layout = (point_count(cloud), *cloud.attributes.keys())
        if _layouts.get(cloud.session_uid) != layout:
            _layouts[cloud.session_uid] = layout
            cloud.update_tag()
