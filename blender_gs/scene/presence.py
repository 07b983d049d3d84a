"""Whether a file has anything of the add-on's. Until one has, its handlers rest and numpy is not imported."""

import sys

import bpy

from .settings import ENGINE_ID


def is_in_use(depsgraph: bpy.types.Depsgraph | None = None) -> bool:
    return bool(
        f"{__package__}.splat_objects" in sys.modules  # as by all that works on splats or captures
        or bpy.data.pointclouds
        or any(scene.render.engine == ENGINE_ID or scene.gs_shot.is_set_up for scene in bpy.data.scenes)
        or (depsgraph and may_have_splats(depsgraph))
    )


def may_have_splats(depsgraph: bpy.types.Depsgraph) -> bool:
    """Spares other scenes a walk through all their instances at each update."""
    with_nodes = (obj for obj in depsgraph.objects if any(each.type == "NODES" for each in obj.modifiers))
    return bool(bpy.data.pointclouds) or any(
        obj.type in {"MESH", "CURVES"} and obj.evaluated_geometry().pointcloud for obj in with_nodes
    )
