"""Telling the shot's nodes, layers and data from the user's."""

import bpy

from ..scene.modifiers.node_graph import Socket

MARK = "gs_shot"  # a custom property


def add_marked(
    tree: bpy.types.NodeTree, kind: str, role: str, location: tuple[float, float]
) -> bpy.types.Node:
    node = tree.nodes.new(kind)
    node[MARK], node.label, node.location, node.select = role, role, location, False
    return node


def marked(tree: bpy.types.NodeTree | None) -> dict[str, bpy.types.Node]:
    return {node[MARK]: node for node in tree.nodes if MARK in node} if tree else {}


def source_of(socket: Socket) -> Socket | None:
    return socket.links[0].from_socket if socket.is_linked else None
