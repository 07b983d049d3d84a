"""Two short shots to look at, made from a run whose subject is a table.

`dusk` turns day to dusk while a lantern circles the table. `table` stands a spinning object on it.
Each writes its frames, an animated WebP and a contact sheet.
"""

import argparse
import math
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

DUSK_LIGHT, DUSK_SKY = (0.05, 0.07, 0.14), (0.03, 0.04, 0.1, 1)
LANTERN_COLOUR, LANTERN_WATTS = (1.0, 0.55, 0.2), 25  # at a camera's distance of one metre
SHEET_COLUMNS, SHEET_FRAMES = 3, 6


def _material(**inputs: object) -> Any:
    import bpy

    material: Any = bpy.data.materials.new("Shown")
    for name, value in inputs.items():
        material.node_tree.nodes["Principled BSDF"].inputs[
            name.replace("_", " ").title()
        ].default_value = value
    return material


def _key(owner: Any, path: str, frames: tuple[int, int], values: tuple[object, object]) -> None:
    for frame, value in zip(frames, values, strict=True):
        if path.startswith("["):
            owner[path[2:-2]] = value
        else:
            setattr(owner, path, value)
        owner.keyframe_insert(path, frame=frame)


def _stand_on_table(size: float, place: tuple[float, float]) -> Any:
    import bpy

    bpy.ops.mesh.primitive_monkey_add(size=size, location=(*place, 3 * size))
    thing: Any = bpy.context.object
    thing.data.shade_smooth()
    thing.data.materials.append(_material(base_color=(0.8, 0.8, 0.85, 1), roughness=0.25))
    bpy.ops.gs.drop_to_surface()  # type: ignore[attr-defined]
    return thing


def dusk(scene: Any, distance: float) -> None:
    import bpy

    bpy.ops.object.empty_add()
    pivot: Any = bpy.context.object
    _key(pivot, "rotation_euler", (1, scene.frame_end + 1), ((0, 0, 0), (0, 0, 2 * math.pi)))
    bpy.ops.mesh.primitive_uv_sphere_add(radius=distance / 60, location=(distance / 3, 0, distance / 4))
    lantern: Any = bpy.context.object
    strength = LANTERN_WATTS / (4 * (math.pi / 60) ** 2) / 10
    lantern.data.materials.append(_material(emission_color=(*LANTERN_COLOUR, 1), emission_strength=strength))
    lantern.parent = pivot
    bpy.ops.gs.setup_shot()  # type: ignore[attr-defined]
    scene.world = bpy.data.worlds.new("Dusk")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = DUSK_SKY
    scene.gs_shot.use_world_as_sky = True
    _key(scene, '["gs_captured_light"]', (1, scene.frame_end // 3), ((1.0, 1.0, 1.0), DUSK_LIGHT))


def table(scene: Any, distance: float) -> None:
    import bpy

    thing = _stand_on_table(distance / 12, (distance / 20, -distance / 16))
    _key(thing, "rotation_euler", (1, scene.frame_end + 1), ((0, 0, 0), (0, 0, 2 * math.pi)))
    scene.camera.constraints.new("DAMPED_TRACK").target = thing
    scene.camera.constraints[-1].track_axis, scene.camera.data.lens = (
        "TRACK_NEGATIVE_Z",
        3 * scene.camera.data.lens,
    )
    bpy.ops.gs.setup_shot()  # type: ignore[attr-defined]
    scene.gs_shot.floor_reflection = 0.06


def render(options: argparse.Namespace) -> None:
    import bpy

    bpy.ops.preferences.addon_enable(module="blender_gs")
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.gs.open_run(filepath=str(options.run.absolute()))  # type: ignore[attr-defined]
    scene: Any = bpy.context.scene
    frame, cycles, output = scene.render, scene.cycles, options.output.absolute()
    frame.resolution_y = round(frame.resolution_y * options.width / frame.resolution_x)
    frame.resolution_x, frame.resolution_percentage, frame.filepath = options.width, 100, f"{output}/"
    cycles.samples, cycles.denoising_prefilter, cycles.denoising_quality = options.samples, "NONE", "FAST"
    scene.frame_end, scene.frame_step = options.frames, options.step
    scene.gs_shot.light_width, scene.gs_shot.shadow_samples = 2 * options.width, options.samples
    bpy.context.preferences.edit.keyframe_new_interpolation_type = "LINEAR"  # type: ignore[union-attr]
    bpy.context.view_layer.update()
    {"dusk": dusk, "table": table}[options.shot](scene, scene.camera.matrix_world.translation.length)
    bpy.ops.render.render(animation=True)

    numbers = range(1, scene.frame_end + 1, scene.frame_step)
    first, *rest = pictures = [Image.open(frame.frame_path(frame=each)).convert("RGB") for each in numbers]
    first.save(output / f"{options.shot}.webp", save_all=True, append_images=rest, duration=100, quality=85)
    chosen = pictures[:: max(len(pictures) // SHEET_FRAMES, 1)]
    sheet = Image.new(
        "RGB", (SHEET_COLUMNS * first.width, math.ceil(len(chosen) / SHEET_COLUMNS) * first.height)
    )
    for index, picture in enumerate(chosen):
        sheet.paste(picture, (index % SHEET_COLUMNS * first.width, index // SHEET_COLUMNS * first.height))
    sheet.save(output / "sheet.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("shot", choices=("dusk", "table"))
    add("run", type=Path)
    add("-o", "--output", type=Path, required=True)
    add("--width", type=int, default=400)
    add("--frames", type=int, default=24)
    add("--step", type=int, default=1, help="render only every so many frames")
    add("--samples", type=int, default=8)
    with TemporaryDirectory() as profile:
        os.environ["BLENDER_USER_RESOURCES"] = profile  # read when bpy is first imported
        render(parser.parse_args())


if __name__ == "__main__":
    main()
