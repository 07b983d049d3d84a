"""The white surfaces on which the lamps' view layer measures the added light.

Each copies the proxy or a captured object's stand-in, edits included. Two more complete them: the ceiling
that the proxy leaves out, and a far backdrop that takes the sun for whatever lies beyond the proxy.
"""

import bmesh
import bpy
from mathutils import Color, Matrix

from ..compositing.lighting import Vector
from ..compositing.relighting import CapturedLight
from ..meshing.surface_nets import Surface
from ..scene.modifiers.node_builder import Nodes, add_modifier, settings_of
from ..scene.modifiers.node_graph import Graph, Socket
from .drivers import follow
from .light import IS_PROXY, LEAST_ALBEDO, attribute, floor_gloss, level_mirror
from .proxy_object import new_mesh
from .tags import TAG, remove_objects

ROLE = "Lit Surface"
# Custom properties that the material reads.
GAIN, ALBEDO, IS_BACKDROP = "gs_gain", "gs_albedo", "gs_is_backdrop"
MOST_GAIN = 8.0  # EEVEE stores no brighter colour
BACKDROP_REACHES = 2.5  # its radius, in the proxy's reach: clear of the corners of the proxy's grid


def new_material() -> bpy.types.Material:
    """Makes a material that is white to the camera, so that a pixel shows the light that falls there.

    Bounces use the capture's albedo.
    """
    material = bpy.data.materials.new("Splat Lit Surface")
    material[TAG], material.cycles.use_bump_map_correction = True, False
    graph = Graph(material.node_tree)
    rays, geometry = (graph.node(f"ShaderNode{kind}").outputs for kind in ("LightPath", "NewGeometry"))
    clear, is_backdrop = graph.out("ShaderNodeBsdfTransparent"), attribute(graph, "OBJECT", IS_BACKDROP)
    # Far things are lit as level ground is.
    normal = graph.mix(is_backdrop, geometry["Normal"], (0, 0, 1), "VECTOR")
    gain, albedo = attribute(graph, "OBJECT", GAIN), attribute(graph, "OBJECT", ALBEDO, "Color")
    colour = graph.mix(rays["Is Camera Ray"], albedo, gain, "VECTOR")
    matte = graph.out("ShaderNodeBsdfDiffuse", colour, None, normal)
    is_clear = graph.math("MULTIPLY", is_backdrop, geometry["Backfacing"])
    # The compositor multiplies this by the splats' albedo, which a reflection does not have.
    gloss = graph.vector("DIVIDE", floor_gloss(graph), graph.vector("MAXIMUM", albedo, LEAST_ALBEDO))
    mirror = level_mirror(graph, graph.vector("MULTIPLY", gloss, rays["Is Camera Ray"]))
    glossy = graph.out("ShaderNodeAddShader", matte, mirror)
    graph.node(
        "ShaderNodeOutputMaterial", graph.out("ShaderNodeMixShader", is_clear, glossy, clear), target="CYCLES"
    )
    # In EEVEE it stands in for every material of the layer, and the user's meshes only cast shadows.
    is_seen = graph.math("SUBTRACT", attribute(graph, "OBJECT", IS_PROXY), is_clear)
    opacity = graph.math("MAXIMUM", is_seen, rays["Is Shadow Ray"])
    matte = graph.out("ShaderNodeBsdfDiffuse", gain, None, normal)
    graph.node(
        "ShaderNodeOutputMaterial", graph.out("ShaderNodeMixShader", opacity, clear, matte), target="EEVEE"
    )
    return material


def clear(shot: bpy.types.PropertyGroup) -> None:
    remove_objects(shot.lit_surfaces.objects if shot.lit_surfaces else ())


def add_copy(shot: bpy.types.PropertyGroup, source: bpy.types.Object, light: CapturedLight) -> None:
    obj = _add(shot, f"Lit {source.name}", bpy.data.meshes.new(ROLE), light)
    settings = settings_of(add_modifier(obj, ROLE, _copying_nodes))
    settings["Source"].value, settings["Material"].value = source, shot.lit_material
    follow(obj, source)


def add_surroundings(
    shot: bpy.types.PropertyGroup, ceiling: Surface, centre: Vector, light: CapturedLight
) -> None:
    """Adds the ceiling and the backdrop, from world coordinates.

    Neither casts a shadow, so the sun still reaches the proxy.
    """
    sphere, mesh = bmesh.new(), bpy.data.meshes.new("Splat Backdrop")
    radius = BACKDROP_REACHES * shot.reach
    bmesh.ops.create_icosphere(sphere, subdivisions=3, radius=radius, matrix=Matrix.Translation(centre))
    bmesh.ops.reverse_faces(sphere, faces=sphere.faces)
    sphere.to_mesh(mesh)
    mesh.materials.append(shot.lit_material)
    backdrop = _add(shot, mesh.name, mesh, light)
    backdrop[IS_BACKDROP] = 1.0
    backdrop.visible_diffuse = backdrop.visible_glossy = backdrop.visible_transmission = False
    for obj in (backdrop, _add(shot, "Splat Ceiling", new_mesh(ceiling, shot.lit_material), light)):
        obj.visible_shadow = False
        if splats := shot.proxy.parent:
            obj.parent, obj.matrix_parent_inverse = splats, splats.matrix_world.inverted_safe()


def _add(
    shot: bpy.types.PropertyGroup, name: str, mesh: bpy.types.Mesh, light: CapturedLight
) -> bpy.types.Object:
    obj = bpy.data.objects.new(name, mesh)
    obj[TAG], obj[IS_PROXY] = ROLE, 1.0
    obj[GAIN] = min(shot.brightness / light.brightness, MOST_GAIN)
    obj[ALBEDO] = Color(light.albedo).from_rec709_linear_to_scene_linear()[:]
    shot.lit_surfaces.objects.link(obj)
    return obj


def _copying_nodes(nodes: Nodes) -> Socket:
    source = nodes.node("GeometryNodeObjectInfo", nodes.input("Source", "Object")).outputs["Geometry"]
    return nodes.out("GeometryNodeSetMaterial", source, True, nodes.input("Material", "Material"))
