"""The splats' share of a shot as files, for a Blender that lacks the add-on.

A bake renders a copy of the scene for the meshes' depth, which takes Cycles one sample. EEVEE keeps its
samples, since its depth is that of the last.

With the add-on the splats are always drawn live. The nodes read the bake only in the saved file, and only if
it still fitted the scene when that was saved.
"""

import shutil
from collections.abc import Iterable
from itertools import count, pairwise
from pathlib import Path

import bpy

from ..core.errors import UserError
from ..core.files import replacing
from ..scene.modifiers.node_graph import Graph, new_group
from ..scene.temporary_settings import is_borrowed
from . import bake_previews, compositor, compositor_trees, setup, stand_ins
from .compositor_group import add_file_output, use_exr
from .splat_scene import BAKED, MESH_DEPTH, PASSES
from .tags import tagged_nodes

LIGHT, PREVIEWS = "light_", "previews.npz"
# The copies being baked, by session_uid; a flag in the .blend would let a stranger's file write anywhere.
_copies: set[int] = set()


def is_baking(scene: bpy.types.Scene) -> bool:
    return scene.session_uid in _copies


def begin(scene: bpy.types.Scene) -> bpy.types.Scene:
    """Starts a bake. Returns a copy of the scene, which the caller renders and then passes to `finish`."""
    if not bpy.data.filepath:
        raise UserError("Save the .blend first: the layers go into a folder beside it.")
    if scene.frame_start < 0:
        raise UserError("Blender cannot play an image sequence before frame 0. Start the scene later.")
    hidden = (obj for obj in bpy.data.objects if is_borrowed(obj, "visible_camera"))
    if linked := next((obj for obj in hidden if not obj.is_editable), None):
        raise UserError(
            f'Make "{linked.name}" local or override it: another Blender would draw it as points.'
        )
    free(scene)
    stand_ins.follow_owners(scene)
    folder = _new_folder(scene)
    copy, layer = bake_previews.copy_for_depth(scene)
    _copies.add(copy.session_uid)
    shot = copy.gs_shot
    shot.bake_folder, shot.bake_start, shot.bake_end = folder, scene.frame_start, scene.frame_end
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
        bake_previews.write(scene, frames, _absolute(baked.bake_folder) / PREVIEWS)
        shot.bake_folder, shot.bake_start, shot.bake_end = baked.bake_folder, baked.bake_start, baked.bake_end
        shot.bake_fits = True
    finally:
        if not shot.bake_folder:
            shutil.rmtree(_absolute(baked.bake_folder), ignore_errors=True)
        bake_previews.remove_copy(copy)
    return f"Baked frames {shot.bake_start} to {shot.bake_end} into {shot.bake_folder}. Save the .blend."


def free(scene: bpy.types.Scene) -> None:
    """Stops using the bake. Its files are not deleted."""
    if scene.gs_shot.is_intact:
        use(scene, False)
        scene.gs_shot.bake_folder = ""


def fits(scene: bpy.types.Scene) -> bool:
    """Tells whether the bake still matches the scene, by rendering every frame very small.

    A stale bake would give plausible but wrong frames.
    """
    shot, frames = scene.gs_shot, range(scene.frame_start, scene.frame_end + 1, scene.frame_step)
    if bpy.app.is_job_running("RENDER") or not _has_files(shot, frames):
        return False
    return bake_previews.are_unchanged(scene, _absolute(shot.bake_folder) / PREVIEWS)


def use(scene: bpy.types.Scene, is_used: bool) -> None:
    """Switches the compositor and the light between the baked files and drawing live."""
    shot = scene.gs_shot
    if shot.uses_bake == is_used or not (scene.is_editable and shot.is_intact):
        return
    shot.uses_bake, image = is_used, shot.panorama
    if is_used:
        light_moves = len(list(_absolute(shot.bake_folder).glob(f"{LIGHT}*.exr"))) > 1
        image = compositor.baked_image(shot, LIGHT, "SEQUENCE" if light_moves else "FILE")
        image.alpha_mode = shot.panorama.alpha_mode
    elif baked := getattr(tagged_nodes(compositor_trees.main_tree(scene)).get(PASSES[0].role), "image", None):
        # Blender keeps an image's path right when the .blend is saved elsewhere.
        shot.bake_folder = baked.filepath.rpartition(PASSES[0].file)[0]
    _light_with(shot, image)
    setup.keep_in_step(scene)


def _new_folder(scene: bpy.types.Scene) -> str:
    """Makes a new folder for a bake.

    An earlier one is never reused, since a copy of the .blend may still need it.
    """
    home = "//splat_layers/" + "".join(
        f"{_file_name(name)}/" for name in (Path(bpy.data.filepath).stem, scene.name)
    )
    folder = next(
        each for each in (f"{home}{number:03}/" for number in count(1)) if not _absolute(each).exists()
    )
    try:
        _absolute(folder).mkdir(parents=True)
    except OSError as error:
        raise UserError(f"Cannot write to {_absolute(folder)}: {error.strerror}.") from error
    return folder


def _has_files(shot: bpy.types.PropertyGroup, frames: Iterable[int]) -> bool:
    layers = (_file(shot, each.file, frame) for frame in frames for each in BAKED)
    return all(path.is_file() for path in (_file(shot, LIGHT, shot.bake_start), *layers))


def _writing_nodes(copy: bpy.types.Scene, layer: bpy.types.ViewLayer) -> bpy.types.NodeTree:
    graph = Graph(new_group("Splat Bake", "CompositorNodeTree", {}, {"Image": "Color"}))
    meshes = graph.node("CompositorNodeRLayers", scene=copy, layer=layer.name).outputs
    splats = graph.node("CompositorNodeRLayers", scene=copy.gs_shot.splat_scene).outputs
    graph.node("NodeGroupOutput", splats["Image"])
    for each in BAKED:
        socket = (meshes if each is MESH_DEPTH else splats)[each.socket]
        node = add_file_output(graph, copy.gs_shot.bake_folder, "", {f"{each.file}####": socket}, "IMAGE")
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
    """Escapes a name, since Blender expands # and braces in a path, and systems forbid
    some other characters.
    """
    return "".join(
        sign if sign.isalnum() or sign in "-_" else f"%{ord(sign):X}" for sign in name.replace(" ", "_")
    )


def _absolute(folder: str) -> Path:
    return Path(bpy.path.abspath(folder))


def _file(shot: bpy.types.PropertyGroup, name: str, frame: int) -> Path:
    return _absolute(compositor.baked_file(shot, name, frame))
