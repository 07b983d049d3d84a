"""Which splats a scene shows, and hiding them from Cycles and EEVEE, which would draw them a second time."""

import bpy

from ..temporary_settings import set_temporarily, users_value

RAYS = ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow", "raycast")
PROBES = ("volume", "sphere", "plane")


def is_camera_visible(obj: bpy.types.Object) -> bool:
    """Whether the user wants the camera to see the object."""
    is_hidden_by_us = users_value(obj.original, "visible_camera") and not obj.original.visible_camera
    return bool(obj.visible_camera or is_hidden_by_us)


def hide_from_rays(obj: bpy.types.Object) -> None:
    """No ray meets the object, but unlike a disabled one it is still evaluated for renders."""
    for ray in RAYS:
        set_temporarily(obj, f"visible_{ray}", False)
    for probe in PROBES:
        set_temporarily(obj, f"hide_probe_{probe}", True)


def may_have_splats(depsgraph: bpy.types.Depsgraph) -> bool:
    """Spares other scenes a walk through all their instances at each update."""
    with_nodes = (obj for obj in depsgraph.objects if any(each.type == "NODES" for each in obj.modifiers))
    return bool(bpy.data.pointclouds) or any(
        obj.type in {"MESH", "CURVES"} and obj.evaluated_geometry().pointcloud for obj in with_nodes
    )
