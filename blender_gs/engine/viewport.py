"""Draws splats in every 3D viewport, whatever its shading and the scene's engine."""

from collections.abc import Callable, Iterator
from functools import wraps

import blf
import bpy
import numpy as np

from ..core.camera import Camera
from ..core.errors import UserError
from ..film.light import Vignette
from ..scene import cameras
from ..scene.appearance import display, view_settings
from ..viewing.picture import REST_SECONDS, Finish, Picture, Subject
from . import native_drawing, viewport_scene
from .comparison import Comparison, draw_photo, provenance_for
from .painter import Drawn, Painter, is_splat_engine, lacks_mesh_depth, read_look
from .splat_shader import Paint
from .viewport_scene import Shown, scene_of

MESSAGE_PLACE, MESSAGE_SIZE = (70, 20), 12  # clear of the toolbar


class View:
    """One region, as one eye sees it. A viewport has four in Quad View, and two in stereo."""

    def __init__(self) -> None:
        self.painter, self.comparison, self.error = Painter(), Comparison(), ""
        self.picture = Picture(self.painter.take)


_views: dict[tuple[int, str], View] = {}  # by the region's address, and the eye


def stop() -> None:
    if bpy.app.timers.is_registered(_refine):
        bpy.app.timers.unregister(_refine)
    viewport_scene.restore_native_drawing()
    _views.clear()


def forget_all(*_: object) -> None:
    viewport_scene.forget_all()
    _views.clear()


def view_of(context: bpy.types.Context, *, anew: bool = False) -> View:
    key = context.region.as_pointer(), context.space_data.stereo_3d_eye
    if key not in _views:
        addresses = {region.as_pointer() for region in _regions()}
        for gone in [each for each in _views if each[0] not in addresses]:
            del _views[gone]
    if anew or key not in _views:
        _views[key] = View()
    return _views[key]


def _showing_errors(draw: Callable[[bpy.types.Context], None]) -> Callable[[], None]:
    @wraps(draw)
    def guarded() -> None:
        try:
            draw(bpy.context)
        except UserError as error:
            view_of(bpy.context).error = str(error)

    return guarded


@_showing_errors
def draw_rendered(context: bpy.types.Context) -> None:
    """The splat engine's Rendered shading. It goes through the scene's colour management, as a frame does."""
    depsgraph = context.evaluated_depsgraph_get()
    scene_of(depsgraph).meshes.draw(context, depsgraph, shaded=True)
    _paint(context, Paint.INTO_SCENE)


@_showing_errors
def draw_after_overlays(context: bpy.types.Context) -> None:
    if not is_splat_engine(context):
        _paint(context, Paint.AMONG_OVERLAYS)
    elif context.space_data.overlay.show_overlays:
        _paint(context, Paint.HIDE_OVERLAYS)
    if camera := view_settings.viewed_photo_camera(context):
        _hide_photo(context, camera)
    if camera := view_settings.compared_camera(context):
        _compare(context, camera.evaluated_get(context.evaluated_depsgraph_get()))


def _paint(context: bpy.types.Context, paint: Paint) -> None:
    depsgraph = context.evaluated_depsgraph_get()
    scene = scene_of(depsgraph)
    shown = scene.shown(context, depsgraph)
    instances = [each.instance for each in shown]
    view = view_of(context, anew=not instances)
    if not instances and paint is not Paint.INTO_SCENE:  # INTO_SCENE must still draw the backdrop
        return
    look = read_look(context)
    if paint is Paint.AMONG_OVERLAYS and lacks_mesh_depth(context):
        scene.meshes.draw(context, depsgraph, shaded=False)
    drawn = Drawn.read(has_overlays=paint is not Paint.INTO_SCENE)
    camera = cameras.viewport_camera(context.region_data, *drawn.depth.shape[::-1])
    if instances and scene.cache and paint is not Paint.HIDE_OVERLAYS:
        surfaces = drawn.surfaces if look.x_ray is None else lambda: np.ones((1, 1), np.float32)
        far = None if camera.orthographic else cameras.far_clip(camera.far)
        vignette = _vignette(context, camera, shown)
        subject = Subject(instances, camera, context.scene.gs_view.style, vignette, far)
        view.picture.update(scene.cache.renderer, subject, surfaces)
        if view.picture.finish is not Finish.EXACT and not bpy.app.timers.is_registered(_refine):
            bpy.app.timers.register(_refine, first_interval=REST_SECONDS)
    view.painter.paint(paint, drawn, camera, look, is_cut=view.picture.finish is Finish.EXACT)


def _vignette(context: bpy.types.Context, view: Camera, shown: list[Shown]) -> Vignette | None:
    """Seen through a capture's camera, the splats are darkened as its photo is."""
    camera, film = view_settings.viewed_photo_camera(context), context.scene.gs_film
    if not (camera and (film.use_photo_vignette or film.use_vignette)):
        return None
    depsgraph = context.evaluated_depsgraph_get()
    photo = cameras.photo_camera(camera.evaluated_get(depsgraph), depsgraph)
    return Vignette.of(provenance_for(camera, shown).vignette, view, photo)


def _hide_photo(context: bpy.types.Context, camera: bpy.types.Object) -> None:
    """Hides the camera's photo if there are splats, for which it could be mistaken.

    It stays behind sparse points.
    """
    depsgraph = context.evaluated_depsgraph_get()
    if native_drawing.hide_photo(camera.data, depsgraph, is_hidden=scene_of(depsgraph).has_splats()):
        bpy.app.timers.register(display.redraw_viewports)


def _compare(context: bpy.types.Context, camera: bpy.types.Object) -> None:
    depsgraph = context.evaluated_depsgraph_get()
    scene = scene_of(depsgraph)
    if context.window_manager.gs_comparison.shows == "PHOTO":
        draw_photo(context, camera)
    elif (shown := scene.shown(context, depsgraph)) and scene.cache:
        view_of(context).comparison.draw_render(context, camera, scene.cache.renderer, shown)


def draw_error() -> None:
    view = view_of(bpy.context)
    if view.error:
        scale = bpy.context.preferences.system.ui_scale
        blf.size(0, MESSAGE_SIZE * scale)
        blf.color(0, 1, 0.4, 0.3, 1)
        blf.position(0, *(scale * each for each in MESSAGE_PLACE), 0)
        blf.draw(0, view.error)
        view.error = ""  # the next redraw tries again


def _refine() -> float | None:
    """Redraws the views that have come to rest, and waits for the others."""
    regions, waits = {region.as_pointer(): region for region in _regions()}, []
    for (address, _), view in _views.items():
        if address in regions and view.picture.finish is not Finish.EXACT:
            if (wait := view.picture.seconds_to_rest()) > 0:
                waits.append(wait)
            else:
                regions[address].tag_redraw()
    return min(waits, default=None)


def _regions() -> Iterator[bpy.types.Region]:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                yield from (region for region in area.regions if region.type == "WINDOW")
