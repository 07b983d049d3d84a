"""The RenderEngine. Blender makes one for each viewport in Rendered shading, and one for final frames.

With Persistent Data, Blender keeps the engine and its dependency graph between final frames and reports what
changed, so the splats stay on the device. The handlers at the end of this file see to that.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import bpy

from ..core.errors import UserError
from ..scene import preferences
from ..scene.settings import ENGINE_ID
from ..scene.splats.splat_objects import point_count
from ..scene.splats.visibility import Visibility, visibility_in
from .final import render_frame
from .splat_cache import SplatCache
from .viewport import draw_rendered

_layouts: dict[int, tuple[int | str, ...]] = {}


class FrameEngine:
    """Keeps the splats on the device and reports errors. Mix it in before bpy.types.RenderEngine."""

    render_frame: Callable[[bpy.types.Depsgraph, SplatCache, Callable[[], None]], None]
    visibility_of: Callable[[bpy.types.Depsgraph, bpy.types.Object], Visibility]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cache: SplatCache | None = None

    def update(self, _data: bpy.types.BlendData, depsgraph: bpy.types.Depsgraph) -> None:
        with _failing_the_render(self):
            self._sync(depsgraph)

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        if self._cache:
            with _failing_the_render(self):
                self.render_frame(depsgraph, self._cache, lambda: self._sync(depsgraph))

    def _sync(self, depsgraph: bpy.types.Depsgraph) -> None:
        # A failure leaves no cache, so nothing half-updated is ever drawn.
        cache, self._cache = self._cache, None
        if not cache or not cache.is_on(preferences.device()):
            cache = SplatCache(preferences.device())
        cache.sync(depsgraph, partial(self.visibility_of, depsgraph))
        self._cache = cache


@contextmanager
def _failing_the_render(engine: bpy.types.RenderEngine) -> Iterator[None]:
    """Without a reported error, Blender would write a blank frame and go on to the next."""
    try:
        yield
    except Exception as error:
        message = str(error) or repr(error)
        engine.error_set(message)
        engine.report({"ERROR"}, message)
        if not isinstance(error, UserError):
            raise


class SplatEngine(FrameEngine, bpy.types.RenderEngine):
    bl_idname = ENGINE_ID
    bl_label = "Gaussian Splats"
    bl_use_postprocess = True  # or Blender skips the compositor and the sequencer
    bl_use_eevee_viewport = True  # keeps Material Preview available
    bl_use_shading_nodes_custom = False

    def render_frame(
        self, depsgraph: bpy.types.Depsgraph, cache: SplatCache, sync: Callable[[], None]
    ) -> None:
        render_frame(self, depsgraph, cache, sync)

    def visibility_of(self, depsgraph: bpy.types.Depsgraph, obj: bpy.types.Object) -> Visibility:
        if depsgraph.scene.gs_shot.is_intact:  # its compositor adds the splats, whatever the engine
            return Visibility.HIDDEN
        return visibility_in(depsgraph.view_layer, obj)

    def update_render_passes(self, scene: bpy.types.Scene, layer: bpy.types.ViewLayer) -> None:
        self.register_pass(scene, layer, "Combined", 4, "RGBA", "COLOR")
        if layer.use_pass_z:
            self.register_pass(scene, layer, "Depth", 1, "Z", "VALUE")

    def view_update(self, _context: bpy.types.Context, _depsgraph: bpy.types.Depsgraph) -> None:
        """Blender offers Rendered shading only if this exists. All viewports share a handler for updates."""

    def view_draw(self, _context: bpy.types.Context, _depsgraph: bpy.types.Depsgraph) -> None:
        draw_rendered()


def keep_render_data(scene: bpy.types.Scene, *_: object) -> None:
    """Turns Persistent Data on for this engine, and off again for the next if the user had it off."""
    render, settings = scene.render, scene.gs_film
    if not scene.is_editable:
        return
    if render.engine == ENGINE_ID and not render.use_persistent_data:
        render.use_persistent_data = settings.borrowed_persistent_data = True
    elif render.engine != ENGINE_ID and settings.borrowed_persistent_data:
        render.use_persistent_data = settings.borrowed_persistent_data = False


def free_render_data(scene: bpy.types.Scene) -> None:
    """Frees the copy of the splats that the last final frame left. The next frame makes it again."""
    if scene.is_editable and scene.render.use_persistent_data and not bpy.app.is_job_running("RENDER"):
        scene.render.use_persistent_data = False  # Blender frees the data as this is turned off.
        scene.render.use_persistent_data = True


def tag_silent_edits(scene: bpy.types.Scene, *_: object) -> None:
    """Blender reports no update for resizing a point cloud or renaming an attribute, so look for those."""
    if scene.render.engine != ENGINE_ID:
        return
    for cloud in bpy.data.pointclouds:
        layout = (point_count(cloud), *cloud.attributes.keys())
        if _layouts.get(cloud.session_uid) != layout:
            _layouts[cloud.session_uid] = layout
            cloud.update_tag()
