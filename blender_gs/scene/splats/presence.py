"""A quick test of whether a scene can have splats at all."""

import bpy


def may_have_splats(depsgraph: bpy.types.Depsgraph) -> bool:
    """Spares other scenes a walk through all their instances at each update."""
    with_nodes = (obj for obj in depsgraph.objects if any(each.type == "NODES" for each in obj.modifiers))
    return bool(bpy.data.pointclouds) or any(
        obj.type in {"MESH", "CURVES"} and obj.evaluated_geometry().pointcloud for obj in with_nodes
    )
