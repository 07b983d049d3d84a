"""The proxy as an object of the scene. Once the user has worked on it, it is the user's and is kept."""

import zlib

import bpy
import numpy as np
from mathutils import Matrix

from ..compositing.proxy import Proxy
from ..meshing.surface_nets import Surface
from ..scene.splats.splat_objects import applied_matrix
from .light import IS_PROXY
from .shadows import mesh_layer

NAME = "Splat Proxy"
IS_EXPOSED = "gs_is_exposed"  # an attribute: where baking takes the light
CHECKSUM_KEY, PLACE_KEY = "gs_built_checksum", "gs_built_place"  # on the mesh: how it was before any edit


def place(scene: bpy.types.Scene, proxy: Proxy, splats: bpy.types.Object | None) -> None:
    """Gives the shot's proxy this surface, unless the user has edited it."""
    shot = scene.gs_shot
    if shot.proxy and is_edited(shot.proxy):
        if shot.material.name not in shot.proxy.data.materials:
            shot.proxy.data.materials.clear()  # of the one that a broken shot has lost
            shot.proxy.data.materials.append(shot.material)
    else:
        mesh = bpy.data.meshes.new(NAME)
        mesh.materials.append(shot.material)
        reshape(mesh, proxy)
        if shot.proxy:
            old, shot.proxy.data = shot.proxy.data, mesh
            _remove_mesh(old)
        else:
            shot.proxy = bpy.data.objects.new(NAME, mesh)
            shot.proxy.is_shadow_catcher, shot.proxy[IS_PROXY] = True, 1.0
        shot.proxy.parent, shot.proxy.matrix_basis = splats, Matrix()
        if splats:
            shot.proxy.matrix_parent_inverse = splats.matrix_world.inverted_safe()
        mesh[PLACE_KEY] = _place_in_capture(shot.proxy)
    if not shot.proxy.users_collection:
        shot.collection.objects.link(shot.proxy)
        shot.proxy.hide_set(True, view_layer=mesh_layer(scene))  # it would cover the splats


def reshape(mesh: bpy.types.Mesh, proxy: Proxy) -> None:
    mesh.clear_geometry()
    _fill(mesh, proxy.surface)
    mesh.attributes.new(IS_EXPOSED, "BOOLEAN", "POINT").data.foreach_set("value", proxy.is_exposed)
    mesh[CHECKSUM_KEY] = _checksum(mesh)


def remove(scene: bpy.types.Scene) -> str:
    """Removes the proxy unless the user has worked on it, and returns a sentence on what was kept.

    Call it before the shot's material is removed.
    """
    shot = scene.gs_shot
    proxy, shot.proxy = shot.proxy, None
    if not proxy:
        return ""
    users = bpy.data.user_map(subset=[proxy], value_types={"OBJECT", "NODETREE"})[proxy]
    if not (proxy.users_collection and (is_edited(proxy) or proxy.modifiers or proxy.rigid_body or users)):
        mesh = proxy.data
        bpy.data.objects.remove(proxy)
        return _remove_mesh(mesh)
    proxy.hide_render, proxy.is_shadow_catcher = True, False
    proxy.pop(IS_PROXY, None)
    return f'Kept "{proxy.name}", disabled in renders, since you have worked with it.'


def is_edited(proxy: bpy.types.Object) -> bool:
    """Whether a new mesh would lose something: its shape, what is painted on it, or its place."""
    mesh = proxy.data
    has_layers = (
        mesh.shape_keys or proxy.vertex_groups or any(each.type == "MULTIRES" for each in proxy.modifiers)
    )
    if not proxy.users_collection:  # the user has deleted it
        return False
    if has_layers or proxy.mode != "OBJECT":
        return True
    if CHECKSUM_KEY not in mesh:
        return False
    has_moved = not np.allclose(mesh[PLACE_KEY], _place_in_capture(proxy), rtol=1e-4, atol=1e-4)
    return has_moved or mesh[CHECKSUM_KEY] != _checksum(mesh)


def _remove_mesh(mesh: bpy.types.Mesh) -> str:
    """Removes an unused mesh, but keeps one from release 0.1.0, which has no checksum to tell whether it was
    edited.
    """
    if mesh.users:
        return ""
    if CHECKSUM_KEY in mesh:
        bpy.data.meshes.remove(mesh)
        return ""
    mesh.name, mesh.use_fake_user = f"Earlier {NAME}", True
    return f'The file keeps the mesh "{mesh.name}", in case you had edited it.'


def new_mesh(surface: Surface, material: bpy.types.Material) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(NAME)
    mesh.materials.append(material)
    _fill(mesh, surface)
    return mesh


def _fill(mesh: bpy.types.Mesh, surface: Surface) -> None:
    mesh.vertices.add(len(surface.vertices))
    mesh.loops.add(surface.quads.size)
    mesh.polygons.add(len(surface.quads))
    mesh.vertices.foreach_set("co", surface.vertices.astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", surface.quads.astype(np.int32).ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, surface.quads.size, 4, dtype=np.int32))
    mesh.update(calc_edges=True)


def _checksum(mesh: bpy.types.Mesh) -> str:
    positions, corners = np.empty(3 * len(mesh.vertices), np.float32), np.empty(len(mesh.loops), np.int32)
    mesh.vertices.foreach_get("co", positions)
    mesh.loops.foreach_get("vertex_index", corners)
    layers = sorted(each.name for each in mesh.attributes if not each.name.startswith("."))
    return f"{zlib.crc32(positions.data):x} {zlib.crc32(corners.data):x} {layers} {len(mesh.materials)}"


def _place_in_capture(proxy: bpy.types.Object) -> list[float]:
    """Returns the proxy's matrix relative to the capture, which moving the splats or applying their transform
    does not change.
    """
    applied = applied_matrix(proxy.parent) if proxy.parent else np.eye(4)
    local = proxy.matrix_parent_inverse @ proxy.matrix_basis if proxy.parent else proxy.matrix_basis
    return (np.linalg.pinv(applied) @ np.array(local)).ravel().tolist()
