"""Blender's entry points. It makes one engine for each viewport, and one for final frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ..core.errors import UserError
from ..scene import concealment, preferences
from ..scene.settings import ENGINE_ID
from .final import render_frame
from .stage import Stage
from .viewport import Viewport


class SplatEngine(bpy.types.RenderEngine):
    bl_idname = ENGINE_ID
    bl_label = "Gaussian Splats"
    bl_use_postprocess = True  # or Blender skips the compositor and the sequencer
    bl_use_eevee_viewport = True  # keeps Material Preview available
    bl_use_shading_nodes_custom = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stage: Stage | None = None
        self._viewport = Viewport()

    def update(self, _data: bpy.types.BlendData, depsgraph: bpy.types.Depsgraph) -> None:
        with self._failing_the_render():
            self._sync_for_frames(depsgraph)

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        if self._stage:
            with self._failing_the_render():
                render_frame(self, depsgraph, self._stage, lambda: self._sync_for_frames(depsgraph))

    def update_render_passes(self, scene: bpy.types.Scene, layer: bpy.types.ViewLayer) -> None:
        self.register_pass(scene, layer, "Combined", 4, "RGBA", "COLOR")
        if layer.use_pass_z:
            self.register_pass(scene, layer, "Depth", 1, "Z", "VALUE")

    def view_update(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        self.update_stats("", "")
        with self._showing_errors():
            self._sync(
                depsgraph, lambda obj: obj.visible_camera and obj.visible_in_viewport_get(context.space_data)
            )

    def view_draw(self, context: bpy.types.Context, _depsgraph: bpy.types.Depsgraph) -> None:
        if self._stage:
            with self._showing_errors():
                self._viewport.draw(self, context, self._stage)

    def _sync_for_frames(self, depsgraph: bpy.types.Depsgraph) -> None:
        self._sync(depsgraph, concealment.is_seen)

    def _sync(self, depsgraph: bpy.types.Depsgraph, is_shown: Callable[[bpy.types.Object], bool]) -> None:
        # A failure leaves no stage, so nothing half-updated is ever drawn.
        stage, self._stage = self._stage, None
        if not stage or stage.device != preferences.device():
            stage = Stage(preferences.device())
        stage.sync(depsgraph, is_shown)
        self._stage = stage

    @contextmanager
    def _failing_the_render(self) -> Iterator[None]:
        """Without a reported error, Blender would write a blank frame and go on to the next."""
        try:
            yield
        except Exception as error:
            message = str(error) or repr(error)
            self.error_set(message)
            self.report({"ERROR"}, message)
            if not isinstance(error, UserError):
                raise

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.update_stats("", str(error))
