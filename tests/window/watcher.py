"""Watches a training in the viewport. It runs inside Blender: see test_live.py."""

import weakref
from pathlib import Path

import bpy
import hands
import numpy as np
from hands import job, seen

from blender_gs.jobs import live
from blender_gs.operators import background
from blender_gs.raster.renderer import Renderer

SHOWINGS = 12


def record(name):
    """The view, and the splats that it shows. No others are asked for meanwhile."""
    requests, live.current.requests = live.current.requests, None
    yield from next_splats(seconds=3, may_fail=True)  # they may be on their way
    yield from hands.settle(10)
    yield from hands.record_view(name)
    splats = live.current.splats
    np.savez(name, blocks=splats.blocks, count=splats.count, sh_degree=splats.sh_degree, step=splats.step)
    live.current.connect(requests)


def next_splats(seconds=120, may_fail=False):
    step = live.current.splats and live.current.splats.step
    try:
        yield from hands.until(lambda: live.current.splats and live.current.splats.step != step, seconds)
    except AssertionError:
        if not may_fail:
            raise


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def main():
    yield from hands.maximize_viewport()
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    with hands.in_viewport():
        bpy.ops.gs.import_capture(filepath=job.capture)
    root, space = bpy.context.view_layer.objects.active, hands.area("VIEW_3D").spaces.active
    seen["to_world"] = [list(row) for row in root.matrix_world]
    yield from hands.screenshot("imported")
    hands.show_interface(False)
    space.overlay.show_overlays = False
    space.shading.background_type, space.shading.background_color = "VIEWPORT", (0, 0, 0)
    with hands.in_viewport():
        bpy.ops.ed.undo_push()
        bpy.ops.object.empty_add()
        bpy.ops.ed.undo_push()
        bpy.ops.gs.train("INVOKE_DEFAULT", preset="paper", steps=1_000_000, width=job.width)
    yield from next_splats()
    yield from record("early")

    models, draw = weakref.WeakSet(), Renderer.draw_deep
    Renderer.draw_deep = lambda self, instances, *given, **named: (
        models.update(each.model for each in instances) or draw(self, instances, *given, **named)
    )
    seen["megabytes"] = []
    for _ in range(SHOWINGS):
        yield from next_splats()
        yield from hands.settle()
        seen["megabytes"].append(resident_megabytes())
    seen["models_kept"] = len(models)
    yield from record("late")
    yield from hands.press_in_viewport("NUMPAD_6")
    yield from record("orbited")

    yield from hands.press_in_viewport("Z", ctrl=True)
    seen["undo_took_the_empty"] = "Empty" not in bpy.data.objects
    yield from next_splats()
    yield from record("undone")
    bpy.ops.gs.stop()
    yield from hands.until(lambda: not background.jobs, 120)
    yield from hands.settle()
    seen["models_at_the_end"] = len(models)
