"""The Hide Sky modifier, which takes out the splats of a trained sky so that the world shows."""

import bpy

from ..splats.attributes import SKY
from .node_builder import Nodes, add_modifier, modifiers_of
from .node_graph import Socket

ROLE = "Hide Sky"


def has_sky(obj: bpy.types.Object) -> bool:
    return obj.type == "POINTCLOUD" and SKY in obj.data.attributes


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
