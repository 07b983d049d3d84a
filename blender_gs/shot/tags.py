"""Telling the shot's nodes, layers and data from the user's."""

from collections.abc import Iterable

import bpy

from ..scene.modifiers.node_graph import Socket

TAG = "gs_shot"  # a custom property


def add_tagged_node(
    tree: bpy.types.NodeTree, kind: str, role: str, location: tuple[float, float]
) -> bpy.types.Node:
    node = tree.nodes.new(kind)
    node[TAG], node.label, node.location, node.select = role, role, location, False
    return node


def tagged_nodes(tree: bpy.types.NodeTree | None) -> dict[str, bpy.types.Node]:
    return {node[TAG]: node for node in tree.nodes if TAG in node} if tree else {}


def source_of(socket: Socket) -> Socket | None:
    return socket.links[0].from_socket if socket.is_linked else None


def remove_objects(objects: Iterable[bpy.types.Object]) -> None:
    """Removes objects with their data and their modifiers' node groups, unless something else uses those."""
    if not (objects := list(objects)):
        return
    groups = (each.node_group for obj in objects for each in obj.modifiers if each.type == "NODES")
    used = {*(obj.data for obj in objects), *groups}
    bpy.data.batch_remove(objects)
    bpy.data.batch_remove([each for each in used if each and not each.users])
