"""The panorama of the capture, as the world's light and as the proxy's surface."""

import hashlib
import math

import bpy
import numpy as np

from ..compositing.lighting import Probe
from ..film.light import Pixels
from ..scene.appearance.colors import has_colored_world, has_textured_world, to_working_space
from ..scene.modifiers.node_graph import Graph, Socket, new_group
from ..scene.temporary_settings import restore, set_temporarily
from .lamps import TINT, is_added
from .tags import TAG, add_tagged_node, source_of, tagged_nodes

# Custom properties that EEVEE's shaders read: on the proxy, and on the view layers that find its shadows.
IS_PROXY, SHOWS_PROXY, MESHES_CAST = "gs_is_proxy", "gs_shows_proxy", "gs_meshes_cast"
IS_STAND_IN = "gs_is_stand_in"  # on a captured object's stand-in
# Added to the panorama's coverage. The lamps' view layer has 1, or -1 if the user's world is the new sky.
HIDES_WORLD = "gs_hides_world"
# On the shot's view layers, for the floor's reflections in Cycles.
GLOSS, ROUGHNESS, BRIGHTNESS = "gs_floor_gloss", "gs_floor_roughness", "gs_brightness"
LEAST_ALBEDO = 0.01
LEVEL = (0.85, 0.95)  # the range of a normal's z over which a slope becomes a floor
LEAST_GLOSS = 0.04  # that of varnish. With less, the rise toward grazing views fades out too.
REFLECTS_SHADE = "gs_reflects_shade"  # on the user's view layer, for Cycles
DEEPEST_SHADE = 0.85  # the meshes give some light back
# EEVEE's world casts no shadows, so in those layers a wide sun lamp carries this share of its light.
SUN_SHARE = 0.7
CATCHER_GREY = (0.3, 0.3, 0.3, 1.0)
GROUP, TARGETS = "Capture Light", ("CYCLES", "EEVEE")
# A digest of the light in each panorama's pixels, by session_uid. Undo restores `lit_for`, but not the
# pixels.
_buffered: dict[int, str] = {}


def is_lit_for(shot: bpy.types.PropertyGroup, digest: str) -> bool:
    return bool(shot.lit_for == digest == _buffered.get(shot.panorama.session_uid, digest))


def fill_panorama(shot: bpy.types.PropertyGroup, pixels: Pixels, digest: str) -> None:
    image = shot.panorama
    height, width, _ = pixels.shape
    to_working_space(pixels)
    if tuple(image.size) != (width, height):
        image.scale(width, height)
    image.pixels.foreach_set(np.ascontiguousarray(pixels).ravel())
    image.pack()
    image.update_tag()
    shot.lit_for = _buffered[image.session_uid] = digest


def sunlight_for_sky(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> float | None:
    """What the capture's own sun lamps cast on level ground, or None if the sky is not to be filled."""
    shot = scene.gs_shot
    if not shot.use_sky or shot.use_world_as_sky or has_textured_world(scene) or has_colored_world(scene):
        return None
    lamps = (obj for obj in depsgraph.objects if obj.type == "LIGHT" and not obj.original.hide_render)
    return sum(
        sun.data.energy * sum(sun.data.color) / 3 * max(sun.matrix_world.col[2].xyz.normalized().z, 0)
        for sun in lamps
        if sun.data.type == "SUN" and TAG not in sun.original and not is_added(scene, sun)
    )


def light_digest(probe: Probe, width: int, sunlight: float | None, splats: bytes) -> str:
    """Returns a digest that changes whenever the panorama must be drawn again."""
    values = np.round([*probe.place, probe.radius, width, -1 if sunlight is None else sunlight], 4) + 0.0
    return hashlib.sha256(values.tobytes() + splats).hexdigest()


def new_panorama() -> bpy.types.Image:
    image = bpy.data.images.new("Capture Light", 2, 1, alpha=True, float_buffer=True)
    image.alpha_mode = "CHANNEL_PACKED"  # the colour is wanted premultiplied
    return image


def new_world_nodes(panorama: bpy.types.Image) -> bpy.types.NodeTree:
    """Builds the world's nodes: the capture's panorama, with the user's world in its gaps.

    Camera rays see only the user's.
    """
    graph = Graph(new_group(GROUP, "ShaderNodeTree", {"World": "Shader"}, {"World": "Shader"}))
    theirs = graph.out("NodeGroupInput")
    direction = graph.out("ShaderNodeTexCoord")
    hides = attribute(graph, "VIEW_LAYER", HIDES_WORLD)
    hidden = graph.math("ADD", _coverage(graph, panorama, direction), hides, clamp=True)
    gaps = graph.out("ShaderNodeMixShader", hidden, theirs)
    capture = graph.out("ShaderNodeBackground", _tinted(graph, panorama, direction))
    dimming = graph.math("MULTIPLY", attribute(graph, "VIEW_LAYER", SHOWS_PROXY), SUN_SHARE)
    light = graph.out("ShaderNodeAddShader", gaps, graph.out("ShaderNodeMixShader", dimming, capture))
    graph.node(
        "NodeGroupOutput", graph.out("ShaderNodeMixShader", graph.out("ShaderNodeLightPath"), light, theirs)
    )
    return graph.tree


def new_proxy_material(panorama: bpy.types.Image, probe: bpy.types.Object) -> bpy.types.Material:
    material = bpy.data.materials.new("Splat Proxy")
    material[TAG], material.cycles.use_bump_map_correction = True, False
    graph = Graph(material.node_tree)
    rays, matte = graph.node("ShaderNodeLightPath").outputs, graph.out("ShaderNodeBsdfDiffuse", CATCHER_GREY)

    # With the panorama projected on it, near things reflect and refract in their right places.
    direction = graph.node("ShaderNodeTexCoord", object=probe).outputs["Object"]
    colour = _tinted(graph, panorama, direction)
    # A ball that reflected the ground beneath it unshaded would seem to float.
    is_shaded = graph.math(
        "MULTIPLY", rays["Is Reflection Ray"], attribute(graph, "VIEW_LAYER", REFLECTS_SHADE)
    )
    glows = (graph.out("ShaderNodeEmission", colour, strength) for strength in (1, _open_share(graph)))
    glow = graph.out("ShaderNodeMixShader", is_shaded, *glows)
    surface = graph.out("ShaderNodeMixShader", rays["Is Camera Ray"], glow, _catcher(graph, colour))
    graph.node("ShaderNodeOutputMaterial", surface, target="CYCLES")
    material.cycles.emission_sampling = "NONE"  # or each triangle would be a lamp

    # EEVEE has no shadow catcher. This stands in for every material in the layers that find its shadows.
    is_proxy = attribute(graph, "OBJECT", IS_PROXY)
    # A stand-in glows alike in both layers, so that the shadow behind a captured object does not lie on it.
    is_stand_in = attribute(graph, "OBJECT", IS_STAND_IN)
    matte = graph.out(
        "ShaderNodeMixShader", is_stand_in, matte, graph.out("ShaderNodeEmission", CATCHER_GREY)
    )
    is_shown = graph.math("MAXIMUM", is_proxy, is_stand_in)
    is_seen = graph.math("MULTIPLY", is_shown, attribute(graph, "VIEW_LAYER", SHOWS_PROXY))
    casts = graph.math("MAXIMUM", is_proxy, attribute(graph, "VIEW_LAYER", MESHES_CAST))
    opacity = graph.mix(rays["Is Shadow Ray"], is_seen, casts)
    surface = graph.out("ShaderNodeMixShader", opacity, graph.out("ShaderNodeBsdfTransparent"), matte)
    graph.node("ShaderNodeOutputMaterial", surface, target="EEVEE")
    return material


def _catcher(graph: Graph, colour: Socket) -> Socket:
    """Builds the shadow catcher's shader.

    Its albedo cancels in a shadow's ratio, but a reflection counts for more on a dark floor.
    """
    share = floor_gloss(graph)
    albedo = graph.vector("DIVIDE", colour, attribute(graph, "VIEW_LAYER", BRIGHTNESS))
    albedo = graph.vector("MAXIMUM", graph.vector("SUBTRACT", albedo, share), LEAST_ALBEDO)
    albedo = graph.mix(graph.math("GREATER_THAN", share, 0), CATCHER_GREY[:3], albedo, "VECTOR")
    matte = graph.out("ShaderNodeBsdfDiffuse", albedo)
    return graph.out("ShaderNodeAddShader", matte, level_mirror(graph, share))


def floor_gloss(graph: Graph) -> Socket:
    """The share of the light that a surface mirrors: the shot's Floor Reflection, where it is level."""
    geometry, gloss = graph.node("ShaderNodeNewGeometry").outputs, attribute(graph, "VIEW_LAYER", GLOSS)
    upward, steepness = (
        graph.node("ShaderNodeSeparateXYZ", geometry[name]).outputs["Z"] for name in ("Normal", "Incoming")
    )
    # Schlick's approximation: the flatter the view, the more any smooth surface reflects.
    grazing = graph.math("POWER", graph.math("SUBTRACT", 1, steepness, clamp=True), 5)
    share = graph.mix(grazing, gloss, graph.math("DIVIDE", gloss, LEAST_GLOSS, clamp=True))
    return graph.math("MULTIPLY", share, graph.out("ShaderNodeMapRange", upward, *LEVEL))


def level_mirror(graph: Graph, colour: Socket) -> Socket:
    """Builds a glossy shader with an exactly level normal, since the proxy's bumps would shatter a mirror
    image.
    """
    mirror = graph.node("ShaderNodeBsdfAnisotropic", colour, attribute(graph, "VIEW_LAYER", ROUGHNESS))
    graph.tree.links.new(graph.out("ShaderNodeCombineXYZ", 0, 0, 1), mirror.inputs["Normal"])
    return mirror.outputs[0]


def light_world(scene: bpy.types.Scene) -> None:
    """Adds the capture's light to the world.

    Outputs for Cycles and EEVEE take precedence over the user's, whose nodes stay as they are.
    """
    world = scene.world
    if world is None:
        world = bpy.data.worlds.new("Splat Shot")
        world.node_tree.nodes["Background"].inputs["Color"].default_value = 0, 0, 0, 1
    elif not world.is_editable or (_is_shared(world, scene) and GROUP not in tagged_nodes(world.node_tree)):
        world = world.copy()
    if world != scene.world:
        world[TAG] = True
        set_temporarily(scene, "world", world)

    # The panorama has no sun to find, and the proxy hides most of it, so importance sampling would only
    # double the cost.
    if has_textured_world(scene):
        restore(world)
    else:
        set_temporarily(world, "cycles.sampling_method", "NONE")

    tree, group = world.node_tree, scene.gs_shot.world_nodes
    outputs = [node for node in tree.nodes if node.type == "OUTPUT_WORLD" and TAG not in node]
    theirs = max(outputs, key=lambda node: node.is_active_output, default=None)
    ours = tagged_nodes(tree)
    if len(ours) != 1 + len(TARGETS) or ours[GROUP].node_tree != group:
        unlight_world(world)
        x, y = theirs.location if theirs else (0, 0)
        add_tagged_node(tree, "ShaderNodeGroup", GROUP, (x, y - 200)).node_tree = group
        for row, target in enumerate(TARGETS):
            output = add_tagged_node(tree, "ShaderNodeOutputWorld", target, (x + 200, y - 200 - 130 * row))
            output.target = target
            output.is_active_output |= any(node.target == target for node in outputs)
            tree.links.new(tagged_nodes(tree)[GROUP].outputs[0], output.inputs["Surface"])
        ours = tagged_nodes(tree)
    if theirs:
        _mirror(tree, theirs.inputs["Surface"], ours[GROUP].inputs[0])
        for target in TARGETS:
            _mirror(tree, theirs.inputs["Volume"], ours[target].inputs["Volume"])


def unlight_world(world: bpy.types.World) -> None:
    restore(world)
    for node in tagged_nodes(world.node_tree).values():
        world.node_tree.nodes.remove(node)


def _is_shared(world: bpy.types.World, scene: bpy.types.Scene) -> bool:
    return any(
        each.world == world for each in bpy.data.scenes if each not in (scene, scene.gs_shot.splat_scene)
    )


def _mirror(tree: bpy.types.NodeTree, theirs: Socket, ours: Socket) -> None:
    source = source_of(theirs)
    if source != source_of(ours):
        if source:
            tree.links.new(source, ours)
        else:
            tree.links.remove(ours.links[0])


def _open_share(graph: Graph) -> Socket:
    """Builds the share of light that the meshes leave unblocked.

    Both AO nodes cast the same ray, so the proxy's own occlusion cancels.
    """
    with_meshes, without = (
        graph.node("ShaderNodeAmbientOcclusion", None, 1e4, samples=1, only_local=is_local).outputs["AO"]
        for is_local in (False, True)
    )
    return graph.math(
        "MULTIPLY_ADD", graph.math("SUBTRACT", with_meshes, without), DEEPEST_SHADE, 1, clamp=True
    )


def _coverage(graph: Graph, panorama: bpy.types.Image, direction: Socket) -> Socket:
    """Reads the panorama's alpha with an Image Texture node, since an Environment Texture node gives none."""
    x, y, z = graph.node("ShaderNodeSeparateXYZ", direction).outputs
    across = graph.math("MULTIPLY_ADD", graph.math("ARCTAN2", y, x), -0.5 / math.pi, 0.5)
    up = graph.math("MULTIPLY_ADD", graph.math("ARCSINE", z), 1 / math.pi, 0.5)
    place = graph.out("ShaderNodeCombineXYZ", across, up)
    texture = graph.node(
        "ShaderNodeTexImage", place, image=panorama, interpolation="Closest", extension="EXTEND"
    )
    return texture.outputs["Alpha"]


def _tinted(graph: Graph, panorama: bpy.types.Image, direction: Socket) -> Socket:
    colour = graph.out("ShaderNodeTexEnvironment", direction, image=panorama)
    return graph.vector("MULTIPLY", colour, attribute(graph, "VIEW_LAYER", TINT, "Color"))


def attribute(graph: Graph, owner: str, name: str, output: str = "Factor") -> Socket:
    """A custom property, or zero. Where a view layer lacks it, Blender takes the scene's."""
    return graph.node("ShaderNodeAttribute", attribute_type=owner, attribute_name=name).outputs[output]
