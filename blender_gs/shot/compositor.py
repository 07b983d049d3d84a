"""The shot's nodes in the scene's compositor: between the render and whatever the user does with it.

Blender renders another scene only for a Render Layers node at the top level, so the sources lie there.
"""

import re

import bpy

from ..scene.modifiers.node_graph import Socket
from ..scene.temporary_settings import set_temporarily
from . import compositor_trees
from .compositor_group import INPUTS, Options, write_group
from .lamp_nodes import Lamps
from .lamps import LAMPS, TINT, shows_world_apart
from .shadows import SHADOWED, UNSHADOWED, denoises_shadows, mesh_layer, shadow_layers
from .splat_scene import BAKED, PASSES
from .tags import add_tagged_node, source_of, tagged_nodes

GROUP, MESHES = "Splat Shot", "Meshes"
LAYER_KEY = "gs_layer"  # on a Render Layers node: its own layer, while that is not rendered
FLOAT_FORMATS = {"OPEN_EXR", "OPEN_EXR_MULTILAYER", "HDR"}


def splice(scene: bpy.types.Scene) -> None:
    """Inserts or updates the shot's nodes in the compositor. It changes nothing if they are up to date."""
    shot, options, layers = scene.gs_shot, _options(scene), shadow_layers(scene)
    tree = compositor_trees.own_main_tree(
        scene, may_share=GROUP in tagged_nodes(compositor_trees.main_tree(scene))
    )
    if options.has_world:
        set_temporarily(mesh_layer(scene), "use_pass_environment", True)
    names = [layer.name for layer in (mesh_layer(scene), *layers.values())]
    plan = repr((options, scene.render.engine, names, *INPUTS))
    _undo_bypass(tree)
    for each in compositor_trees.trees(scene):
        if (meshes := tagged_nodes(each).get(MESHES)) and (each, meshes.layer) != (tree, names[0]):
            unsplice(each)
    sources = 1 + len(layers) + (len(BAKED) if shot.uses_bake else 1)
    if GROUP not in tagged_nodes(tree):
        _insert_group(scene, tree)
    elif shot.built_for == plan and len(tagged_nodes(tree)) == 1 + sources:
        return
    shot.built_for = plan
    if light := write_group(shot.compositor_nodes, options, scene):
        light.image = next(node.image for node in shot.world_nodes.nodes if hasattr(node, "image"))
        play_bake(light, shot)
    group = tagged_nodes(tree)[GROUP]
    _remove_sources(tree)

    def feed(node: bpy.types.Node, **sockets: str) -> None:
        for output, name in sockets.items():
            if output in node.outputs:
                tree.links.new(node.outputs[output], group.inputs[name])

    def source(role: str, kind: str = "CompositorNodeRLayers") -> bpy.types.Node:
        node = add_tagged_node(
            tree, kind, role, (group.location.x - 350, group.location.y - 45 * len(tagged_nodes(tree)))
        )
        node.hide = True
        return node

    def render_of(role: str, owner: bpy.types.Scene, layer: bpy.types.ViewLayer) -> bpy.types.Node:
        node = source(role)
        node.scene, node.layer = owner, layer.name
        return node

    meshes = render_of(MESHES, scene, mesh_layer(scene))
    feed(meshes, Depth="Mesh Depth", Environment="World")
    if not group.inputs["Meshes"].is_linked:
        feed(meshes, Image="Meshes")
    if SHADOWED in layers:
        catcher = "Image" if UNSHADOWED in layers else "Shadow Catcher"
        feed(render_of(SHADOWED, scene, layers[SHADOWED]), **{catcher: "Shadowed"}, Depth="Proxy Depth")
    if UNSHADOWED in layers:
        feed(render_of(UNSHADOWED, scene, layers[UNSHADOWED]), Image="Unshadowed")
    if LAMPS in layers:
        feed(render_of(LAMPS, scene, layers[LAMPS]), Image="Lamps", Depth="Lamp Depth")
    if shot.uses_bake:
        for each in BAKED:
            node = source(each.role, "CompositorNodeImage")
            node.image = baked_image(shot, each.file)
            play_bake(node, shot)
            feed(node, Image=each.role)
    else:
        node = render_of("Splat Layers", shot.splat_scene, shot.splat_scene.view_layers[0])
        feed(node, **{each.socket: each.role for each in PASSES})


def follow_layers(scene: bpy.types.Scene, is_wanted: bool = True) -> None:
    """Points the user's Render Layers node at the next view layer while its own is off, as Blender does
    without a compositor.
    """
    tree = compositor_trees.main_tree(scene)
    for node in compositor_trees.users_renders(scene, tree):
        if (own := scene.view_layers.get(node.get(LAYER_KEY, ""))) and (own.use or not is_wanted):
            node.layer = node.pop(LAYER_KEY)
    layer, linked = mesh_layer(scene), compositor_trees.pictures_taken(scene, tree)
    if is_wanted and layer.use and linked and all(node.layer != layer.name for node in linked):
        linked[0][LAYER_KEY], linked[0].layer = linked[0].get(LAYER_KEY, linked[0].layer), layer.name


def unsplice(tree: bpy.types.NodeTree) -> None:
    if group := tagged_nodes(tree).get(GROUP):
        image = source_of(group.inputs["Meshes"])
        render = image and image.node
        for name, output in group.outputs.items():
            original = image if name == "Image" else render and render.outputs.get(name)
            if original:
                _move_links(tree, output, original)
        tree.nodes.remove(group)
    _remove_sources(tree)


def baked_image(shot: bpy.types.PropertyGroup, name: str, source: str = "SEQUENCE") -> bpy.types.Image:
    path = baked_file(shot, name, shot.bake_start)
    image = bpy.data.images.load(bpy.path.abspath(path))
    image.source, image.filepath = source, path
    return image


def baked_file(shot: bpy.types.PropertyGroup, name: str, frame: int) -> str:
    return f"{shot.bake_folder}{name}{frame:04}.exr"


def play_bake(user: bpy.types.Node | bpy.types.ImageUser, shot: bpy.types.PropertyGroup) -> None:
    """Plays the baked sequence, with one frame too many.

    Blender holds the last frame, so frames past the bake then get a missing file and not a stale one.
    """
    user.frame_start, user.frame_offset = shot.bake_start, shot.bake_start - 1
    user.frame_duration, user.use_auto_refresh = shot.bake_end - shot.bake_start + 2, True


def _options(scene: bpy.types.Scene) -> Options:
    shot, file_format = scene.gs_shot, scene.render.image_settings.file_format
    clips = scene.view_settings.view_transform == "Standard" and file_format not in FLOAT_FORMATS
    layers_file = None
    if shot.use_layers_file or file_format == "OPEN_EXR_MULTILAYER":
        name = re.split(r"[/\\]", scene.render.filepath)[-1]
        stem = re.sub(r"#|\.[a-zA-Z]\w{1,3}$", "", name).rstrip("_.")
        layers_file = scene.render.filepath.removesuffix(name), f"{stem}_layers_####".removeprefix("_")
    layers, lamps = (
        shadow_layers(scene),
        Lamps(shot.brightness / shot.lamp_strength, shot.reach, shot.sky_distance),
    )
    return Options(
        shadow_layers=len(layers.keys() - {LAMPS}),
        lamps=lamps if LAMPS in layers else None,
        has_tint=TINT in scene,
        has_floor_reflection=shot.floor_reflection > 0,
        denoises_shadows=denoises_shadows(scene),
        is_blurred=scene.render.use_motion_blur or any(each.dof.use_dof for each in bpy.data.cameras),
        has_margin=scene.render.use_border and not scene.render.use_crop_to_border,
        is_baked=shot.uses_bake,
        has_world=shows_world_apart(scene) and not shot.use_transparent,
        is_transparent=shot.use_transparent,
        has_soft_highlights=shot.use_soft_highlights and clips,
        layers_file=layers_file,
    )


def _insert_group(scene: bpy.types.Scene, tree: bpy.types.NodeTree) -> None:
    image = _render_socket(scene, tree)
    render = image.node
    for link in image.links:
        # The shot goes after a Denoise node, whose guide passes lack the splats and would smear them.
        if link.to_node.type == "DENOISE" and link.to_node.outputs[0].is_linked:
            image = link.to_node.outputs[0]

    x, y = render.location
    group = add_tagged_node(tree, "CompositorNodeGroup", GROUP, (x + 100, y - 450))
    group.node_tree = scene.gs_shot.compositor_nodes
    _move_links(tree, image, group.outputs["Image"])
    if image.node.type == "R_LAYERS":
        for name in {"Alpha", "Depth"} & set(render.outputs.keys()):
            _move_links(tree, render.outputs[name], group.outputs[name])
    tree.links.new(image, group.inputs["Meshes"])


def _render_socket(scene: bpy.types.Scene, tree: bpy.types.NodeTree) -> Socket:
    layer = mesh_layer(scene).name
    renders = [node for node in compositor_trees.users_renders(scene, tree) if node.layer == layer]
    inputs = [node for node in tree.nodes if node.type == "GROUP_INPUT"]  # Blender feeds them the picture too
    outputs = [node for node in tree.nodes if node.type == "GROUP_OUTPUT" and node.is_active_output]
    end = (outputs[0] if outputs else tree.nodes.new("NodeGroupOutput")).inputs[0]
    if not end.is_linked:
        if not renders:
            renders.append(node := tree.nodes.new("CompositorNodeRLayers"))
            node.scene, node.layer, node.location = scene, layer, (-400, 0)
        tree.links.new(renders[0].outputs[0], end)
    pictures = (node.outputs[0] for node in (*renders, *inputs) if node.outputs[0].type == "RGBA")
    # Or else the user builds the picture from other passes.
    return next((each for each in pictures if each.is_linked), source_of(end))


def _undo_bypass(tree: bpy.types.NodeTree) -> None:
    """Nodes that the user has linked straight to the render, in the group's place, get the whole picture."""
    group = tagged_nodes(tree).get(GROUP)
    if group and group.node_tree and not group.outputs["Image"].is_linked:
        image = source_of(group.inputs["Meshes"])
        if image and len(image.links) > 1:
            _move_links(tree, image, group.outputs["Image"], but=group.inputs["Meshes"])


def _move_links(tree: bpy.types.NodeTree, old: Socket, new: Socket, but: Socket | None = None) -> None:
    for target in [link.to_socket for link in old.links if link.to_socket != but]:
        tree.links.new(new, target)


def _remove_sources(tree: bpy.types.NodeTree) -> None:
    for role, node in tagged_nodes(tree).items():
        if role != GROUP:
            image = getattr(node, "image", None)
            tree.nodes.remove(node)
            if image and not image.users:
                bpy.data.images.remove(image)
