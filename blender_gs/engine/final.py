"""A final frame, into Blender's render result."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import bpy
import numpy as np

from ..core.errors import UserError
from ..film.exposure import Background, draw, expose
from ..film.light import Pixels
from ..film.shutter import ByOwner, held
from ..scene.appearance.colors import (
    film_background,
    from_working_space,
    has_textured_world,
    to_working_space,
)
from .samples import Geometry, Samples, frame_quality, frame_samples
from .splat_cache import SplatCache
from .world import shade_world

# The frame is handed over in strips. Blender allocates each anew, and a small one reuses memory where a whole
# frame would cost page faults.
STRIP_PIXELS = 128 * 1024
PAGE_PIXELS = 4096 // 16
BACKGROUND_DEPTH = 1e10  # what Cycles writes where it sees nothing


def render_frame(
    engine: bpy.types.RenderEngine,
    depsgraph: bpy.types.Depsgraph,
    cache: SplatCache,
    sync: Callable[[], None],
) -> None:
    scene, layer, renderer = depsgraph.scene, depsgraph.view_layer.name, cache.renderer
    samples, keep_going = engine_samples(engine, depsgraph, cache, sync)
    quality = frame_quality(depsgraph, engine.camera_override, samples.sharp.camera)
    background = _background(engine, depsgraph, len(samples))
    with_depth = depsgraph.view_layer.use_pass_z
    if with_depth:
        engine.add_pass("Depth", 1, "Z", layer=layer)

    if len(samples) == 1:
        with ThreadPoolExecutor(1) as helper:
            drawing = helper.submit(draw, renderer, samples.sharp, quality, background, with_depth)
            _touch_result(engine, layer)
        pixels, depth, _ = drawing.result()
    else:
        # Depth is never blurred: a mean of depths lies on no surface.
        depth = draw(renderer, samples.sharp, quality, background, True).depth if with_depth else None
        depth = None if depth is None else depth.copy()
        mean = expose(renderer, samples, quality, background, keep_going)
        if mean is None:
            return
        pixels = mean

    crop = region(engine, scene.render)
    passes = {"Combined": pixels[crop]}
    to_working_space(passes["Combined"])
    if depth is not None:
        cropped = depth[crop]
        passes["Depth"] = cropped.clip(None, BACKGROUND_DEPTH, out=cropped)
    deliver(engine, layer, passes)


def _background(engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph, samples: int) -> Background:
    scene = depsgraph.scene_eval
    if scene.render.film_transparent or not has_textured_world(scene):
        return film_background(scene)
    world = np.zeros((engine.resolution_y, engine.resolution_x, 4), np.float32)
    world[region(engine, scene.render)] = shade_world(engine, depsgraph, samples)
    from_working_space(world)
    return world


def engine_samples(
    engine: bpy.types.RenderEngine,
    depsgraph: bpy.types.Depsgraph,
    cache: SplatCache,
    sync: Callable[[], None],
) -> tuple[Samples, Callable[[int], bool]]:
    """The frame's samples, and a `keep_going` that shows progress and heeds Esc. `sync` updates the cache."""
    if depsgraph.scene.render.use_multiview:
        raise UserError("Splats cannot be rendered in stereo. Turn Stereoscopy off in the Output properties.")

    cache.renderer.is_exact = not depsgraph.scene.gs_film.use_level_of_detail

    def by_owner() -> ByOwner:
        instances: ByOwner = {}
        for each in cache.placed:
            if each.seen:
                instances.setdefault(each.owner, []).append(each.seen)
        return instances

    at_frame = by_owner()

    def seek(frame: int, subframe: float) -> Geometry:
        engine.frame_set(frame, subframe)
        sync()
        return Geometry(held(at_frame, by_owner()), cache.holdout_mesh)

    def keep_going(done: int) -> bool:
        engine.update_stats("", f"Sample {done + 1}/{len(samples)}")
        engine.update_progress(done / len(samples))
        return not engine.test_break()

    # Unlike scene.camera, this one is evaluated and follows the markers.
    camera, size = engine.camera_override, (engine.resolution_x, engine.resolution_y)
    samples = frame_samples(depsgraph, camera, size, seek, Geometry(cache.seen, cache.holdout_mesh))
    return samples, keep_going


def region(engine: bpy.types.RenderEngine, render: bpy.types.RenderSettings) -> tuple[slice, slice]:
    """Returns the rows and columns of the render region.

    It is cut from the whole frame, so that regions rendered separately join without a seam.
    """
    result, left, bottom = engine.get_result(), 0, 0
    if render.use_border:
        left = int(np.float32(render.border_min_x) * engine.resolution_x)
        bottom = int(np.float32(render.border_min_y) * engine.resolution_y)
    return slice(bottom, bottom + result.resolution_y), slice(left, left + result.resolution_x)


def deliver(engine: bpy.types.RenderEngine, layer: str, passes: dict[str, Pixels]) -> None:
    """Hands Blender the passes, by name. They must already be cut to the render region."""
    height, width = next(iter(passes.values())).shape[:2]
    rows = max(STRIP_PIXELS // width, 1)
    for y in range(0, height, rows):
        _write(engine, layer, 0, y, {name: values[y : y + rows] for name, values in passes.items()})


def _touch_result(engine: bpy.types.RenderEngine, layer: str) -> None:
    """Writes to each memory page of the result while the splats are drawn.

    The first write to a page costs several times as much as the copy.
    """
    result = engine.get_result()
    column = np.zeros((result.resolution_y, 1, 4), np.float32)
    for x in range(0, result.resolution_x, PAGE_PIXELS):
        _write(engine, layer, x, 0, {"Combined": column})


def _write(engine: bpy.types.RenderEngine, layer: str, x: int, y: int, passes: dict[str, Pixels]) -> None:
    height, width = next(iter(passes.values())).shape[:2]
    part = engine.begin_result(x, y, width, height, layer=layer)
    for name, values in passes.items():
        part.layers[0].passes[name].rect.foreach_set(values.ravel())
    engine.end_result(part)
