"""The splats' share of a shot as files, for a Blender that lacks the add-on.

A bake renders a copy of the scene for the meshes' depth, which takes Cycles one sample.
EEVEE keeps its samples, since its depth is that of the last.
"""

import shutil
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import bpy

from ..core.errors import UserError
from ..core.files import replacing
from ..scene.modifiers.node_graph import Graph, new_group
from ..scene.temporary_settings import KEY as TEMPORARY
from . import compositor, compositor_trees, setup
from .compositor_group import add_file_output, use_exr
from .shadows import mesh_layer
from .splat_scene import PASSES
from .staging import staging_digest
from .tags import tagged_nodes

LIGHT = "light_"
FILES = (*(each.file for each in PASSES), LIGHT)
_copies: set[int] = set()  # by session_uid. In the file, a stranger could have F12 write anywhere


def is_baking(scene: bpy.types.Scene) -> bool:
    return scene.session_uid in _copies


def begin(scene: bpy.types.Scene) -> bpy.types.Scene:
    """Gives the scene to render, and then to `finish`."""
    if not bpy.data.filepath:
        raise UserError("Save the .blend first: the layers go into a folder beside it.")
    if scene.frame_start < 0:
        raise UserError("Blender cannot play an image sequence before frame 0. Start the scene later.")
    if linked := next((obj for obj in bpy.data.objects if TEMPORARY in obj and not obj.is_editable), None):
        raise UserError(
            f'Make "{linked.name}" local or override it: another Blender would draw it as points.'
        )
    free(scene)
    # A copy of the .blend from before an edit must not find the later bake's files in the place of its own.
    names = Path(bpy.data.filepath).stem, scene.name, staging_digest(scene)[:10]
    folder = "//splat_layers/" + "".join(f"{_file_name(name)}/" for name in names)
    try:
        _absolute(folder).mkdir(parents=True, exist_ok=True)
        for name in FILES:
            for stale in _sequence(folder, name):
                stale.unlink()
    except OSError as error:
        raise UserError(f"Cannot write to {_absolute(folder)}: {error.strerror}.") from error

    copy = scene.copy()
    shot, render = copy.gs_shot, copy.render
    _copies.add(copy.session_uid)
    shot.bake_folder = folder
    shot.bake_start, shot.bake_end = scene.frame_start, scene.frame_end
    layer = mesh_layer(copy)
    for each in copy.view_layers:
        each.use = each == layer
    if render.engine == "CYCLES":
        layer.samples, copy.cycles.samples, copy.cycles.use_denoising = 0, 1, False
    render.save_output = render.use_sequencer = render.use_freestyle = False
    render.use_overwrite, render.use_placeholder = True, False
    render.image_settings.media_type = "IMAGE"
    for tree in compositor_trees.trees(copy):
        compositor_trees.replace(copy, tree, None)
    compositor_trees.add(copy, _writing_nodes(copy, layer))
    return copy


def write_light(copy: bpy.types.Scene, has_changed: bool) -> None:
    shot = copy.gs_shot
    if has_changed or copy.frame_current == shot.bake_start:
        if not shot.panorama.packed_file:
            shot.panorama.pack()
        with replacing(_file(shot, LIGHT, copy.frame_current)) as stream:
            stream.write(shot.panorama.packed_file.data)


def finish(scene: bpy.types.Scene, copy: bpy.types.Scene, failures: set[str]) -> str:
    baked, shot = copy.gs_shot, scene.gs_shot
    frames = range(baked.bake_start, baked.bake_end + 1, copy.frame_step)
    try:
        shot.lit_for = baked.lit_for
        if failures:
            raise UserError(" ".join(failures))
        if not _has_files(baked, frames):
            raise UserError("The bake did not finish, so the shot still needs the add-on.")
        lights = [_file(baked, LIGHT, frame) for frame in frames]
        if any(path.is_file() for path in lights[1:]):
            for last, path in pairwise(lights):
                if not path.is_file():
                    shutil.copyfile(last, path)
        shot.bake_folder, shot.bake_start, shot.bake_end = baked.bake_folder, baked.bake_start, baked.bake_end
    finally:
        bpy.data.batch_remove([*compositor_trees.trees(copy), copy])
    shot.baked_for = staging_digest(scene)
    _use(scene, True)
    return f"Baked frames {shot.bake_start} to {shot.bake_end} into {shot.bake_folder}. Save the .blend."


def free(scene: bpy.types.Scene) -> None:
    """The files stay."""
    if scene.gs_shot.is_intact:
        _use(scene, False)
        scene.gs_shot.bake_folder = ""


def review(scene: bpy.types.Scene, *more_frames: int) -> None:
    """Uses the bake only while it fits: splats from before an edit would make a plausible wrong frame."""
    shot = scene.gs_shot
    if shot.bake_folder and scene.gs_shot.is_intact:
        # Blender keeps an image's path right when the .blend is saved elsewhere.
        if image := getattr(
            tagged_nodes(compositor_trees.main_tree(scene)).get(PASSES[0].role), "image", None
        ):
            shot.bake_folder = image.filepath.rpartition(PASSES[0].file)[0]
        frames = (*range(scene.frame_start, scene.frame_end + 1, scene.frame_step), *more_frames)
        _use(scene, _has_files(shot, frames) and shot.baked_for == staging_digest(scene))


def _has_files(shot: bpy.types.PropertyGroup, frames: Iterable[int]) -> bool:
    layers = (_file(shot, each.file, frame) for frame in frames for each in PASSES)
    return all(path.is_file() for path in (_file(shot, LIGHT, shot.bake_start), *layers))


def _use(scene: bpy.types.Scene, is_used: bool) -> None:
    shot = scene.gs_shot
    if shot.uses_bake != is_used:
        shot.uses_bake, image = is_used, shot.panorama
        if is_used:
            light_moves = len(_sequence(shot.bake_folder, LIGHT)) > 1
            image = compositor.baked_image(shot, LIGHT, "SEQUENCE" if light_moves else "FILE")
            image.alpha_mode = shot.panorama.alpha_mode
        _light_with(shot, image)
        setup.keep_in_step(scene)


def _writing_nodes(copy: bpy.types.Scene, layer: bpy.types.ViewLayer) -> bpy.types.NodeTree:
    graph = Graph(new_group("Splat Bake", "CompositorNodeTree", {}, {"Image": "Color"}))
    graph.node("CompositorNodeRLayers", scene=copy, layer=layer.name)
    splats = graph.node("CompositorNodeRLayers", scene=copy.gs_shot.splat_scene).outputs
    graph.node("NodeGroupOutput", splats["Image"])
    for each in PASSES:
        node = add_file_output(
            graph, copy.gs_shot.bake_folder, "", {f"{each.file}####": splats[each.socket]}, "IMAGE"
        )
        if each.channels == "RGBA":
            use_exr(node.format, "IMAGE", "16")
    return graph.tree


def _light_with(shot: bpy.types.PropertyGroup, image: bpy.types.Image) -> None:
    textures = [
        node
        for tree in (shot.world_nodes, shot.material.node_tree)
        for node in tree.nodes
        if hasattr(node, "image")
    ]
    replaced = {node.image for node in textures} - {image, shot.panorama, None}
    for node in textures:
        node.image = image
        compositor.play_bake(node.image_user, shot)
    bpy.data.batch_remove(replaced)


def _file_name(name: str) -> str:
    """Blender expands # and braces in a path, and systems forbid some other signs."""
    return "".join(
        sign if sign.isalnum() or sign in "-_" else f"%{ord(sign):X}" for sign in name.replace(" ", "_")
    )


def _absolute(folder: str) -> Path:
    return Path(bpy.path.abspath(folder))


def _file(shot: bpy.types.PropertyGroup, name: str, frame: int) -> Path:
    return _absolute(compositor.baked_file(shot, name, frame))


def _sequence(folder: str, name: str) -> list[Path]:
    return list(_absolute(folder).glob(f"{name}[0-9]*.exr"))
