"""Draws splats in every 3D viewport, whatever its shading and the scene's engine."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import blf
import bpy
import numpy as np

from ..core.errors import UserError
from ..scene import cameras, view_settings
from ..viewing.picture import REST_SECONDS, Finish, Picture, Subject
from . import viewport_look, viewport_scene
from .comparison import Comparison, draw_photo
from .painter import Drawn, Painter
from .splat_shader import Paint
from .viewport_scene import scene_of

MESSAGE_PLACE, MESSAGE_SIZE = (20, 20), 12


class View:
    """One region. A viewport has four in Quad View."""

    def __init__(self) -> None:
        self.painter, self.comparison, self.error = Painter(), Comparison(), ""
        self.picture = Picture(self.painter.take)


views: dict[int, View] = {}  # by the region's address
_handles: list[Any] = []


def start() -> None:
    for draw, kind in ((_draw_after_overlays, "POST_VIEW"), (_draw_error, "POST_PIXEL")):
        _handles.append(bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", kind))


def stop() -> None:
    while _handles:
        bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
    if bpy.app.timers.is_registered(_refine):
        bpy.app.timers.unregister(_refine)
    viewport_scene.unveil_all()
    views.clear()


def forget_all(*_: object) -> None:
    viewport_scene.forget_all()
    views.clear()


def _showing_errors(draw: Callable[[bpy.types.Context, View], None]) -> Callable[[], None]:
    @wraps(draw)
    def guarded() -> None:
        context = bpy.context
        address = context.region.as_pointer()
        if address not in views:
            for gone in views.keys() - {region.as_pointer() for region in _regions()}:
                del views[gone]
            views[address] = View()
        try:
            draw(context, views[address])
        except UserError as error:
            views[address].error = str(error)

    return guarded


@_showing_errors
def draw_rendered(context: bpy.types.Context, view: View) -> None:
    """The splat engine's Rendered shading. It goes through the scene's colour management, as a frame does."""
    depsgraph = context.evaluated_depsgraph_get()
    scene_of(depsgraph).meshes.draw(context, depsgraph, shaded=True)
    _paint(context, view, Paint.INTO_SCENE)


@_showing_errors
def _draw_after_overlays(context: bpy.types.Context, view: View) -> None:
    is_splat_engine = viewport_look.is_splat_engine(context)
    if not is_splat_engine:
        _paint(context, view, Paint.AMONG_OVERLAYS)
    elif context.space_data.overlay.show_overlays:
        _paint(context, view, Paint.HIDE_OVERLAYS)
    if camera := view_settings.compared_camera(context):
        _compare(context, view, camera.evaluated_get(context.evaluated_depsgraph_get()))


def _paint(context: bpy.types.Context, view: View, paint: Paint) -> None:
    depsgraph = context.evaluated_depsgraph_get()
    scene = scene_of(depsgraph)
    instances = [each.instance for each in scene.shown(context, depsgraph)]
    if not instances:
        view = views[context.region.as_pointer()] = View()
        if paint is not Paint.INTO_SCENE:  # which still needs its backdrop
            return
    look = viewport_look.read_look(context)
    if paint is Paint.AMONG_OVERLAYS and viewport_look.lacks_mesh_depth(context):
        scene.meshes.draw(context, depsgraph, shaded=False)
    drawn = Drawn.read(has_overlays=paint is not Paint.INTO_SCENE)
    camera = cameras.viewport_camera(context.region_data, *drawn.depth.shape[::-1])
    if instances and scene.stage and paint is not Paint.HIDE_OVERLAYS:
        surfaces = drawn.surfaces if look.x_ray is None else lambda: np.ones((1, 1), np.float32)
        subject = Subject(instances, camera, context.scene.gs_view.style)
        view.picture.update(scene.stage.renderer, subject, surfaces)
        if view.picture.finish is not Finish.EXACT and not bpy.app.timers.is_registered(_refine):
            bpy.app.timers.register(_refine, first_interval=REST_SECONDS)
    view.painter.paint(paint, drawn, camera, look, is_cut=view.picture.finish is Finish.EXACT)


def _compare(context: bpy.types.Context, view: View, camera: bpy.types.Object) -> None:
    depsgraph = context.evaluated_depsgraph_get()
    scene = scene_of(depsgraph)
    if context.window_manager.gs_comparison.shows == "PHOTO":
        draw_photo(context, camera)
    elif (shown := scene.shown(context, depsgraph)) and scene.stage:
        view.comparison.draw_render(context, camera, scene.stage.renderer, shown)


def _draw_error() -> None:
    view = views.get(bpy.context.region.as_pointer())
    if view and view.error:
        scale = bpy.context.preferences.system.ui_scale
        blf.size(0, MESSAGE_SIZE * scale)
        blf.color(0, 1, 0.4, 0.3, 1)
        blf.position(0, *(scale * each for each in MESSAGE_PLACE), 0)
        blf.draw(0, view.error)
        view.error = ""  # the next redraw tries again


def _refine() -> float | None:
    """Redraws the views that have come to rest, and waits for the others."""
    waits = []
    for region in _regions():
        view = views.get(region.as_pointer())
        if view and view.picture.finish is not Finish.EXACT:
            if (wait := view.picture.seconds_to_rest()) > 0:
                waits.append(wait)
            else:
                region.tag_redraw()
    return min(waits, default=None)


def _regions() -> Iterator[bpy.types.Region]:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                yield from (region for region in area.regions if region.type == "WINDOW")
