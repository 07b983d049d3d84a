"""How a render treats each object, and hiding splats from Cycles and EEVEE, which would draw them again."""

from collections.abc import Callable
from enum import Enum, auto

import bpy

from ..temporary_settings import set_temporarily, users_value

RAYS = ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow", "raycast")
PROBES = ("volume", "sphere", "plane")


class Visibility(Enum):
    HIDDEN = auto()
    INDIRECT = auto()  # it lights the meshes of a shot, but the camera does not see it
    HOLDOUT = auto()
    SEEN = auto()


type VisibilityOf = Callable[[bpy.types.Object], Visibility]


def visibility_in(layer: bpy.types.ViewLayer, obj: bpy.types.Object) -> Visibility:
    """Returns how Cycles would treat an evaluated object in an original view layer."""
    original = obj.original
    if not _is_visible_to("camera", obj):
        gives_light = _is_visible_to("diffuse", obj) or _is_visible_to("glossy", obj)
        return Visibility.INDIRECT if gives_light else Visibility.HIDDEN
    # A render animates only the evaluated object, and only the original knows its collections' switches.
    in_holdout_collection = original.holdout_get(view_layer=layer) and not original.is_holdout
    if obj.is_holdout or in_holdout_collection or _has_holdout_materials(obj):
        return Visibility.HOLDOUT
    return Visibility.INDIRECT if original.indirect_only_get(view_layer=layer) else Visibility.SEEN


def hide_from_rays(obj: bpy.types.Object) -> None:
    """Hides the object from all rays. Unlike a disabled object, it is still evaluated for renders."""
    for ray in RAYS:
        set_temporarily(obj, f"visible_{ray}", False)
    for probe in PROBES:
        set_temporarily(obj, f"hide_probe_{probe}", True)


def may_have_splats(depsgraph: bpy.types.Depsgraph) -> bool:
    """A quick test, which spares scenes without splats a walk through all their instances at each update."""
    with_nodes = (obj for obj in depsgraph.objects if any(each.type == "NODES" for each in obj.modifiers))
    return bool(bpy.data.pointclouds) or any(
        obj.type in {"MESH", "CURVES"} and obj.evaluated_geometry().pointcloud for obj in with_nodes
    )


def _is_visible_to(ray: str, obj: bpy.types.Object) -> bool:
    """Tells whether the user has made the object visible to a ray type, even if `hide_from_rays` has
    overridden that.
    """
    name = f"visible_{ray}"
    return bool(getattr(obj, name) or (users_value(obj.original, name) and not getattr(obj.original, name)))


def _has_holdout_materials(obj: bpy.types.Object) -> bool:
    """Whether each of its materials is a plain Holdout shader."""

    def is_holdout(material: bpy.types.Material | None) -> bool:
        output = material and material.node_tree and material.node_tree.get_output_node("ALL")
        links = output.inputs["Surface"].links if output else ()
        return any(link.from_node.type == "HOLDOUT" for link in links)

    return bool(obj.material_slots) and all(is_holdout(slot.material) for slot in obj.material_slots)
