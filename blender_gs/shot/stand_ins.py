"""A captured object's stand-in: a textured mesh that mirrors and glass show, and that casts its shadow.

The camera still sees the splats. A captured place needs none, since the panorama and the proxy serve it.
"""

from collections.abc import Mapping

import bpy
import numpy as np
from mathutils import Matrix

from ..compositing.lighting import Probe
from ..compositing.relighting import CapturedLight
from ..core.camera import Camera
from ..core.errors import UserError
from ..core.splats import Splats
from ..jobs.job import Job
from ..jobs.meshes import mesh_in_worker
from ..meshing.mesh import NO_SURFACE, Mesh
from ..scene import preferences
from ..scene.modifiers.node_graph import Graph
from ..scene.modifiers.sky import has_sky
from ..scene.splats.splat_objects import has_splats, point_count, read_for_drawing, spread_of
from ..scene.textured_mesh import new_mesh_data
from . import lit_surfaces
from .drivers import copy_value, follow
from .lamps import TINT
from .light import IS_STAND_IN, attribute
from .probe import CLEARANCE
from .shadows import mesh_layer
from .splat_cache import cloud_checksum
from .tags import TAG, remove_objects

ROLE = "Stand-in"
CHECKSUM_KEY = "gs_splats_checksum"  # on the mesh: of the splats that it was made from
LIGHT_KEY = "gs_object_light"  # on the splats, so that a duplicate has it too: their brightness and albedo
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


def mesh_of(job: Job, splats: Splats, device: str) -> Mesh | None:
    """Returns None for splats that have no surface, such as those that have all but dissolved."""
    try:
        return mesh_in_worker(job, splats, {}, device, FACES, TEXTURE_SIZE) if len(splats) else None
    except UserError as error:
        if NO_SURFACE in str(error):
            return None
        raise


def new_data(mesh: Mesh | None, checksum: str) -> bpy.types.Mesh:
    """The mesh is in the coordinates of the splats' data, and `checksum` is theirs."""
    data = new_mesh_data(ROLE, mesh) if mesh else bpy.data.meshes.new(ROLE)
    data[TAG], data[CHECKSUM_KEY] = ROLE, checksum
    if mesh:
        _make_glow(data.materials[0])
    return data


def add(scene: bpy.types.Scene, splats: bpy.types.Object, light: CapturedLight, data: bpy.types.Mesh) -> None:
    obj = bpy.data.objects.new(f"{splats.name} {ROLE}", data)
    obj[TAG], obj[IS_STAND_IN] = ROLE, 1.0
    splats[LIGHT_KEY] = [light.brightness, *light.albedo.tolist()]
    follow(obj, splats)
    scene.gs_shot.collection.objects.link(obj)
    obj.hide_set(True, view_layer=mesh_layer(scene))
    lit_surfaces.add_copy(scene.gs_shot, obj, light)


def follow_owners(scene: bpy.types.Scene) -> None:
    """Before a render, gives each duplicate of a captured object a stand-in, which `renew` then shapes."""
    shot = scene.gs_shot
    for obj in stand_ins(shot):
        if obj.parent:  # A training's result takes the children of the splats that it replaces.
            copy_value(obj, "hide_render", obj.parent, "hide_render")
    served, shown = owners(shot), mesh_layer(scene).objects
    for obj in [obj for obj in shown if LIGHT_KEY in obj and obj.session_uid not in served]:
        if has_splats(obj) and obj.gs_shot.kind != "PLACE" and (obj.animation_data or not obj.hide_render):
            brightness, *albedo = obj[LIGHT_KEY]
            add(scene, obj, CapturedLight(brightness, np.array(albedo)), new_data(None, ""))


def renew(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph, known: Mapping[int, str]) -> None:
    """Gives a new mesh to each stand-in whose splats are not as they were, after an edit or in an animation.

    `known` has the checksums of some splat objects, by session_uid.
    """
    by_owner = {obj.parent.session_uid: obj for obj in stand_ins(scene.gs_shot) if obj.parent}
    made = {obj.data.get(CHECKSUM_KEY): obj.data for obj in by_owner.values()}
    changes = []
    for owner in depsgraph.objects if by_owner else ():
        uid = owner.original.session_uid
        if uid in by_owner and owner.type == "POINTCLOUD" and not owner.hide_render:
            checksum = known.get(uid) or cloud_checksum(owner.data)
            if checksum not in made:
                splats = read_for_drawing(owner).without_sky()
                made[checksum] = new_data(mesh_of(Job(ROLE), splats, preferences.device()), checksum)
            changes.append((by_owner[uid], made[checksum]))
    for obj, data in changes:
        if obj.data != data:
            obj.data = data
            # Applying the splats' transform has left it in these, to keep the old mesh in place.
            obj.matrix_parent_inverse = obj.matrix_basis = Matrix()


def clear(scene: bpy.types.Scene) -> None:
    remove(stand_ins(scene.gs_shot))
    for obj in scene.objects:
        if LIGHT_KEY in obj:
            del obj[LIGHT_KEY]


def remove(objects: list[bpy.types.Object]) -> None:
    remove_objects([child for obj in objects for child in obj.children if TAG in child])
    bpy.data.batch_remove(objects)
    remove_unused_data()


def remove_unused_data() -> None:
    """Removes the meshes that no stand-in has any more. Call it between frames, when no render reads them."""
    meshes = [each for each in bpy.data.meshes if each.get(TAG) == ROLE and not each.users]
    materials = {each for mesh in meshes for each in mesh.materials if each and TAG in each}
    images = {node.image for each in materials for node in each.node_tree.nodes if node.type == "TEX_IMAGE"}
    for group in (meshes, materials, images):
        if unused := [each for each in group if each and not each.users]:
            bpy.data.batch_remove(unused)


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
