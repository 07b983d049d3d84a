"""Setting a scene and its viewports up so that splats can be seen."""

from collections.abc import Iterable, Iterator

import bpy

from ..settings import ENGINE_ID, TAB
from . import colors

CAMERA_ZOOM = 15  # the frame spans three quarters of the viewport; Blender starts at half


def make_active(obj: bpy.types.Object, view_layer: bpy.types.ViewLayer) -> None:
    view_layer.update()
    active = view_layer.objects.active
    # A result can arrive at any moment, and must not pull the user out of editing something else.
    if obj.name not in view_layer.objects or (active and active.mode != "OBJECT"):
        return
    for selected in list(view_layer.objects.selected):
        selected.select_set(False, view_layer=view_layer)
    obj.select_set(True, view_layer=view_layer)
    view_layer.objects.active = obj


def prepare_for_splats(scene: bpy.types.Scene) -> str:
    """Sets the engine and colours up for rendering splats, if they are at their defaults.

    Returns a sentence on what was changed.
    """
    changes = []
    if scene.render.engine == "BLENDER_EEVEE" and not scene.gs_shot.is_set_up:
        scene.render.engine = ENGINE_ID
        changes.append("the Gaussian Splats engine")
    if scene.render.engine == ENGINE_ID:
        changes += colors.prepare_colors(scene)
    listed = " and ".join(filter(None, (", ".join(changes[:-1]), *changes[-1:])))
    return f" Switched to {listed}." if changes else ""


def viewports(scene: bpy.types.Scene) -> Iterator[bpy.types.SpaceView3D]:
    for window in bpy.context.window_manager.windows:
        if window.scene == scene:
            yield from (area.spaces.active for area in window.screen.areas if area.type == "VIEW_3D")


def redraw_viewports() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()


def look_from(scene: bpy.types.Scene, camera: bpy.types.Object, distance: float) -> None:
    """Puts the viewports just ahead of the camera, clear of its outline, to orbit what it looks at."""
    location, rotation, _ = camera.matrix_world.decompose()
    for space in viewports(scene):
        view = space.region_3d
        view.view_perspective, view.view_rotation, view.view_distance = "PERSP", rotation, 0.9 * distance
        view.view_location = location - distance * rotation.to_matrix().col[2]


def look_at(scene: bpy.types.Scene, centre: Iterable[float], distance: float) -> None:
    for space in viewports(scene):
        space.region_3d.view_location, space.region_3d.view_distance = centre, distance


def look_through_camera(scene: bpy.types.Scene) -> None:
    for space in viewports(scene):
        view = space.region_3d
        view.view_perspective, view.view_camera_zoom = "CAMERA", max(view.view_camera_zoom, CAMERA_ZOOM)


def open_side_panel() -> None:
    """Opens the Splats tab from a timer, since showing a region crashes Blender just after a script opens a
    file.
    """
    if not bpy.app.background:
        bpy.app.timers.register(_show_side_panels, first_interval=0.05)


def cancel_timers() -> None:
    for timer in filter(bpy.app.timers.is_registered, (_show_side_panels, _choose_tab)):
        bpy.app.timers.unregister(timer)


def _show_side_panels() -> None:
    for window in bpy.context.window_manager.windows:
        for area in (area for area in window.screen.areas if area.type == "VIEW_3D"):
            with bpy.context.temp_override(window=window, area=area):
                area.spaces.active.show_region_ui = True
    # A region has no tabs until it has been drawn.
    bpy.app.timers.register(_choose_tab, first_interval=0.1)


def _choose_tab() -> None:
    for window in bpy.context.window_manager.windows:
        regions = (
            region for area in window.screen.areas if area.type == "VIEW_3D" for region in area.regions
        )
        for region in regions:
            if region.type == "UI" and not region.is_property_readonly("active_panel_category"):
                region.active_panel_category = TAB
