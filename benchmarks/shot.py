"""What a shot adds to a Cycles frame, beyond the splats' own drawing.

A chrome ball stands before the camera. Figures are median seconds of F12.
"""

import argparse
import json
import os
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from blender_gs.raster.backends import DEVICES
from blender_gs.raster.pipeline import Pipeline

from .blender import seconds


def add_ball() -> None:
    import bpy

    camera, material = bpy.context.scene.camera, bpy.data.materials.new("Chrome")
    bpy.context.view_layer.update()
    place, ahead = camera.matrix_world.translation, -camera.matrix_world.col[2].xyz
    bpy.ops.mesh.primitive_uv_sphere_add(radius=place.length / 15, location=place + ahead * place.length / 2)
    material.node_tree.nodes["Principled BSDF"].inputs["Metallic"].default_value = 1
    bpy.context.object.data.materials.append(material)


def time_frame(rounds: int) -> dict[str, float]:
    """Cycles' share runs from its first status line to its last."""
    import bpy

    draw, drawing, statuses, frames = Pipeline.draw, [], [], []

    def timed_draw(*arguments: Any) -> Any:
        started = time.perf_counter()
        result = draw(*arguments)
        drawing.append(time.perf_counter() - started)
        return result

    def note(status: str, *_: object) -> None:
        if "Mem:" in status:
            statuses.append(time.perf_counter())

    bpy.app.handlers.render_stats.append(note)
    with patch.object(Pipeline, "draw", timed_draw):
        for _ in range(rounds):
            drawing.clear()
            statuses.clear()
            total, cycles = seconds(bpy.ops.render.render), statuses[-1] - statuses[0]
            rest = total - cycles - sum(drawing)
            frames.append({"frame": total, "cycles": cycles, "splats": sum(drawing), "rest": rest})
    bpy.app.handlers.render_stats.remove(note)
    return {name: round(statistics.median(frame[name] for frame in frames), 3) for name in frames[0]}


def measure(options: argparse.Namespace) -> dict[str, Any]:
    import bpy

    bpy.ops.preferences.addon_enable(module="blender_gs")
    bpy.context.preferences.addons["blender_gs"].preferences.device = options.device
    bpy.ops.wm.open_mainfile(filepath=str(options.blend))
    scene = bpy.context.scene
    render, shot = scene.render, scene.gs_shot
    (render.resolution_x, render.resolution_y), render.resolution_percentage = options.frame, 100
    scene.cycles.samples, scene.cycles.use_denoising = options.samples, options.denoise
    render.engine, render.use_persistent_data = "CYCLES", False
    add_ball()
    clouds = [obj for obj in scene.objects if obj.type == "POINTCLOUD" and not obj.hide_render]
    for obj in clouds:
        obj.hide_render = True
    figures: dict[str, Any] = {"meshes_alone": time_frame(options.rounds)}
    for obj in clouds:
        obj.hide_render = False
    figures["set_up"] = round(seconds(bpy.ops.gs.setup_shot), 1)
    shot.use_shadows = False
    bpy.ops.render.render()  # uploads the splats
    for name, shot.use_shadows in (("without_shadows", False), ("with_shadows", True)):
        figures[name] = time_frame(options.rounds)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("blend", type=Path, help="a scene with splats around its origin, and a camera")
    add("--device", choices=DEVICES, default="auto")
    add("--frame", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    add("--samples", type=int, default=1)
    add("--denoise", action="store_true")
    add("--rounds", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as profile:
        os.environ["BLENDER_USER_RESOURCES"] = profile  # read when bpy is first imported
        print(json.dumps(measure(options), indent=2))


if __name__ == "__main__":
    main()
