"""Small renders of what a bake depends on. A bake fits its scene for as long as they come out the same.

Comparing pixels notices every kind of edit, whatever data or file it was made in.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

import bpy
import numpy as np
from numpy.typing import NDArray

from ..compositing.lighting import environment
from ..core.errors import UserError
from ..core.files import replacing
from ..engine.samples import frame_quality
from ..engine.splat_cache import SplatCache
from ..film.exposure import Sample, draw
from ..film.quality import Quality
from ..scene import preferences
from ..scene.appearance.colors import has_colored_world, world_color
from ..scene.cameras import camera_lens
from ..scene.modifiers.node_graph import Graph, new_group
from ..scene.transforms.handlers import mark_for_nodes
from . import compositor_trees, light, splat_scene
from .compositor_group import use_exr
from .lamps import shows_world_apart
from .probe import read_probe
from .shadows import mesh_layer
from .splat_cache import shot_visibility

SIDE, PANORAMA_WIDTH = 128, 64  # pixels
RELATIVE_TOLERANCE, TOLERANCE = 1e-3, 1e-4  # well under one 8-bit level
RENDER_EVENTS = ("init", "pre", "post", "write", "stats", "complete", "cancel")

# Gets each preview under its name, and tells whether more are wanted.
type Take = Callable[[str, NDArray[Any]], bool]


def write(scene: bpy.types.Scene, frames: range, path: Path) -> None:
    previews: dict[str, Any] = {"frames": np.array([frames.start, frames.stop, frames.step])}

    def keep(name: str, values: NDArray[Any]) -> bool:
        previews[name] = values.copy()
        return True

    _render(scene, frames, keep)
    with replacing(path) as stream:
        np.savez_compressed(stream, **previews)


def are_unchanged(scene: bpy.types.Scene, path: Path) -> bool:
    """Tells whether the previews still render the same.

    They do not if the file is missing or damaged, or rendering fails.
    """
    with suppress(UserError, OSError, ValueError, KeyError, BadZipFile), np.load(path) as stored:
        unmatched = set(stored) - {"frames"}

        def compare(name: str, values: NDArray[Any]) -> bool:
            if name in unmatched and _are_alike(stored[name], values):
                unmatched.remove(name)
                return True
            unmatched.add(name)
            return False

        _render(scene, range(*stored["frames"]), compare)
        return not unmatched
    return False


def _are_alike(old: NDArray[Any], new: NDArray[Any]) -> bool:
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    return bool(old == new if old.dtype.kind == "U" else np.allclose(old, new, RELATIVE_TOLERANCE, TOLERANCE))


def _render(scene: bpy.types.Scene, frames: range, take: Take) -> None:
    """Cycles renders the meshes' depth in a copy of the scene. The splats are drawn as it visits a frame."""
    if not take("settings", np.array(_fixed_settings(scene))):
        return
    mark_for_nodes()
    with TemporaryDirectory() as folder, _small_copy(scene, frames, Path(folder)) as copy:
        previews = _FramePreviews(copy, take)
        bpy.app.handlers.frame_change_post.append(previews.draw_splats)
        # Afterwards Blender evaluates the context's scene again, which would drop poses that are not keyed.
        empty = bpy.data.scenes.new("Empty")
        try:
            with (
                _without_render_handlers(),
                bpy.context.temp_override(scene=empty, view_layer=empty.view_layers[0]),
            ):
                bpy.ops.render.render(animation=True, scene=copy.name)
        except RuntimeError as error:
            raise UserError(str(error)) from error
        finally:
            bpy.app.handlers.frame_change_post.remove(previews.draw_splats)
            bpy.data.scenes.remove(empty)
        if previews.error:
            raise previews.error
        for frame in frames if previews.are_wanted else ():
            if not take(f"{frame} mesh depth", _first_channel(copy.render.frame_path(frame=frame))):
                break


class _FramePreviews:
    def __init__(self, copy: bpy.types.Scene, take: Take) -> None:
        self.are_wanted = True
        self.error: UserError | None = None  # kept, since Blender would only print an error in a handler
        self._copy, self._take, self._cache = copy, take, SplatCache(preferences.device())
        self._placed: object = None

    def draw_splats(self, scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph | None) -> None:
        if self.are_wanted and scene == self._copy and depsgraph and depsgraph.mode == "RENDER":
            try:
                previews = self._previews(scene, depsgraph)
                self.are_wanted = all(
                    self._take(f"{scene.frame_current} {name}", each) for name, each in previews
                )
            except UserError as error:
                self.are_wanted, self.error = False, error

    def _previews(
        self, scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph
    ) -> Iterator[tuple[str, NDArray[Any]]]:
        cache, view = self._cache, splat_scene.shot_camera(scene, depsgraph)
        cache.sync(depsgraph, partial(shot_visibility, depsgraph.view_layer))
        camera, probe = (
            scene.camera.evaluated_get(depsgraph),
            read_probe(scene.gs_shot.probe.evaluated_get(depsgraph)),
        )
        sunlight, lens = light.sunlight_for_sky(scene, depsgraph), camera_lens(camera)
        numbers = [
            *probe.place,
            probe.radius,
            -1 if sunlight is None else sunlight,
            *(vars(lens).values() if lens else ()),
        ]
        yield "lens and probe", np.array(numbers)
        yield "settings", np.array(_animated_settings(depsgraph.scene_eval))

        quality = Quality(vignette=frame_quality(depsgraph, camera, view).vignette)
        yield (
            "splats",
            draw(
                cache.renderer, Sample(cache.seen, view, holdout_mesh=cache.holdout_mesh), quality, None
            ).pixels,
        )
        # The panorama shows the splats that the camera misses. One for each state of them is enough.
        placed = [(each.upload, each.instance.object_to_world.tobytes()) for each in cache.placed]
        if placed != self._placed:
            self._placed = placed
            yield (
                "light",
                environment(
                    cache.renderer, [each.instance for each in cache.placed], probe, PANORAMA_WIDTH, None
                ),
            )


def _fixed_settings(scene: bpy.types.Scene) -> str:
    """Describes the settings that a small render without blur cannot show."""
    render, shot = scene.render, scene.gs_shot
    size = render.resolution_x, render.resolution_y, render.resolution_percentage, render.use_border
    curve = [point.location[:] for point in render.motion_blur_shutter_curve.curves[0].points]
    blur = render.use_motion_blur, mesh_layer(scene).use_motion_blur, scene.eevee.motion_blur_steps, curve
    return repr((render.engine, size, blur, shot.light_width, shot.use_transparent))


def _animated_settings(evaluated: bpy.types.Scene) -> str:
    render = [getattr(evaluated.render, name) for name in splat_scene.COPIED]
    film = [getattr(evaluated.gs_film, name) for name in splat_scene.film_names(evaluated)]
    background = has_colored_world(evaluated) and world_color(evaluated.world)
    return repr((render, film, background, shows_world_apart(evaluated)))


@contextmanager
def _small_copy(scene: bpy.types.Scene, frames: range, folder: Path) -> Iterator[bpy.types.Scene]:
    """Yields a small copy of the scene, which renders the meshes' depth to files in the folder."""
    copy, layer = copy_for_depth(scene)
    graph = Graph(new_group("Mesh Depth", "CompositorNodeTree", {}, {"Image": "Color"}))
    compositor_trees.add(copy, graph.tree)
    try:
        render, shrink = copy.render, SIDE / max(scene.render.resolution_x, scene.render.resolution_y)
        render.resolution_x, render.resolution_y = (
            round(side * shrink) for side in (render.resolution_x, render.resolution_y)
        )
        render.resolution_percentage, render.use_border, render.use_motion_blur = 100, False, False
        render.engine, render.compositor_device, render.use_persistent_data = "CYCLES", "CPU", True
        render.filepath, render.save_output, render.use_stamp = f"{folder}/", True, False
        copy.frame_start, copy.frame_end, copy.frame_step = frames.start, frames.stop - 1, frames.step
        copy.gs_shot.is_set_up, layer.samples = False, 0
        cycles = copy.cycles
        cycles.device, cycles.seed, cycles.use_animated_seed, cycles.max_bounces = "CPU", 0, False, 0
        use_exr(render.image_settings, "IMAGE", "32")
        render.image_settings.color_management = "FOLLOW_SCENE"
        depth = graph.node("CompositorNodeRLayers", scene=copy, layer=layer.name).outputs["Depth"]
        graph.node("NodeGroupOutput", depth)
        yield copy
    finally:
        remove_copy(copy)


def copy_for_depth(scene: bpy.types.Scene) -> tuple[bpy.types.Scene, bpy.types.ViewLayer]:
    """A copy with no compositor, which renders only the meshes' layer, and in Cycles only one sample."""
    copy = scene.copy()
    layer, render = mesh_layer(copy), copy.render
    for each in copy.view_layers:
        each.use = each == layer
    copy.cycles.samples, copy.cycles.use_denoising = 1, False
    if render.engine == "CYCLES":
        layer.samples = 0
    render.save_output = render.use_sequencer = render.use_freestyle = False
    render.use_overwrite, render.use_placeholder = True, False
    render.image_settings.media_type = "IMAGE"
    for tree in compositor_trees.trees(copy):
        compositor_trees.replace(copy, tree, None)
    return copy, layer


def remove_copy(copy: bpy.types.Scene) -> None:
    copy.render.use_persistent_data = False  # or its dependency graph outlives it, and crashes Blender
    bpy.data.batch_remove([*compositor_trees.trees(copy), copy])


@contextmanager
def _without_render_handlers() -> Iterator[None]:
    """Suspends all render handlers.

    The user has not asked for this render, and some add-ons save files or turn the machine off after one.
    """
    lists = [getattr(bpy.app.handlers, f"render_{event}") for event in RENDER_EVENTS]
    contents = [list(each) for each in lists]
    for each in lists:
        each.clear()
    try:
        yield
    finally:
        for each, handlers in zip(lists, contents, strict=True):
            each[:0] = handlers


def _first_channel(path: str) -> NDArray[np.float32]:
    image = bpy.data.images.load(path)
    try:
        pixels = np.empty(len(image.pixels), np.float32)
        image.pixels.foreach_get(pixels)
        return pixels[:: image.channels]
    finally:
        bpy.data.images.remove(image)
