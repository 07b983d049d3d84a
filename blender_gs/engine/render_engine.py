"""Blender's entry points. It makes one engine for each viewport, and one for final frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ..core.errors import UserError
from ..scene.settings import ENGINE_ID
from .final import render_frame
from .frame_engine import FrameEngine
from .stage import Stage
from .viewport import Viewport


class SplatEngine(FrameEngine, bpy.types.RenderEngine):
    bl_idname = ENGINE_ID
    bl_label = "Gaussian Splats"
    bl_use_postprocess = True  # or Blender skips the compositor and the sequencer
    bl_use_eevee_viewport = True  # keeps Material Preview available
    bl_use_shading_nodes_custom = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._viewport = Viewport()

    def render_frame(self, depsgraph: bpy.types.Depsgraph, stage: Stage, sync: Callable[[], None]) -> None:
        render_frame(self, depsgraph, stage, sync)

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

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.update_stats("", str(error))
