"""Node trees of any kind, written as expressions."""

from typing import Any

import bpy

type Socket = bpy.types.NodeSocket
type Value = Socket | float | str | tuple[float, ...]

COLUMN, ROW = 220, 260


class Graph:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        """Starts the tree afresh."""
        self.tree = tree
        self._columns: dict[str, int] = {}
        tree.nodes.clear()

    def node(self, kind: str, *inputs: Value | None, **properties: Any) -> bpy.types.Node:
        node = self.tree.nodes.new(kind)
        for name, value in properties.items():
            setattr(node, name, value)
        self.feed(node, *inputs)
        return node

    def feed(self, node: bpy.types.Node, *inputs: Value | None) -> None:
        column = 0
        for socket, value in zip([each for each in node.inputs if each.enabled], inputs, strict=False):
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, socket)
                column = max(column, self._columns[value.node.name] + 1)
            elif value is not None:
                socket.default_value = value
        node.location = column * COLUMN, -ROW * list(self._columns.values()).count(column)
        self._columns[node.name] = column

    def out(self, kind: str, *inputs: Value | None, **properties: Any) -> Socket:
        return next(each for each in self.node(kind, *inputs, **properties).outputs if each.enabled)

    def math(self, operation: str, *inputs: Value, clamp: bool = False) -> Socket:
        return self.out("ShaderNodeMath", *inputs, operation=operation, use_clamp=clamp)

    def vector(self, operation: str, *inputs: Value) -> Socket:
        triples = ((value,) * 3 if isinstance(value, int | float) else value for value in inputs)
        return self.out("ShaderNodeVectorMath", *triples, operation=operation)

    def mix(self, factor: Value, first: Value, second: Value, data_type: str = "FLOAT") -> Socket:
        return self.out("ShaderNodeMix", factor, first, second, data_type=data_type)


def new_group(name: str, kind: str, inputs: dict[str, str], outputs: dict[str, str]) -> bpy.types.NodeTree:
    """Makes a node group. Its sockets are given as names and types, such as "Color"."""
    tree = bpy.data.node_groups.new(name, kind)
    for direction, sockets in (("INPUT", inputs), ("OUTPUT", outputs)):
        for label, socket_type in sockets.items():
            tree.interface.new_socket(label, in_out=direction, socket_type=f"NodeSocket{socket_type}")
    return tree
