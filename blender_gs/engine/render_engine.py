"""Blender's entry points. It makes one engine for each viewport, and one for final frames."""

from collections.abc import Callable

import bpy

from ..scene.settings import ENGINE_ID
from .final import render_frame
from .frame_engine import FrameEngine
from .stage import Stage
from .viewport import draw_rendered


class SplatEngine(FrameEngine, bpy.types.RenderEngine):
    bl_idname = ENGINE_ID
    bl_label = "Gaussian Splats"
    bl_use_postprocess = True  # or Blender skips the compositor and the sequencer
    bl_use_eevee_viewport = True  # keeps Material Preview available
    bl_use_shading_nodes_custom = False

    def render_frame(self, depsgraph: bpy.types.Depsgraph, stage: Stage, sync: Callable[[], None]) -> None:
        render_frame(self, depsgraph, stage, sync)

    def update_render_passes(self, scene: bpy.types.Scene, layer: bpy.types.ViewLayer) -> None:
        self.register_pass(scene, layer, "Combined", 4, "RGBA", "COLOR")
        if layer.use_pass_z:
            self.register_pass(scene, layer, "Depth", 1, "Z", "VALUE")

    def view_update(self, _context: bpy.types.Context, _depsgraph: bpy.types.Depsgraph) -> None:
        """Blender offers Rendered shading only if this exists. All viewports share a handler for updates."""

    def view_draw(self, _context: bpy.types.Context, _depsgraph: bpy.types.Depsgraph) -> None:
        draw_rendered()
