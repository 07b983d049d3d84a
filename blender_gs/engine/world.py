"""A textured world behind the splats. Cycles shades it, so every node and every kind of camera works.

A render that is started inside a render crashes Blender. So Cycles' own engine functions are called on the
running engine, as if it were Cycles, and the picture is then read back from its result.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np

from ..core.errors import UserError
from ..film.light import Pixels
from ..scene.splats.visibility import RAYS

SHARP_SAMPLES = 4  # A world has no noise, so these only smooth its edges.


def shade_world(engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph, samples: int) -> Pixels:
    """The world alone in the engine's render region, in the scene's working space and bottom row first."""
    scene = depsgraph.scene_eval
    if not hasattr(scene, "cycles"):
        raise UserError("A textured world needs the Cycles add-on. Enable it in the preferences.")
    if not engine.path_resolve("render").use_persistent_data:  # Cycles would free the graph while we use it.
        raise UserError("A textured world needs Persistent Data, which this linked scene has turned off.")
    from cycles import engine as cycles

    with ExitStack() as stack:
        for obj in depsgraph.objects:
            stack.enter_context(_overriding(obj, {f"visible_{ray}": False for ray in RAYS}))
        quick = {"use_denoising": False, "use_adaptive_sampling": False, "time_limit": 0, "device": "CPU"}
        stack.enter_context(_overriding(scene.cycles, {"samples": max(samples, SHARP_SAMPLES), **quick}))
        stack.enter_context(_overriding(scene.world.cycles, {"sampling_method": "NONE"}))
        stack.enter_context(_overriding(depsgraph.view_layer_eval, {"samples": 0, "use_volumes": False}))
        stack.callback(cycles.free, engine)
        cycles.create(engine, bpy.data)
        cycles.reset(engine, bpy.data, depsgraph)
        cycles.render(engine, depsgraph)
    result = engine.get_result()
    pixels = np.empty((result.resolution_y, result.resolution_x, 4), np.float32)
    result.layers[depsgraph.view_layer.name].passes["Combined"].rect.foreach_get(pixels.ravel())
    return pixels


@contextmanager
def _overriding(evaluated: bpy.types.bpy_struct, values: dict[str, object]) -> Iterator[None]:
    """Only the render's evaluated copies are changed, so the user's data stays as it is."""
    before = {name: getattr(evaluated, name) for name in values}
    for name, value in values.items():
        setattr(evaluated, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            setattr(evaluated, name, value)
