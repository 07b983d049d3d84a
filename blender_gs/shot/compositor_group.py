"""The node group that makes one frame of the meshes, the splats' layers and the shadow."""

from typing import NamedTuple

import bpy

from ..compositing.depth_limit import NO_DEPTH
from ..scene.modifiers.node_graph import Graph, Socket, new_group
from .drivers import copy_value
from .lamp_nodes import Lamps, added_light
from .lamps import TINT

INPUTS = {
    "Meshes": "Color",
    "Mesh Depth": "Float",
    "World": "Color",
    "Splats": "Color",
    "Front": "Color",
    "Splat Depth": "Float",
    "Holdout": "Color",
    "Baked Mesh Depth": "Float",
    "Shadowed": "Color",
    "Unshadowed": "Color",
    "Proxy Depth": "Float",
    "Lamps": "Color",
    "Lamp Depth": "Float",
}
OUTPUTS = {"Image": "Color", "Alpha": "Float", "Depth": "Float"}
KNEE = 0.76  # the meshes' light is unchanged up to here, and then nears 1 without reaching it
# The shadow fades in as a splat's depth over the proxy's runs through this range. Nearer splats, such as
# twigs, do not lie on the proxy.
OFF_PROXY, ON_PROXY = 0.8, 0.92
GRAIN_PIXELS, SPECK_PIXELS = 5, 8
FAINT = (0.04, 0.1)  # changes of light in which no edge shows
DARK = 1e-3  # light so faint that its ratios are noise
# The most that the meshes' light may brighten the splats; in a dark corner the ratio has no bound.
MOST_GAIN = 4.0
MOST_MIRRORED = 50.0  # the same, for a bright mesh's reflection in a dark floor
# A mesh has moved where its depth is off by this share, throughout an area of about this radius.
MOVED_DEPTH, MOVED_PIXELS = 0.02, 12
MOVED_SHARE = 2e-5  # of the frame: the blur leaves a few noisy pixels along its border
MISSING = (1.0, 0.0, 1.0)


class Options(NamedTuple):
    shadow_layers: int
    lamps: Lamps | None
    has_tint: bool
    has_floor_reflection: bool
    denoises_shadows: bool
    is_blurred: bool
    is_baked: bool
    has_margin: bool  # around a render region
    has_world: bool  # behind the splats, which otherwise hold its colour
    is_transparent: bool
    has_soft_highlights: bool
    layers_file: tuple[str, str] | None  # a folder and a name


def new_shot_group() -> bpy.types.NodeTree:
    return new_group("Splat Shot", "CompositorNodeTree", INPUTS, OUTPUTS)


def write_group(tree: bpy.types.NodeTree, options: Options, scene: bpy.types.Scene) -> bpy.types.Node | None:
    """Rebuilds the group's nodes.

    For a bake, it returns an Image node to which the caller must give the baked light.
    """
    _add_missing_inputs(tree)
    tree.animation_data_clear()
    graph = Graph(tree)
    given = graph.node("NodeGroupInput").outputs
    # Colours are mixed as vectors, which takes the compositor a fifth of the time.
    mesh_alpha, splat_alpha, front_alpha = (
        graph.node("CompositorNodeSeparateColor", given[name]).outputs["Alpha"]
        for name in ("Meshes", "Splats", "Front")
    )
    # A holdout hides the meshes and the world as other splats do, but adds no alpha.
    splat_hole, front_hole, _ = graph.node("ShaderNodeSeparateXYZ", given["Holdout"]).outputs
    splat_cover, front_cover = (
        graph.math("ADD", splat_alpha, splat_hole),
        graph.math("ADD", front_alpha, front_hole),
    )
    splats = graph.mix(mesh_alpha, given["Splats"], given["Front"], "VECTOR")
    meshes = _softened(graph, given["Meshes"]) if options.has_soft_highlights else given["Meshes"]
    meshes = graph.mix(front_cover, meshes, (0, 0, 0), "VECTOR")
    shadow = _shadow(graph, given, options) if options.shadow_layers else graph.vector("ADD", 1, 0)
    if options.has_tint:
        shadow = graph.vector("MULTIPLY", shadow, _tint(graph, scene))
    layers: dict[str, Socket] = {}
    if options.lamps:
        layers["lamps"] = added_light(
            graph, given, options.lamps, denoises=options.denoises_shadows, is_blurred=options.is_blurred
        )
        shadow = graph.vector("ADD", shadow, layers["lamps"])
    layers = {"splats": splats, "shadow": shadow, **layers, "meshes": meshes}
    colour = graph.vector("MULTIPLY_ADD", splats, shadow, meshes)
    if options.has_world:
        layers["world"] = graph.mix(splat_cover, given["World"], (0, 0, 0), "VECTOR")
        colour = graph.vector("ADD", colour, layers["world"])

    is_drawn = graph.math("GREATER_THAN", given["Splat Depth"], 0)
    is_whole = _is_whole(graph, given, is_drawn, options.has_margin)
    light = graph.node("CompositorNodeImage") if options.is_baked else None
    if light:  # a missing file has the size of one pixel at most
        size = graph.vector("LENGTH", graph.out("CompositorNodeImageInfo", light.outputs[0]))
        is_whole = graph.math("MULTIPLY", is_whole, graph.math("GREATER_THAN", size, 2))
        is_whole = graph.math("MULTIPLY", is_whole, _has_baked_meshes(graph, given))
    off_meshes = splat_alpha if options.is_transparent else graph.math("SUBTRACT", is_drawn, splat_hole)
    alpha = graph.mix(mesh_alpha, off_meshes, graph.math("SUBTRACT", 1, front_hole))
    alpha = graph.mix(is_whole, 1, alpha)
    image = _with_alpha(graph, graph.mix(is_whole, MISSING, colour, "VECTOR"), alpha)
    mesh_share = graph.math("MULTIPLY", mesh_alpha, graph.math("SUBTRACT", 1, front_cover))
    shows_mesh = graph.math("GREATER_THAN", mesh_share, 0.5)
    shows_mesh = graph.math("MULTIPLY", shows_mesh, graph.math("LESS_THAN", given["Mesh Depth"], NO_DEPTH))
    depth = graph.mix(shows_mesh, given["Splat Depth"], given["Mesh Depth"])
    graph.node("NodeGroupOutput", image, alpha, depth)

    if options.layers_file:
        layers["splats"] = _with_alpha(graph, splats, graph.mix(mesh_alpha, splat_alpha, front_alpha))
        layers["meshes"] = _with_alpha(graph, meshes, mesh_share)
        layers = {"final": image, **layers, "plate": given["Splats"], "depth": depth}
        add_file_output(graph, *options.layers_file, layers, "MULTI_LAYER_IMAGE")
    return light


def add_file_output(
    graph: Graph, folder: str, name: str, layers: dict[str, Socket], media_type: str
) -> bpy.types.Node:
    node = graph.node("CompositorNodeOutputFile", directory=folder, file_name=name, save_as_render=False)
    use_exr(node.format, media_type, "32")
    for label, socket in layers.items():
        node.file_output_items.new("FLOAT" if socket.type == "VALUE" else "RGBA", label)
    graph.feed(node, *layers.values())
    return node


def use_exr(settings: bpy.types.ImageFormatSettings, media_type: str, bits: str) -> None:
    settings.media_type = media_type
    if media_type == "IMAGE":
        settings.file_format, settings.color_mode = "OPEN_EXR", "RGBA"
    settings.color_depth, settings.exr_codec = bits, "ZIP"


def _add_missing_inputs(tree: bpy.types.NodeTree) -> None:
    """For a group that an earlier release made."""
    present = {item.name for item in tree.interface.items_tree}
    for name, kind in INPUTS.items():
        if name not in present:
            tree.interface.new_socket(name, socket_type=f"NodeSocket{kind}")


def _with_alpha(graph: Graph, colour: Socket, alpha: Socket) -> Socket:
    return graph.out("CompositorNodeSetAlpha", colour, alpha, "Replace Alpha")


def _softened(graph: Graph, light: Socket) -> Socket:
    excess = graph.vector("MAXIMUM", graph.vector("SUBTRACT", light, KNEE), 0)
    squeezed = graph.vector("DIVIDE", excess, graph.vector("MULTIPLY_ADD", excess, 1 / (1 - KNEE), 1))
    return graph.vector("ADD", graph.vector("MINIMUM", light, KNEE), squeezed)


def _tint(graph: Graph, scene: bpy.types.Scene) -> Socket:
    node = graph.node("CompositorNodeRGB")
    node.outputs[0].default_value = *scene[TINT], 1
    for channel in range(3):
        copy_value(node.outputs[0], "default_value", scene, f'["{TINT}"]', channel)
    return node.outputs[0]


def _shadow(graph: Graph, given: bpy.types.NodeOutputs, options: Options) -> Socket:
    ratio = given["Shadowed"]
    if options.shadow_layers > 1:
        ratio = graph.vector(
            "DIVIDE", *(graph.vector("ADD", each, DARK) for each in (ratio, given["Unshadowed"]))
        )
    # Lamplight that the meshes throw on the splats is in the lamps' layer, and must not count twice.
    most = MOST_MIRRORED if options.has_floor_reflection else 1 if options.lamps else MOST_GAIN
    ratio = graph.vector("MINIMUM", ratio, most)
    if options.denoises_shadows:
        # The denoiser keeps lone specks and tints a plain image's border, so it counts only near a shadow.
        blurred = graph.out("CompositorNodeBlur", ratio, (SPECK_PIXELS, SPECK_PIXELS))
        is_shadow = graph.out("ShaderNodeMapRange", graph.vector("DISTANCE", blurred, 1), *FAINT)
        denoised = graph.out("CompositorNodeDenoise", ratio, None, None, True, "None", "Fast")
        ratio = graph.mix(is_shadow, blurred, denoised, "VECTOR")
    # Where the shadows' layer was not rendered this divides by zero, which gives zero.
    nearness = graph.math("DIVIDE", given["Splat Depth"], given["Proxy Depth"])
    on_proxy = graph.out("ShaderNodeMapRange", nearness, OFF_PROXY, ON_PROXY, interpolation_type="SMOOTHSTEP")
    has_splats = graph.math("LESS_THAN", given["Splat Depth"], NO_DEPTH)  # or the world would be shaded
    on_proxy = graph.math("MULTIPLY", on_proxy, has_splats)
    if options.is_blurred:  # the depths are grainy then
        on_proxy = graph.out("CompositorNodeBlur", on_proxy, (GRAIN_PIXELS, GRAIN_PIXELS))
    return graph.mix(on_proxy, (1, 1, 1), ratio, "VECTOR")


def _has_baked_meshes(graph: Graph, given: bpy.types.NodeOutputs) -> Socket:
    """Zero if a mesh or the camera has moved since the bake. The depths' noise cancels in the blur."""
    now, baked = given["Mesh Depth"], given["Baked Mesh Depth"]
    change = graph.math("DIVIDE", graph.math("SUBTRACT", now, baked), graph.math("MINIMUM", now, baked))
    # That is zero outside a render region, where there is no depth.
    limited = graph.out("ShaderNodeMapRange", change, -2 * MOVED_DEPTH, 2 * MOVED_DEPTH, -1, 1)
    blurred = graph.out("CompositorNodeBlur", limited, (MOVED_PIXELS, MOVED_PIXELS))
    has_moved = graph.math("GREATER_THAN", graph.math("ABSOLUTE", blurred), 0.5)
    return graph.math("LESS_THAN", graph.out("CompositorNodeLevels", has_moved), MOVED_SHARE)


def _is_whole(graph: Graph, given: bpy.types.NodeOutputs, is_drawn: Socket, has_margin: bool) -> Socket:
    """Outputs zero if the splats' layers are missing, as without the add-on or a baked file, or have the
    wrong size.
    """
    size, *others = (
        graph.out("CompositorNodeImageInfo", given[name]) for name in ("Meshes", "Splats", "Front")
    )
    fits = graph.math(
        "LESS_THAN", graph.math("ADD", *(graph.vector("DISTANCE", size, each) for each in others)), 0.5
    )
    if has_margin:
        is_drawn = graph.math("GREATER_THAN", graph.out("CompositorNodeLevels", is_drawn), 0)
    return graph.math("MULTIPLY", fits, is_drawn)
