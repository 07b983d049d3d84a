"""A modifier that shows a share of a large cloud's points. The cloud keeps them all."""

import bpy

from .node_builder import Nodes

MOST_SHOWN = 500_000


def thin_in_viewport(obj: bpy.types.Object, count: int) -> None:
    if count <= MOST_SHOWN:
        return
    nodes = Nodes("Fewer Points")
    points, index = nodes.input("Geometry", "Geometry"), nodes.out("GeometryNodeInputIndex")
    remainder = nodes.out("FunctionNodeIntegerMath", index, -(-count // MOST_SHOWN), operation="MODULO")
    nodes.node("NodeGroupOutput", nodes.out("GeometryNodeDeleteGeometry", points, remainder))
    modifier = obj.modifiers.new(nodes.tree.name, "NODES")
    modifier.node_group, modifier.show_render = nodes.tree, False
