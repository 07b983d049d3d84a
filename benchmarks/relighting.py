"""Captures a matt Cycles scene, adds a lamp to the capture and to the original, and compares their frames.

Captures, runs and the original's frames are kept in the output folder and used again. Delete them to repeat.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from blender_gs.film.light import Pixels
from blender_gs.training.runs.run_folder import splat_file
from blender_gs.training.scoring.metrics import psnr

BOUNCES, TRUE_SAMPLES, SHOT_SAMPLES = 3, 32, 32
LAMP_COLOUR, LAMP_RADIUS = (1.0, 0.7, 0.4), 0.05
FLICKER_STEP, FLICKER_FRAMES = 0.02, 3  # metres that the lamp moves in a frame


class Trial(NamedTuple):
    lamp: tuple[float, float, float]
    watts: float
    views: tuple[int, ...]  # among the photos that training holds out


TRIALS = {"yard": Trial((0.9, -0.5, 1.1), 60, (0, 16)), "matt_room": Trial((0.9, 0.7, 1.0), 40, (0, 8))}


def add_lamp(trial: Trial) -> Any:
    import bpy

    lamp: Any = bpy.data.objects.new("Added", bpy.data.lights.new("Added", "POINT"))
    lamp.data.energy, lamp.data.color, lamp.data.shadow_soft_size = trial.watts, LAMP_COLOUR, LAMP_RADIUS
    lamp.location = trial.lamp
    bpy.context.scene.collection.objects.link(lamp)
    return lamp


def read(path: Path) -> Pixels:
    return np.asarray(Image.open(path).convert("RGB"), np.float32) / 255


def stage(name: str) -> tuple[Any, Callable[[int, Path], Pixels]]:
    """The original scene, and a function that renders one of its views into a file."""
    import bpy

    from .suite import shoot
    from .suite.sets import SETS

    bpy.ops.wm.read_homefile(use_empty=True)
    scene, shots = bpy.context.scene, SETS[name]()
    shoot.set_up(scene, BOUNCES)

    def render(view: int, path: Path) -> Pixels:
        shoot.render(scene, shots[view], path)
        return read(path)

    return scene, render


def true_frames(name: str, folder: Path) -> list[tuple[Pixels, ...]]:
    """For each view: without the lamp, and with it."""
    trial, (scene, render) = TRIALS[name], stage(name)
    scene.cycles.samples, lamp, frames = TRUE_SAMPLES, add_lamp(trial), []
    for view in trial.views:
        paths = {True: folder / f"true_{view}_unlit.png", False: folder / f"true_{view}_lit.png"}
        pair = []
        for lamp.hide_render, path in paths.items():
            pair.append(read(path) if path.exists() else render(view, path))
        frames.append(tuple(pair))
    return frames


def measure(name: str, output: Path, engine: str) -> dict[str, float]:
    import bpy

    trial, folder = TRIALS[name], output / name
    capture, run = folder / "capture", folder / "run"
    if not (capture / "sparse").exists():
        command = [sys.executable, "-m", "benchmarks.suite.shoot", name, str(capture), str(BOUNCES)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    if not run.exists():
        command = [sys.executable, "-m", "blender_gs.cli", "train", str(capture), "-o", str(run), "--eval"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    unlit, lit = zip(*true_frames(name, folder), strict=True)

    scene, render = stage(name)
    bpy.data.batch_remove([*bpy.data.worlds, *(obj for obj in scene.objects if obj != scene.camera)])
    operators: Any = bpy.ops.gs  # type: ignore[attr-defined]
    operators.import_splats(filepath=str(splat_file(run, print)))
    bpy.context.object.matrix_world = np.eye(4)

    def frames(label: str) -> list[Pixels]:
        return [render(view, folder / f"{label}_{view}.png") for view in trial.views]

    def score(ours: list[Pixels], true: tuple[Pixels, ...]) -> float:
        return round(float(np.mean(list(map(psnr, ours, true)))), 2)

    scene.render.engine = "GAUSSIAN_SPLAT"
    plain = frames("plain")
    figures = {"no_lamp": score(plain, unlit), "not_relit": score(plain, lit)}
    scene.render.engine, scene.cursor.location = engine, (0, 0, 0.9)
    scene.cycles.samples = scene.eevee.taa_render_samples = SHOT_SAMPLES
    scene.cycles.use_denoising, scene.render.use_persistent_data = True, False
    operators.setup_shot()
    lamp = add_lamp(trial)
    figures["relit"] = score(relit := frames(engine.lower()), lit)

    # What is left of a steady change after taking its second difference in time, in RMS levels of 255.
    moving = relit[:1]
    for _ in range(FLICKER_FRAMES - 1):
        lamp.location.x += FLICKER_STEP
        moving.append(render(trial.views[0], folder / "moving.png"))
    figures["flicker"] = round(255 * float(np.sqrt(np.square(np.diff(moving, 2, axis=0)).mean())), 2)

    lamp.location = trial.lamp
    operators.bake_light()
    operators.remove_shot()
    for obj in scene.objects:
        obj.hide_render = obj != bpy.context.object
    scene.render.engine = "GAUSSIAN_SPLAT"
    figures["baked"] = score(baked := frames("baked"), lit)
    sheet = np.vstack([np.hstack(row) for row in zip(plain, lit, relit, baked, strict=True)])
    Image.fromarray(np.uint8(255 * sheet)).save(output / f"{name}_{engine.lower()}.png")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", choices=TRIALS)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--engine", choices=("CYCLES", "BLENDER_EEVEE"), default="CYCLES")
    options = parser.parse_args()
    with TemporaryDirectory() as profile:
        os.environ["BLENDER_USER_RESOURCES"] = profile  # read when bpy is first imported
        import bpy

        bpy.ops.preferences.addon_enable(module="blender_gs")
        output = options.output.absolute()
        print(json.dumps({name: measure(name, output, options.engine) for name in options.scenes or TRIALS}))


if __name__ == "__main__":
    main()
