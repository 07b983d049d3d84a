"""Handlers around the render of a shot, and the way by which the meshes' depth reaches the splats.

Python cannot read another engine's result, and a render started inside a render crashes Blender. But with
Cache Result on, Blender writes the result to a file before it goes on to the compositor's other scenes.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import bpy

from ..compositing.lighting import environment
from ..core.errors import UserError
from ..scene import preferences
from ..scene.settings import check_format
from ..scene.temporary_settings import assign
from . import bake, glow_lamps, light, proxy_renewal, setup, splat_scene, stand_ins
from .probe import read_probe
from .shadows import mesh_layer
from .splat_cache import ShotCache, hide_splats_from_rays, plain_checksums, shared_cache
from .tags import TAG


@dataclass
class Run:
    """One F12 or Render Animation."""

    scene: bpy.types.Scene
    folder: Path  # private, since Blender's own cache folder is shared by all processes that render the file
    users_cache: tuple[bool, str]
    has_begun: bool = False  # its first frame
    is_frame_ready: bool = False
    has_checked_proxy: bool = False
    checksums: dict[int, str] = field(default_factory=dict)

    def files(self) -> list[Path]:
        """Lists the cached files at any depth, since Blender puts the scene's name into the path, slashes and
        all.
        """
        return [path for path in self.folder.rglob("*") if not path.is_dir()]

    def remove_files(self) -> None:
        for path in self.files():
            path.unlink()

    def cache_file(self) -> Path:
        files = sorted(self.files(), key=lambda path: len(str(path)))  # Freestyle's has a longer name
        if not files:
            raise UserError(
                f"Blender could not cache the render in {self.folder}. Free some space there, "
                "or give the scene a name that a file may have."
            )
        return files[0]


_runs: list[Run] = []  # at most one
# From the last render. Blender sends the errors of a compositor's other scenes only to the console.
failures: set[str] = set()
_is_saving = False


def current() -> Run:
    if failures:
        raise UserError(" ".join(failures))
    if not _runs:
        raise UserError("This scene only serves a shot. Render the scene that has the meshes.")
    return _runs[0]


def has_unread_meshes() -> bool:
    """True from when Blender has cached a frame's meshes until the hidden scene has read them."""
    return any(run.files() for run in _runs)


@contextmanager
def stopping_on_errors(scene: bpy.types.Scene) -> Iterator[None]:
    """Stops the render on an error.

    Blender would carry on after one in a handler or in a compositor's scene.
    """
    try:
        yield
    except Exception as error:
        failures.add(message := str(error) or repr(error))
        splat_scene.allow_render(scene, False)
        if not isinstance(error, UserError):
            raise
        print(f"Error: {message}", file=sys.stderr)


def follow_edits(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """Updates the shot after each edit, except during a render or while the file is being saved."""
    if (
        scene.gs_shot.is_set_up
        and depsgraph.mode == "VIEWPORT"
        and not (_is_saving or bpy.app.is_job_running("RENDER"))
    ):
        bake.use(scene, False)
        new_splats = [obj for obj in scene.objects if obj.type == "POINTCLOUD" and obj.visible_camera]
        setup.keep_in_step(scene)
        if not all(obj.visible_camera for obj in new_splats):
            depsgraph.update()  # Blender would too, but without calling the viewport's handler.


def begin(scene: bpy.types.Scene, *_: object) -> None:
    end()
    failures.clear()
    shot, paths = scene.gs_shot, bpy.context.preferences.filepaths
    if not shot.is_set_up:
        return
    with stopping_on_errors(scene):
        check_format(scene)
        if not (bake.is_baking(scene) or scene.gs_shot.is_intact):
            raise UserError("This scene's shot is a copy, or has lost a part. Click Set Up Shot again.")
        bake.use(scene, False)
        setup.keep_in_step(scene)
        if scene.is_editable and not bake.is_baking(scene):
            stand_ins.follow_owners(scene)
            glow_lamps.renew(scene)
        if not mesh_layer(scene).use:
            raise UserError("No view layer of the meshes is rendered. Turn Use for Rendering on for one.")
        if not shot.uses_bake:  # a linked scene cannot be switched
            folder = Path(tempfile.mkdtemp(prefix="shot_", dir=bpy.app.tempdir))
            _runs.append(Run(scene, folder, (scene.render.use_render_cache, paths.render_cache_directory)))
            scene.render.use_render_cache = True


def begin_frame(*_: object) -> None:
    for run in _runs:
        run.has_begun, run.is_frame_ready = True, False
        bpy.context.preferences.filepaths.render_cache_directory = str(run.folder)
        with stopping_on_errors(run.scene):
            run.remove_files()
            stand_ins.remove_unused_data()
            run.checksums = plain_checksums(run.scene)


def prepare_frame(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph | None = None) -> None:
    """Uploads the splats and updates the light at a frame's first evaluation.

    Motion blur and further view layers cause more evaluations.
    """
    run = next((run for run in _runs if run.scene == scene and not run.is_frame_ready), None)
    if not (run and depsgraph and depsgraph.mode == "RENDER") or failures:
        return
    layer = mesh_layer(scene)
    if depsgraph.view_layer == layer or TAG in depsgraph.view_layer:  # those have the same objects
        run.is_frame_ready = True
        with stopping_on_errors(scene):
            splat_scene.shot_camera(scene, depsgraph)
            splat_scene.match(scene, depsgraph.scene_eval, layer)
            hide_splats_from_rays(depsgraph)
            cache = shared_cache(preferences.device())
            cache.start_frame(depsgraph, layer, run.checksums)
            cache.captured_objects = stand_ins.owners(scene.gs_shot)
            has_changed = _relight(scene, depsgraph, cache)
            if bake.is_baking(scene):
                bake.write_light(scene, has_changed)
            if scene.is_editable:
                if not run.has_checked_proxy:
                    proxy_renewal.renew(scene, depsgraph, cache)
                run.has_checked_proxy = True
                stand_ins.renew(scene, depsgraph, run.checksums)


def end(*_: object) -> None:
    for scene in bpy.data.scenes:
        splat_scene.allow_render(scene)
    while _runs:
        run, paths = _runs.pop(), bpy.context.preferences.filepaths
        shutil.rmtree(run.folder, ignore_errors=True)
        assign(paths, "render_cache_directory", run.users_cache[1])
        with suppress(ReferenceError):  # the scene of a false start may be gone
            run.scene.render.use_render_cache = run.users_cache[0]


def before_saving(*_: object) -> None:
    """Prepares the file for a Blender without the add-on, which then renders from an up-to-date bake or
    refuses to render.
    """
    global _is_saving
    # No handler hears of a render that fails before its first frame, as when a video cannot be opened.
    if not any(run.has_begun for run in _runs):
        end()
    shots = [scene for scene in bpy.data.scenes if scene.is_editable and scene.gs_shot.is_intact]
    baked = [scene for scene in shots if scene.gs_shot.bake_folder]
    try:
        for scene in baked:
            bake.use(scene, False)
            setup.keep_in_step(scene)
            glow_lamps.renew(scene)
            scene.gs_shot.bake_fits = bake.fits(scene)
            if not scene.gs_shot.bake_fits:
                print(f'Warning: the baked splats of "{scene.name}" are out of date.', file=sys.stderr)
        _is_saving = True
        for scene in baked:
            bake.use(scene, scene.gs_shot.bake_fits)
    finally:
        for scene in bpy.data.scenes:
            splat_scene.allow_render(scene, False)


def draw_live(*_: object) -> None:
    """Switches from the bake back to drawing the splats, after a file is saved or opened."""
    global _is_saving
    _is_saving = False
    for scene in bpy.data.scenes:
        bake.use(scene, False)
        splat_scene.allow_render(scene)


def _relight(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph, cache: ShotCache) -> bool:
    shot = scene.gs_shot
    probe = read_probe(shot.probe.evaluated_get(depsgraph))
    look = shot.light_width, light.sunlight_for_sky(scene, depsgraph)
    digest = light.light_digest(probe, *look, cache.content())
    if light.is_lit_for(shot, digest):
        return False
    light.fill_panorama(shot, environment(cache.renderer, cache.lighting, probe, *look), digest)
    return True
