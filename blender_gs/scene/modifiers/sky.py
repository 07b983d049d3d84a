"""The Hide Sky modifier, which takes out the splats of a trained sky so that the world shows."""

import bpy

from ..splats.attributes import SKY
from ..splats.point_data import read_attribute
from .node_builder import Nodes, add_modifier, modifiers_of
from .node_graph import Socket

ROLE = "Hide Sky"


def has_sky(obj: bpy.types.Object) -> bool:
    return obj.type == "POINTCLOUD" and SKY in obj.data.attributes


def clip_end(obj: bpy.types.Object) -> float:
    """How far a view must reach to show the object's sky, which is a vast dome. Zero if it has none."""
    if not has_sky(obj):
        return 0.0
    radius = abs(read_attribute(obj.data.attributes["position"])).max(initial=0)
    return float(2 * radius * max(map(abs, obj.matrix_world.to_scale())))


def is_hidden(obj: bpy.types.Object) -> bool:
    return bool(modifiers_of(obj, ROLE))


def set_hidden(obj: bpy.types.Object, hidden: bool) -> None:
    if hidden and not is_hidden(obj):
        add_modifier(obj, ROLE, _build)
    elif not hidden:
        for modifier in modifiers_of(obj, ROLE):
            obj.modifiers.remove(modifier)


def _build(nodes: Nodes) -> Socket:
    geometry = nodes.input("Geometry", "Geometry")
    return nodes.out("GeometryNodeDeleteGeometry", geometry, nodes.read(SKY, "BOOLEAN"))
