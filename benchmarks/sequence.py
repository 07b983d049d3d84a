"""The pace at which a sequence plays, in the bpy module, and the time of Reveal, Dissolve and Deform.

A frame is the change of frame, the upload and the viewport's picture at 1280x720, coarsened as it is during
playback. Blender's own drawing is left out, and the files come from the system's cache.
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from blender_gs import api
from blender_gs.core.camera import Camera
from blender_gs.framing.presentation import orbiting
from blender_gs.viewing.picture import Picture, Subject

SIZE, WARM_UP = (1280, 720), 6


def play(name: str, camera: Camera, frames: int) -> None:
    import bpy

    from blender_gs.engine.splat_cache import SplatCache
    from blender_gs.scene.splats.visibility import Visibility

    picture, cache = Picture(lambda _: None), SplatCache("cpu")
    no_meshes, depsgraph = np.ones(SIZE[::-1], np.float32), bpy.context.evaluated_depsgraph_get()
    bpy.app.handlers.frame_change_post.append(forget := lambda _, graph: cache.forget_changed(graph))
    marks, memory = [], []
    for frame in range(2, 2 + WARM_UP + frames):
        start = time.perf_counter(), time.process_time()
        bpy.context.scene.frame_set(frame)
        cache.read(depsgraph, lambda _: Visibility.SEEN)
        picture.update(cache.renderer, Subject(cache.seen, camera), lambda: no_meshes)
        marks.append((time.perf_counter() - start[0], time.process_time() - start[1]))
        memory.append(psutil.Process().memory_info().rss / 1e6)
    bpy.app.handlers.frame_change_post.remove(forget)
    clock, cpu = 1000 * np.mean(marks[WARM_UP:], axis=0)
    print(
        f"{name}: {1000 / clock:.1f} frames a second, {cpu:.0f} ms of CPU a frame, "
        f"{memory[WARM_UP]:.0f} MB at first and {memory[-1]:.0f} MB at the end",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splats", type=Path, help="which are repeated or thinned to the count")
    parser.add_argument("--count", type=int, default=200_000)
    parser.add_argument("--frames", type=int, default=24)
    parser.add_argument("--formats", nargs="*", default=[".ply", ".compressed.ply", ".spz", ".sog"])
    parser.add_argument("--effects", nargs="*", default=["reveal", "dissolve", "deform"])
    options = parser.parse_args()
    import bpy

    import blender_gs
    from blender_gs.scene.captures.capture_objects import Y_DOWN_TO_Z_UP
    from blender_gs.scene.modifiers.node_builder import settings_of
    from blender_gs.scene.sequences import playback

    blender_gs.register()
    splats = api.read_splats(options.splats)
    splats = splats.take(np.linspace(0, len(splats) - 1, options.count).round().astype(int))
    pose = orbiting(splats).cameras[0].world_to_camera @ np.linalg.inv(Y_DOWN_TO_Z_UP)
    camera, length = Camera(*SIZE, SIZE[0], SIZE[0], SIZE[0] / 2, SIZE[1] / 2, pose), WARM_UP + options.frames
    with TemporaryDirectory() as folder:
        for suffix in options.formats:
            api.write_splats(first := Path(folder, f"frame_0{suffix}"), splats)
            for number in range(1, length + 5):
                os.link(first, first.with_name(f"frame_{number}{suffix}"))
            bpy.ops.wm.read_homefile(use_empty=True)
            bpy.ops.gs.import_sequence(filepath=str(first))
            playback.start_playing()
            for lap in ("first", "second"):
                play(f"{suffix}, {lap} round", camera, options.frames)
        api.write_splats(still := Path(folder, "still.ply"), splats)
        for effect in options.effects:
            bpy.ops.wm.read_homefile(use_empty=True)
            bpy.ops.gs.import_splats(filepath=str(still))
            getattr(bpy.ops.gs, f"add_{effect}")()
            factor = settings_of(bpy.context.object.modifiers[0])["Factor"]
            for frame in (0, length + 2):
                factor.value = bool(frame)
                factor.keyframe_insert("value", frame=frame)
            play(effect, camera, options.frames)


if __name__ == "__main__":
    main()
