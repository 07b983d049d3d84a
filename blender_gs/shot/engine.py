"""The engine of a shot's hidden scene: the splats, whole and cut at the depth of the meshes just rendered."""

from collections.abc import Callable

import bpy
import numpy as np

from ..compositing.depth_limit import depth_limit, empty_corners
from ..compositing.layers import Layers, Meshes, blurred_layers, sharp_layers
from ..core.errors import UserError
from ..engine import final
from ..engine.render_engine import FrameEngine
from ..engine.samples import frame_quality
from ..engine.splat_cache import SplatCache
from ..film.light import Pixels
from ..scene import preferences
from ..scene.appearance.colors import film_background, to_working_space
from ..scene.splats.visibility import Visibility
from . import handlers
from .bake import is_baking
from .handlers import Run
from .shadows import mesh_layer
from .splat_cache import shared_cache, shot_visibility
from .splat_scene import PASSES, SHOT_ENGINE_ID


class ShotEngine(FrameEngine, bpy.types.RenderEngine):
    bl_idname = SHOT_ENGINE_ID
    bl_label = "Splat Layers (for Set Up Shot)"

    def update_render_passes(self, scene: bpy.types.Scene, layer: bpy.types.ViewLayer) -> None:
        # Reading the meshes warns of each pass that their file lacks, so a render adds these afterwards.
        for each in PASSES[:1] if handlers.has_unread_meshes() else PASSES:
            kind = "COLOR" if each.channels == "RGBA" else "VALUE"
            self.register_pass(scene, layer, each.name, len(each.channels), each.channels, kind)

    def visibility_of(self, _depsgraph: bpy.types.Depsgraph, obj: bpy.types.Object) -> Visibility:
        return shot_visibility(mesh_layer(handlers.current().scene), obj)

    def update(self, _data: bpy.types.BlendData, _depsgraph: bpy.types.Depsgraph) -> None:
        self._cache = shared_cache(preferences.device())  # it has had this frame since before the meshes

    def render_frame(
        self, depsgraph: bpy.types.Depsgraph, cache: SplatCache, sync: Callable[[], None]
    ) -> None:
        run = handlers.current()
        # The engine's own copy of the settings has Cache Result on too, which would write a file that nothing
        # reads.
        self.path_resolve("render").use_render_cache = False
        with handlers.stopping_on_errors(run.scene):
            self._draw_layers(run, depsgraph, cache, sync)

    def _read_meshes(self, run: Run, layer: str) -> tuple[Pixels, Pixels]:
        """Reads the meshes' depth and alpha from the cached render, bottom row first.

        Blender loads that file into passes of the same names.
        """
        self.add_pass("Depth", 1, "Z")
        width, height = self.get_result().resolution_x, self.get_result().resolution_y
        result = self.begin_result(0, 0, width, height, layer=layer)
        result.load_from_file(str(run.cache_file()))
        run.remove_files()
        depth, colour = (np.empty((height, width, channels), np.float32) for channels in (1, 4))
        for name, values in (("Depth", depth), ("Combined", colour)):
            result.layers[0].passes[name].rect.foreach_get(values.ravel())
        self.end_result(result, cancel=True)
        if not depth.any():
            raise UserError("The shot needs the meshes' Depth pass, which this render lacks.")
        return depth[..., 0], np.ascontiguousarray(colour[..., 3])

    def _draw_layers(
        self, run: Run, depsgraph: bpy.types.Depsgraph, cache: SplatCache, sync: Callable[[], None]
    ) -> None:
        depth, alpha = self._read_meshes(run, depsgraph.view_layer.name)
        for each in PASSES[1:]:
            self.add_pass(each.name, len(each.channels), each.channels)
        samples, keep_going = final.engine_samples(self, depsgraph, cache, sync)
        camera = samples.sharp.camera
        region = final.region(self, depsgraph.scene.render)
        meshes = Meshes(*np.zeros((2, camera.height, camera.width), np.float32))
        # A bake's one sample misses most of a soft edge.
        wanted = np.ones(alpha.shape, bool) if is_baking(run.scene) else alpha > 0
        stray = wanted & empty_corners(depth)
        meshes.limit[region], meshes.alpha[region] = depth_limit(depth, wanted ^ stray), alpha
        meshes.limit[region][stray] = np.inf

        look = frame_quality(depsgraph, self.camera_override, camera), film_background(depsgraph.scene_eval)
        layers = sharp_layers(cache.renderer, samples.sharp, meshes, *look)
        if len(samples) > 1:
            whole, front, holdout = blurred_layers(
                cache.renderer, samples, len(samples), meshes, *look, keep_going
            )
            layers = Layers(whole, front, layers.depth, holdout)
        if not self.test_break():
            to_working_space(layers.whole[region])
            to_working_space(layers.front[region])
            drawn = zip(PASSES, layers, strict=True)
            passes = {each.name: pixels[region] for each, pixels in drawn if pixels is not None}
            final.deliver(self, depsgraph.view_layer.name, passes)
