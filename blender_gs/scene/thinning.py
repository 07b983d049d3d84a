"""A modifier that shows a share of a large cloud's points. The cloud keeps them all."""

import bpy

MOST_SHOWN = 500_000


def thin_in_viewport(obj: bpy.types.Object, count: int) -> None:
    if count <= MOST_SHOWN:
        return
    tree = bpy.data.node_groups.new("Fewer Points", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = (
        "NodeGroupInput",
        "GeometryNodeInputIndex",
        "FunctionNodeIntegerMath",
        "GeometryNodeDeleteGeometry",
        "NodeGroupOutput",
    )
    start, index, remainder, delete, end = nodes = [tree.nodes.new(kind) for kind in kinds]
    for column, node in enumerate(nodes):
        node.location = 200 * column, -150 * (node in (index, remainder))
    remainder.operation, remainder.inputs[1].default_value = "MODULO", -(-count // MOST_SHOWN)
    tree.links.new(index.outputs[0], remainder.inputs[0])
    tree.links.new(remainder.outputs[0], delete.inputs["Selection"])
    tree.links.new(start.outputs[0], delete.inputs["Geometry"])
    tree.links.new(delete.outputs[0], end.inputs[0])
    modifier = obj.modifiers.new(tree.name, "NODES")
    modifier.node_group, modifier.show_render = tree, False
