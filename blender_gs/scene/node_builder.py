"""Writing a Geometry Nodes group as expressions, and finding the add-on's groups again."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import bpy

from .moved_centres import OWN_NODES_KEY
from .settings import FORMAT_KEY, FORMAT_VERSION, stamp_format

type Socket = bpy.types.NodeSocket


class Nodes:
    def __init__(self, name: str) -> None:
        self.tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
        self.tree.is_modifier = True
        self.tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
        self._inputs = self.tree.nodes.new("NodeGroupInput")
        self._columns: dict[str, int] = {self._inputs.name: 0}
        self._rows: Counter[int] = Counter()

    def input(self, name: str, kind: str, **settings: Any) -> Socket:
        socket = self.tree.interface.new_socket(name, socket_type=f"NodeSocket{kind}")
        for key, value in settings.items():
            setattr(socket, key, value)
        return self._inputs.outputs[name]

    def add(self, kind: str, *values: Any, named: dict[str, Any] | None = None, **settings: Any) -> Any:
        """A node's outputs. Values go to its inputs in order, or by name; each is a socket or a constant."""
        node = self.tree.nodes.new(kind)
        for key, value in settings.items():
            setattr(node, key, value)
        self.connect(node, *values, named=named)
        return node.outputs

    def connect(self, node: bpy.types.Node, *values: Any, named: dict[str, Any] | None = None) -> None:
        column, inputs = 1, [socket for socket in node.inputs if socket.enabled]
        for socket, value in [
            *zip(inputs, values, strict=False),
            *((node.inputs[k], v) for k, v in (named or {}).items()),
        ]:
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, socket)
                column = max(column, self._columns[value.node.name] + 1)
            else:
                socket.default_value = value
        self._columns[node.name], node.location = column, (200 * column, -220 * self._rows[column])
        self._rows[column] += 1

    def math(self, operation: str, *values: Any) -> Socket:
        return self.add("ShaderNodeMath", *values, operation=operation)[0]

    def vector(self, operation: str, *values: Any) -> Socket:
        return next(
            each for each in self.add("ShaderNodeVectorMath", *values, operation=operation) if each.enabled
        )

    def logic(self, operation: str, *values: Any) -> Socket:
        return self.add("FunctionNodeBooleanMath", *values, operation=operation)[0]

    def either(self, condition: Socket, if_true: Socket, if_false: Socket) -> Socket:
        """Of two geometries, only the chosen one is computed."""
        return self.add("GeometryNodeSwitch", condition, if_false, if_true, input_type="GEOMETRY")[0]

    def read(self, name: str, data_type: str) -> Any:
        return self.add("GeometryNodeInputNamedAttribute", name, data_type=data_type)

    def store(self, geometry: Socket, name: str, value: Any, data_type: str, where: Any = True) -> Socket:
        return self.add("GeometryNodeStoreNamedAttribute", geometry, where, name, value, data_type=data_type)[
            0
        ]


def add_modifier(obj: bpy.types.Object, role: str, build: Callable[[Nodes], Socket]) -> bpy.types.Modifier:
    """All modifiers of one role share one group."""
    trees = (tree for tree in bpy.data.node_groups if tree.get(FORMAT_KEY) == FORMAT_VERSION)
    tree = next((tree for tree in trees if tree.get(OWN_NODES_KEY) == role), None)
    if not tree:
        nodes = Nodes(f"Splat {role}")
        nodes.add("NodeGroupOutput", build(nodes))
        tree = nodes.tree
        tree[OWN_NODES_KEY] = role
        stamp_format(tree)
    modifier = obj.modifiers.new(role, "NODES")
    modifier.node_group, modifier.show_group_selector = tree, False
    return modifier


def modifiers_of(obj: bpy.types.Object, role: str) -> list[bpy.types.Modifier]:
    groups = (each for each in obj.modifiers if each.type == "NODES" and each.node_group)
    return [each for each in groups if each.node_group.get(OWN_NODES_KEY) == role]


def settings_of(modifier: bpy.types.Modifier) -> dict[str, Any]:
    """By name. Each has a `value`, which can be drawn and keyed."""
    items = (item for item in modifier.node_group.interface.items_tree if item.item_type == "SOCKET")
    sockets = (item for item in items if item.in_out == "INPUT" and item.socket_type != "NodeSocketGeometry")
    return {item.name: getattr(modifier.properties.inputs, item.identifier) for item in sockets}
