"""A captured object's stand-in: a textured mesh that mirrors and glass show, and that casts its shadow.

The camera still sees the splats. A captured place needs none, since the panorama and the proxy serve it.
"""

import bpy
import numpy as np

from ..compositing.lighting import Probe
from ..core.camera import Camera
from ..meshing.mesh import Mesh
from ..scene.modifiers.node_graph import Graph
from ..scene.modifiers.sky import has_sky
from ..scene.splats.splat_objects import has_splats, point_count, spread_of
from ..scene.textured_mesh import new_mesh_data
from .drivers import follow
from .lamps import TINT
from .light import IS_STAND_IN, attribute
from .probe import CLEARANCE
from .tags import TAG, remove_objects

ROLE = "Stand-in"
FACES, TEXTURE_SIZE = 20_000, 1024
LEAST_SPLATS = 2000  # Fewer make no surface that is worth a mesh.


def captured_objects(
    depsgraph: bpy.types.Depsgraph, camera: Camera, subject: Probe | None
) -> list[bpy.types.Object]:
    """The evaluated splat objects that are things to look at, and not places to be in."""
    shown = (obj for obj in depsgraph.objects if has_splats(obj) and not obj.original.hide_render)
    return [obj for obj in shown if point_count(obj.data) and _is_object(obj, camera, subject)]


def _is_object(obj: bpy.types.Object, camera: Camera, subject: Probe | None) -> bool:
    if (kind := obj.original.gs_shot.kind) != "AUTO":
        return bool(kind == "OBJECT")
    spread = spread_of(obj)
    if spread.is_place or has_sky(obj) or point_count(obj.data) < LEAST_SPLATS:
        return False
    radius = np.linalg.norm(spread.sample[int(0.95 * len(spread.sample))] - spread.centre)
    # The camera stands in a place, and a smaller subject stands on it.
    holds_subject = subject and subject.radius / CLEARANCE < radius > np.linalg.norm(
        subject.place - spread.centre
    )
    return not holds_subject and bool(np.linalg.norm(camera.position - spread.centre) > 1.2 * radius)


def stand_ins(shot: bpy.types.PropertyGroup) -> list[bpy.types.Object]:
    return [obj for obj in shot.collection.objects if obj.get(TAG) == ROLE] if shot.collection else []


def owners(shot: bpy.types.PropertyGroup) -> set[int]:
    """The session_uids of the splat objects that have one."""
    return {obj.parent.session_uid for obj in stand_ins(shot) if obj.parent}


def add(shot: bpy.types.PropertyGroup, splats: bpy.types.Object, mesh: Mesh) -> bpy.types.Object:
    """Adds a stand-in for a splat object. The mesh is in the coordinates of the splats' data."""
    name = f"{splats.name} {ROLE}"
    obj = bpy.data.objects.new(name, new_mesh_data(name, mesh))
    obj[TAG], obj[IS_STAND_IN] = ROLE, 1.0
    _make_glow(obj.data.materials[0])
    follow(obj, splats)
    shot.collection.objects.link(obj)
    return obj


def remove(objects: list[bpy.types.Object]) -> None:
    materials = {each for obj in objects for each in obj.data.materials if each and TAG in each}
    images = {node.image for each in materials for node in each.node_tree.nodes if node.type == "TEX_IMAGE"}
    remove_objects([*objects, *(child for obj in objects for child in obj.children if TAG in child)])
    for group in (materials, images):
        bpy.data.batch_remove([each for each in group if each and not each.users])


def _make_glow(material: bpy.types.Material) -> None:
    """Makes the material emit its texture, which holds the captured light already, and receive no light."""
    image = material.node_tree.nodes.active.image
    material[TAG], material.cycles.emission_sampling = True, "NONE"
    graph = Graph(material.node_tree)
    texture, tint = (
        graph.out("ShaderNodeTexImage", image=image),
        attribute(graph, "VIEW_LAYER", TINT, "Color"),
    )
    glow = graph.out("ShaderNodeEmission", graph.vector("MULTIPLY", texture, tint))
    graph.node("ShaderNodeOutputMaterial", glow, target="CYCLES")
    # EEVEE has no Indirect Only.
    is_camera, clear = graph.out("ShaderNodeLightPath"), graph.out("ShaderNodeBsdfTransparent")
    graph.node(
        "ShaderNodeOutputMaterial", graph.out("ShaderNodeMixShader", is_camera, glow, clear), target="EEVEE"
    )
