"""Runs inside Blender: see live.py."""

import json
from pathlib import Path

import bpy
import hands

from blender_gs.jobs import live
from blender_gs.operators import background


def main():
    yield from hands.maximize_viewport()
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    with hands.in_viewport():
        bpy.ops.gs.import_capture(filepath=hands.job.capture)
        bpy.ops.gs.train("INVOKE_DEFAULT", **hands.job.options)
    yield from hands.settle()
    if not hands.job.watched:
        hands.area("VIEW_3D").type = "CONSOLE"
    megabytes = {}
    while background.jobs:
        if live.current and (splats := live.current.splats):
            megabytes[splats.step] = round(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6)
        yield
    run = next(obj["gs_run"] for obj in bpy.data.objects if "gs_run" in obj)
    hands.seen.update(json.loads(Path(run, "metrics.json").read_text()), megabytes=list(megabytes.values()))
    yield from hands.screenshot("trained")
