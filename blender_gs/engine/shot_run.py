"""Handlers around the render of a shot, and the way by which the meshes' depth reaches the splats.

Python cannot read another engine's result, and a render started inside a render crashes Blender. But with
Cache Result on, Blender writes the result to a file before it goes on to the compositor's other scenes.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import bpy

from ..compositing.lighting import environment
from ..compositing.render_cache import read_channels
from ..core.errors import UserError
from ..film.light import Pixels
from ..scene import preferences
from ..scene.borrowing import assign
from ..scene.settings import check_format
from ..scene.shot import bake, light, rig, splat_scene
from ..scene.shot.probe import read_probe
from ..scene.shot.shadows import mesh_layer
from .shot_stage import ShotStage, conceal_sources, kept_stage


@dataclass
class Run:
    """One F12 or Render Animation."""

    scene: bpy.types.Scene
    folder: Path  # of this process alone, as Blender's own would be shared by all that render the same file
    users_cache: tuple[bool, str]
    has_begun: bool = False  # its first frame
    is_frame_ready: bool = False
    failure: Exception | None = None  # a handler cannot stop a render, so the engine raises it

    def files(self) -> list[Path]:
        """Blender puts the scene's name into the path as it is, slashes too."""
        return [path for path in self.folder.rglob("*") if not path.is_dir()]

    def meshes(self) -> list[Pixels]:
        """Their depth and alpha."""
        files = sorted(self.files(), key=lambda path: path.stat().st_mtime_ns)
        if not files:
            raise UserError(
                f"Blender could not cache the render in {self.folder}. Free some space there, "
                "or give the scene a name that a file may have."
            )
        layer = mesh_layer(self.scene).name
        if os.name == "posix":  # the splats' result is cached too, for nobody
            start, _, digest = files[0].name.rpartition(f"{self.scene.name}_")
            with suppress(OSError):
                files[0].with_name(f"{start}{self.scene.gs_shot.splat_scene.name}_{digest}").symlink_to(
                    os.devnull
                )
        return read_channels(files[0], f"{layer}.Depth.Z", f"{layer}.Combined.A")


_runs: list[Run] = []  # at most one
# From the last render. Blender sends the errors of a compositor's other scenes only to the console.
failures: set[str] = set()


def current() -> Run:
    if not _runs:
        raise UserError("This scene only serves a shot. Render the scene that has the meshes.")
    if _runs[0].failure:
        raise _runs[0].failure
    return _runs[0]


def begin(scene: bpy.types.Scene, *_: object) -> None:
    end()
    failures.clear()
    shot, paths = scene.gs_shot, bpy.context.preferences.filepaths
    bake.free_if_outdated(scene)
    if not shot.is_set_up or (shot.bake_folder and not shot.is_baking):
        rig.keep_in_step(scene)
        return
    folder = Path(tempfile.mkdtemp(prefix="shot_", dir=bpy.app.tempdir))
    run = Run(scene, folder, (scene.render.use_render_cache, paths.render_cache_directory))
    _runs.append(run)
    scene.render.use_render_cache = True
    try:
        check_format(scene)
        if not (shot.is_baking or rig.is_intact(scene)):
            raise UserError("This scene's shot is a copy, or has lost a part. Click Set Up Shot again.")
        rig.keep_in_step(scene)
    except Exception as error:  # noqa: BLE001
        run.failure = error


def begin_frame(*_: object) -> None:
    for run in _runs:
        run.has_begun, run.is_frame_ready = True, False
        bpy.context.preferences.filepaths.render_cache_directory = str(run.folder)
        for path in run.files():
            path.unlink()


def prepare_frame(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph | None = None) -> None:
    """At the first evaluation for a frame. Motion blur and each further view layer bring more."""
    for run in _runs:
        if (
            run.is_frame_ready
            or run.failure
            or scene != run.scene
            or not depsgraph
            or depsgraph.mode != "RENDER"
        ):
            return
        run.is_frame_ready = True
        try:
            splat_scene.match(scene, depsgraph.scene_eval, mesh_layer(scene))
            conceal_sources(depsgraph)
            stage = kept_stage(preferences.device())
            stage.start_frame(depsgraph)
            has_changed = _relight(scene, depsgraph, stage)
            if scene.gs_shot.is_baking:
                bake.write_light(scene, has_changed)
        except Exception as error:  # noqa: BLE001
            run.failure = error


def end(*_: object) -> None:
    while _runs:
        run, paths = _runs.pop(), bpy.context.preferences.filepaths
        shutil.rmtree(run.folder, ignore_errors=True)
        assign(paths, "render_cache_directory", run.users_cache[1])
        with suppress(ReferenceError):  # the scene of a false start may be gone
            run.scene.render.use_render_cache = run.users_cache[0]


def before_saving(*_: object) -> None:
    # No handler hears of a render that fails before its first frame, as when a video cannot be opened.
    if not any(run.has_begun for run in _runs):
        end()
    for scene in bpy.data.scenes:
        bake.free_if_outdated(scene)


def _relight(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph, stage: ShotStage) -> bool:
    shot = scene.gs_shot
    probe = read_probe(shot.probe.evaluated_get(depsgraph))
    look = shot.light_width, light.sunlight_for_sky(scene, depsgraph)
    digest = light.light_digest(probe, *look, stage.content())
    if digest == shot.lit_for:
        return False
    light.fill_panorama(shot.panorama, environment(stage.renderer, stage.instances, probe, *look))
    shot.lit_for = digest
    return True
