"""Keeps Blender from drawing splat objects itself in the viewport, where the add-on draws them.

Only evaluated copies are changed, so nothing reaches the file, the undo history or a final render.
"""

import bpy
import numpy as np

from ..scene.splats.point_data import point_count, write_columns
from ..scene.splats.splat_objects import has_splats
from ..scene.splats.visibility import RAYS, may_have_splats
from .splat_cache import is_drawable

# Solid shading heeds the first, and the renderers heed the others.
HIDDEN = {"display_type": "BOUNDS", **{f"visible_{ray}": False for ray in RAYS}}


def hide_splats(depsgraph: bpy.types.Depsgraph, hidden: set[int]) -> set[int]:
    """Hides the splats after each update.

    Takes and returns the session_uids of the objects that it has hidden.
    """
    plain, mixed = splat_sources(depsgraph) if may_have_splats(depsgraph) else (set(), set())
    for obj in plain:
        _set(obj.evaluated_get(depsgraph), HIDDEN)
    for instance in depsgraph.object_instances if mixed else ():
        if instance.object.original in mixed and has_splats(instance.object):
            _shrink(instance.object.data)
    wanted = {obj.session_uid for obj in plain}
    if hidden - wanted:
        restore_splats(depsgraph, hidden - wanted)
    return wanted


def splat_sources(depsgraph: bpy.types.Depsgraph) -> tuple[set[bpy.types.Object], set[bpy.types.Object]]:
    """Returns the original objects that evaluate to splats alone, and those whose nodes
    give faces as well.
    """
    sources, solids, seen = set(), set(), set()
    for instance in depsgraph.object_instances:
        obj = instance.object
        if obj.type in {"POINTCLOUD", "MESH"} and (key := (obj.original, obj.data.as_pointer())) not in seen:
            seen.add(key)
            if is_drawable(obj):
                sources.add(obj.original)
            elif obj.type == "MESH" and len(obj.data.polygons):
                solids.add(obj.original)
    return sources - solids, sources & solids


def restore_splats(depsgraph: bpy.types.Depsgraph, hidden: set[int]) -> None:
    for obj in bpy.data.objects:
        if obj.session_uid in hidden:
            _set(obj.evaluated_get(depsgraph), {name: getattr(obj, name) for name in HIDDEN})


def hide_photo(camera: bpy.types.Camera, depsgraph: bpy.types.Depsgraph, *, is_hidden: bool) -> bool:
    """Hides or shows a camera's background photo, which Blender would draw over the splats.

    Returns whether that changed anything.
    """
    evaluated, wanted = camera.evaluated_get(depsgraph), camera.show_background_images and not is_hidden
    before = evaluated.show_background_images
    _set(evaluated, {"show_background_images": wanted})
    return bool(evaluated.show_background_images != before)


def _set(evaluated: bpy.types.ID, values: dict[str, object]) -> None:
    for name, value in values.items():
        if evaluated.is_evaluated and getattr(evaluated, name) != value:  # each write causes another update
            setattr(evaluated, name, value)


def _shrink(cloud: bpy.types.PointCloud) -> None:
    if getattr(cloud, "type", "") == "GAUSSIAN_SPLAT":
        cloud.type = "POINTS"
    radius = cloud.attributes.get("radius")
    if not radius or radius.data[0].value:
        write_columns(cloud, {"radius": np.zeros(point_count(cloud), np.float32)}, {"radius": "FLOAT"})
