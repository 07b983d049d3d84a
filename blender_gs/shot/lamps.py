"""Which lamps and glowing meshes add light to the splats, and the tint of the captured light.

The captured light is what shone on the scene when it was photographed, and the splats' colours hold it
already. It is rendered on the proxy mesh, in the shadows' view layers. Added light is new, and is rendered on
white copies of the proxy (the lit surfaces) in the lamps' view layer. A view layer cannot leave out single
lamps, so light linking keeps each kind of lamp off the other kind's surface.
"""

import bpy

from ..scene.appearance.colors import has_colored_world, has_textured_world
from ..scene.temporary_settings import set_temporarily, users_value
from .tags import TAG

# A custom property of the scene, since those can be animated even in a Blender without the add-on.
TINT = "gs_captured_light"
WHITE = (1.0, 1.0, 1.0)
LAMPS = "Splat Lamps"  # the view layer
RECEIVERS = "light_linking.receiver_collection"


def add_tint(scene: bpy.types.Scene) -> None:
    if TINT in scene:
        return
    scene[TINT] = WHITE
    scene.id_properties_ui(TINT).update(
        description="Dims and tints the light that the capture was taken in. White leaves it as it is",
        subtype="COLOR",
        default=WHITE,
        min=0.0,
        soft_max=1.0,
    )


def remove_tint(scene: bpy.types.Scene) -> None:
    """Removes the tint, unless the scene is animated, since its keys would be left without their property."""
    if not scene.animation_data:
        scene.pop(TINT, None)


def lights_splats(scene: bpy.types.Scene) -> bool:
    """Tells whether lamps light the splats.

    A shot from release 0.1.0 lacks the lit surfaces until it is set up again.
    """
    return bool(scene.gs_shot.use_lamps and scene.gs_shot.lit_surfaces)


def is_added(scene: bpy.types.Scene, obj: bpy.types.Object) -> bool:
    """Whether its light is new to the splats, and not light that the photos hold already."""
    return lights_splats(scene) and not obj.original.gs_shot.is_captured_light


def has_added_light(scene: bpy.types.Scene) -> bool:
    """Tells whether any new light may reach the splats.

    A wrong yes only costs the time to render a black view layer.
    """
    if not lights_splats(scene):
        return False
    if scene.gs_shot.use_world_as_sky or any(is_added(scene, obj) for obj in light_sources(scene)):
        return True
    # Geometry Nodes can bring in lamps and materials that no object of the scene has.
    trees = {each.node_group for obj in scene.objects for each in obj.modifiers if each.type == "NODES"}
    return any(map(_brings_light, trees))


def shows_world_apart(scene: bpy.types.Scene) -> bool:
    """Tells whether the compositor adds the world as a layer of its own.

    A plain colour is drawn behind the splats instead, unless tinting or relighting them would change it too.
    """
    if has_textured_world(scene):
        return True
    is_tinted = TINT in scene and (tuple(scene[TINT]) != WHITE or scene.animation_data)
    is_lit = any(layer.get(TAG) == LAMPS for layer in scene.view_layers)
    return bool((is_tinted or is_lit) and has_colored_world(scene))


def light_sources(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """The user's lamps and glowing objects, and instances of collections with any."""
    return [obj for obj in scene.objects if TAG not in obj and gives_light(obj)]


def link_lights(scene: bpy.types.Scene) -> None:
    """Sets up each lamp's light linking, except where the user has chosen its receivers."""
    shot = scene.gs_shot
    ours = None, shot.all_but_proxy, shot.all_but_lit
    for obj in light_sources(scene):
        if obj.is_editable and users_value(obj, RECEIVERS) in ours:
            wanted = shot.all_but_proxy if is_added(scene, obj) else shot.all_but_lit
            set_temporarily(obj, RECEIVERS, wanted)


def new_receivers(name: str, excluded: bpy.types.Collection) -> bpy.types.Collection:
    """For light linking: all objects but those of one collection."""
    receivers = bpy.data.collections.new(name)
    receivers.children.link(excluded)
    receivers.collection_children[0].light_linking.link_state = "EXCLUDE"
    return receivers


def glowing_inputs(
    tree: bpy.types.NodeTree | None,
) -> list[tuple[bpy.types.NodeSocket, bpy.types.NodeSocket]]:
    """The colour and the strength of each shader that glows, or may at some frame."""
    if not tree:
        return []
    found = []
    for node in tree.nodes:
        if node.type == "GROUP":
            found += glowing_inputs(node.node_tree)
        elif node.type in {"EMISSION", "BSDF_PRINCIPLED"} and node.outputs[0].is_linked and not node.mute:
            prefix = "" if node.type == "EMISSION" else "Emission "
            colour, strength = node.inputs[f"{prefix}Color"], node.inputs[f"{prefix}Strength"]
            has_colour = colour.is_linked or any(colour.default_value[:3])
            if tree.animation_data or (has_colour and (strength.is_linked or strength.default_value)):
                found.append((colour, strength))
    return found


def gives_light(obj: bpy.types.Object) -> bool:
    if obj.hide_render and not obj.animation_data:
        return False
    if obj.instance_type == "COLLECTION" and obj.instance_collection:
        return any(map(gives_light, obj.instance_collection.all_objects))
    materials = (slot.material for slot in obj.material_slots) if obj.type != "POINTCLOUD" else ()
    return bool(obj.type == "LIGHT" or any(map(_glows, materials)))


def _glows(material: bpy.types.Material | None) -> bool:
    return bool(material and TAG not in material and glowing_inputs(material.node_tree))


def _brings_light(tree: bpy.types.NodeTree | None) -> bool:
    for node in tree.nodes if tree else ():
        if node.type == "GROUP" and _brings_light(node.node_tree):
            return True
        for socket in node.inputs:
            if socket.type == "MATERIAL" and _glows(socket.default_value):
                return True
            if socket.type == "OBJECT" and socket.default_value and gives_light(socket.default_value):
                return True
    return False
