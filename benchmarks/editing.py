"""The time of each edit in Blender, or with --memory the memory of twenty. Runs in the bpy module.

An edit's time includes its undo step and its modifiers. `shown` adds giving the result to the viewport's
renderer, but not drawing it.
"""

import argparse
import json
import os
import resource
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from blender_gs.formats.splat_files import read_splats

from .blender import seconds
from .paths import ROOT

UNDOABLE = ("EXEC_DEFAULT", True)
FRAME = (1600, 900)
LASSO = [
    {"name": "", "time": 0, "loc": np.multiply(FRAME, 0.5 + 0.25 * np.array([np.cos(turn), np.sin(turn)]))}
    for turn in np.linspace(0, 2 * np.pi, 300)
]

type Edit = tuple[str, Callable[[], object]]


def open_scene(path: Path, count: int) -> Any:
    """The file's splats, repeated or thinned to the count, before a camera."""
    import bpy
    from mathutils import Matrix, Vector

    from blender_gs.scene.splats import attributes, splat_objects

    bpy.ops.wm.read_homefile(use_empty=True)
    scene, splats = bpy.context.scene, read_splats(path)
    splats = splats.take(np.linspace(0, len(splats) - 1, count).round().astype(int))
    obj = splat_objects.new_splat_object("Splats", attributes.to_columns(splats), attributes.Provenance())
    obj.matrix_world = Matrix.Rotation(-np.pi / 2, 4, "X")
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    centre, distance = splat_objects.vantage(obj)
    scene.camera.location, scene.camera.data.lens = Vector(centre + (0, -2 * distance, 0)), 30  # noqa: RUF005
    scene.camera.rotation_euler.x, (scene.render.resolution_x, scene.render.resolution_y) = np.pi / 2, FRAME
    for each in (obj, scene.camera):
        scene.collection.objects.link(each)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.ops.ed.undo_push()
    return obj


def edits(obj: Any, *, with_reduce: bool) -> Iterator[Edit]:
    """What stands between two of them is not timed."""
    import bpy

    from blender_gs.editing.picking import point_under
    from blender_gs.operators.screen_marks import view_camera
    from blender_gs.raster.backends import shared_backend
    from blender_gs.scene import preferences
    from blender_gs.scene.modifiers.node_builder import settings_of
    from blender_gs.scene.splats import selection, splat_objects

    gs, context = bpy.ops.gs, bpy.context

    def call(operator: Any, **options: Any) -> Callable[[], object]:
        return partial(operator, *UNDOABLE, **options)

    def change(owner: Any, name: str, value: Any) -> Callable[[], object]:
        return lambda: (setattr(owner, name, value), obj.update_tag(), bpy.ops.ed.undo_push())

    def pick() -> object:
        seen, backend = (
            selection.seen_splats(context, None, others=True),
            shared_backend(preferences.device()),
        )
        return point_under((800, 450), view_camera(context), [part.placed for part in seen], backend)

    for trait in ("SIZE", "ELONGATION", "COLOR", "OPACITY"):
        yield f"select by {trait.lower()}", call(gs.select_by, trait=trait)
    yield "box, whole view", call(gs.select_box, xmax=FRAME[0], ymax=FRAME[1])
    yield "lasso, through", call(gs.select_lasso, path=LASSO, through=True)
    yield "lasso", call(gs.select_lasso, path=LASSO)
    yield "enter Edit Mode", call(bpy.ops.object.editmode_toggle)
    yield "rotate in Edit Mode", call(bpy.ops.transform.rotate, value=0.01)
    yield "leave Edit Mode", call(bpy.ops.object.editmode_toggle)
    yield "pick a point", pick
    yield "level", call(gs.level, third=(0, 1, 0.1))
    yield "real scale", call(gs.set_scale, distance=1.1)
    yield "apply transform", call(gs.apply_transform)
    change(obj, "scale", (1, 1.1, 0.9))()
    yield "apply uneven scale", call(gs.apply_transform)
    change(obj, "rotation_euler", (0, 0, 0.1))()
    yield "Blender's Apply", call(bpy.ops.object.transform_apply)

    centre, distance = splat_objects.vantage(obj)
    bpy.ops.mesh.primitive_torus_add(location=centre, major_radius=distance, minor_radius=0.8 * distance)
    torus, context.view_layer.objects.active = context.object, obj
    for shape in ("BOX", "SPHERE", "MESH"):
        yield f"crop by {shape.lower()}", call(gs.crop, shape=shape, invert=True)
        obj.modifiers.clear()
    bpy.data.objects.remove(torus)
    gs.add_look()
    yield "opacity", change(settings_of(obj.modifiers[0])["Opacity"], "value", 0.9)
    yield "exposure", change(settings_of(obj.modifiers[0])["Exposure"], "value", 0.5)
    gs.crop(invert=True)
    yield "lasso, with crop and look", call(gs.select_lasso, path=LASSO)
    obj.modifiers.clear()
    yield "remove floaters", call(gs.remove_floaters)
    yield "delete", call(gs.delete_selected)
    gs.select_by(trait="OPACITY", opacity=0.3)
    yield "separate", call(gs.separate_selected)
    change(context.object, "rotation_euler", (0, 0, 0.001))()
    obj.select_set(True)
    context.view_layer.objects.active = obj
    yield "Blender's Join", call(bpy.ops.object.join)
    if with_reduce:
        yield "reduce to half", call(gs.reduce)
    yield "undo", bpy.ops.ed.undo


def viewport() -> Callable[[], None]:
    """Gives a function that does what a viewport does after an edit, short of drawing."""
    import bpy

    from blender_gs.engine.splat_cache import SplatCache
    from blender_gs.scene import preferences
    from blender_gs.scene.splats.visibility import Visibility

    cache = SplatCache(preferences.device(), tint_selection=True)
    bpy.app.handlers.depsgraph_update_post.append(lambda _, depsgraph: cache.forget_changed(depsgraph))
    return lambda: cache.read(bpy.context.evaluated_depsgraph_get(), lambda _: Visibility.SEEN)


def time_edits(options: argparse.Namespace) -> dict[str, Any]:
    import bpy

    times: dict[str, list[tuple[float, float]]] = {}
    for turn in range(options.rounds):
        obj, show = open_scene(options.splats, options.count or 1_000_000), viewport()
        for name, edit in edits(obj, with_reduce=not turn and not options.no_reduce):
            show()
            alone = seconds(edit) + seconds(bpy.context.view_layer.update)
            times.setdefault(name, []).append((alone, alone + seconds(show)))
    medians = {name: map(statistics.median, zip(*pairs, strict=True)) for name, pairs in times.items()}
    return {
        name: {"edit": round(alone, 2), "shown": round(shown, 2)} for name, (alone, shown) in medians.items()
    }


def measure_memory(options: argparse.Namespace) -> dict[str, Any]:
    """Each of the twenty rewrites all splats: Apply Transform, Delete, and Blender's Delete in Edit Mode."""
    import bpy

    from blender_gs.scene.splats.undo_memory import LIMIT_BYTES, history

    obj, show = open_scene(options.splats, options.count or 6_000_000), viewport()
    peaks = []
    for turn in range(20):
        if turn == 10:
            bpy.ops.object.editmode_toggle(*UNDOABLE)
        if turn < 10 and turn % 2:
            obj.rotation_euler.z = 0.1
            bpy.ops.gs.apply_transform(*UNDOABLE)
        else:
            bpy.ops.gs.select_by(*UNDOABLE, trait="OPACITY", opacity=0.03 + 0.002 * turn)
            (bpy.ops.gs.delete_selected if turn < 10 else bpy.ops.pointcloud.delete)(*UNDOABLE)
        show()
        if history.held_bytes > LIMIT_BYTES:  # in a window, the add-on asks
            bpy.ops.gs.free_undo_memory()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        peaks.append(round(peak / 1e9, 1))
    return {"splats_left": obj.data.attributes.domain_size("POINT"), "peak_gigabytes_so_far": peaks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("splats", type=Path)
    add("--count", type=int, help="default: 1,000,000, or 6,000,000 with --memory")
    add("--rounds", type=int, default=3, help="of which the median counts; Reduce runs once")
    add("--no-reduce", action="store_true")
    add("--memory", action="store_true")
    add("-o", "--output", type=Path, default=ROOT / "build/benchmarks/editing.json")
    options = parser.parse_args()
    with TemporaryDirectory() as profile:
        os.environ["BLENDER_USER_RESOURCES"] = profile  # read when bpy is first imported
        import bpy

        bpy.ops.preferences.addon_enable(module="blender_gs")
        results = measure_memory(options) if options.memory else time_edits(options)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(f"{json.dumps(results)}\n")
    for name, value in results.items():
        print(f"{name:26} {value}")


if __name__ == "__main__":
    main()
