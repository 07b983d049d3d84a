"""A final frame, into Blender's render result."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import bpy
import numpy as np

from ..core.errors import UserError
from ..film.exposure import Picture, draw, expose
from ..film.light import Pixels
from ..raster.renderer import Instance
from ..scene.colors import film_background, to_working_space
from .samples import frame_quality, frame_samples
from .stage import Stage

# Blender allocates each part anew. Small ones come from warm memory; a whole frame costs its page faults.
STRIP_PIXELS = 128 * 1024
PAGE_PIXELS = 4096 // 16
NO_DEPTH = 1e10  # what Cycles writes where it sees nothing


def render_frame(
    engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph, stage: Stage, sync: Callable[[], None]
) -> None:
    """`sync` brings the stage up to date with the dependency graph."""
    scene, layer = depsgraph.scene, depsgraph.view_layer.name
    if scene.render.use_multiview:
        raise UserError("Splats cannot be rendered in stereo. Turn Stereoscopy off in the Output properties.")
    with_depth = depsgraph.view_layer.use_pass_z
    if with_depth:
        engine.add_pass("Depth", 1, "Z", layer=layer)

    def seek(frame: int, subframe: float) -> list[Instance]:
        engine.frame_set(frame, subframe)
        sync()
        return stage.instances

    def keep_going(done: int) -> bool:
        engine.update_stats("", f"Sample {done + 1}/{len(samples)}")
        engine.update_progress(done / len(samples))
        return not engine.test_break()

    # Unlike scene.camera, this one is evaluated and follows the markers.
    size = engine.resolution_x, engine.resolution_y
    samples = frame_samples(depsgraph, engine.camera_override, size, seek, stage.instances)
    quality, background = frame_quality(depsgraph, samples.sharp.camera), film_background(scene)
    region = _region(engine, scene.render)

    if len(samples) == 1:
        with ThreadPoolExecutor(1) as helper:
            drawing = helper.submit(draw, stage._renderer, samples.sharp, quality, background, with_depth)
            _touch_result(engine, layer)
        pixels, depth = drawing.result()
    else:
        # Depth is never blurred: a mean of depths lies on no surface.
        depth = draw(stage._renderer, samples.sharp, quality, background, True).depth if with_depth else None
        depth = None if depth is None else depth.copy()
        mean = expose(stage._renderer, samples, quality, background, keep_going)
        if mean is None:
            return
        pixels = mean
    to_working_space(pixels[region])
    _deliver(engine, layer, Picture(pixels[region], None if depth is None else depth[region]))


def _region(engine: bpy.types.RenderEngine, render: bpy.types.RenderSettings) -> tuple[slice, slice]:
    """It is cut from the whole frame, so that regions rendered apart join without a seam."""
    result, left, bottom = engine.get_result(), 0, 0
    if render.use_border:
        left = int(np.float32(render.border_min_x) * engine.resolution_x)
        bottom = int(np.float32(render.border_min_y) * engine.resolution_y)
    return slice(bottom, bottom + result.resolution_y), slice(left, left + result.resolution_x)


def _touch_result(engine: bpy.types.RenderEngine, layer: str) -> None:
    """The result is fresh memory, whose first touch costs several times the copy."""
    result = engine.get_result()
    column = np.zeros((result.resolution_y, 1, 4), np.float32)
    for x in range(0, result.resolution_x, PAGE_PIXELS):
        _write(engine, layer, x, 0, {"Combined": column})


def _deliver(engine: bpy.types.RenderEngine, layer: str, picture: Picture) -> None:
    height, width, _ = picture.pixels.shape
    rows = max(STRIP_PIXELS // width, 1)
    for y in range(0, height, rows):
        passes = {"Combined": picture.pixels[y : y + rows]}
        if picture.depth is not None:
            passes["Depth"] = np.minimum(picture.depth[y : y + rows], NO_DEPTH)
        _write(engine, layer, 0, y, passes)


def _write(engine: bpy.types.RenderEngine, layer: str, x: int, y: int, passes: dict[str, Pixels]) -> None:
    height, width, _ = passes["Combined"].shape
    part = engine.begin_result(x, y, width, height, layer=layer)
    for name, values in passes.items():
        part.layers[0].passes[name].rect.foreach_set(values.ravel())
    engine.end_result(part)
