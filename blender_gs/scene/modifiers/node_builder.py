"""Building the add-on's Geometry Nodes modifiers, and finding them again."""

from collections.abc import Callable
from typing import Any

import bpy

from ..settings import FORMAT_KEY, FORMAT_VERSION, stamp_format
from ..transforms.moved_centres import OWN_NODES_KEY
from .node_graph import Graph, Socket, Value, new_group


class Nodes(Graph):
    def __init__(self, name: str) -> None:
        super().__init__(new_group(name, "GeometryNodeTree", {}, {"Geometry": "Geometry"}))
        self.tree.is_modifier = True
        self._inputs = self.node("NodeGroupInput")

    def input(self, name: str, kind: str, **settings: Any) -> Socket:
        socket = self.tree.interface.new_socket(name, socket_type=f"NodeSocket{kind}")
        for key, value in settings.items():
            setattr(socket, key, value)
        return self._inputs.outputs[name]

    def number(self, name: str, default: float, low: float, high: float, description: str) -> Socket:
        settings = {"default_value": default, "min_value": low, "max_value": high}
        return self.input(name, "Float", description=description, force_non_field=True, **settings)

    def factor(self, name: str, default: float, description: str) -> Socket:
        self.number(name, default, 0, 1, description)
        self.tree.interface.items_tree[name].subtype = "FACTOR"
        return self._inputs.outputs[name]

    def components(self, vector: Socket) -> list[Socket]:
        return list(self.node("ShaderNodeSeparateXYZ", vector).outputs)

    def capture(self, geometry: Socket, fields: list[tuple[str, Socket]]) -> tuple[Socket, list[Socket]]:
        """Computes some fields together and once, on the geometry as it is here. Each comes with its type."""
        node = self.tree.nodes.new("GeometryNodeCaptureAttribute")
        names = [
            node.capture_items.new(kind, f"Value {index}").name for index, (kind, _) in enumerate(fields)
        ]
        self.feed(node, geometry, None, *(field for _, field in fields))
        return node.outputs["Geometry"], [node.outputs[name] for name in names]

    def scaled(self, vector: Value, factor: Value) -> Socket:
        return self.out("ShaderNodeVectorMath", vector, factor, operation="SCALE")

    def logic(self, operation: str, *values: Value) -> Socket:
        return self.out("FunctionNodeBooleanMath", *values, operation=operation)

    def either(self, condition: Socket, if_true: Socket, if_false: Socket) -> Socket:
        """Switches between two geometries. Only the chosen one is computed."""
        return self.out("GeometryNodeSwitch", condition, if_false, if_true, input_type="GEOMETRY")

    def read(self, name: str, data_type: str) -> Socket:
        return self.out("GeometryNodeInputNamedAttribute", name, data_type=data_type)

    def store(self, geometry: Socket, name: str, value: Value, data_type: str, where: Value = True) -> Socket:
        return self.out("GeometryNodeStoreNamedAttribute", geometry, where, name, value, data_type=data_type)


def add_modifier(
    obj: bpy.types.Object, role: str, build: Callable[[Nodes], Socket], *, asset: str = ""
) -> bpy.types.Modifier:
    """Adds a modifier, whose node group is shared by all of the same role.

    With a description in `asset`, the group is marked as an asset.
    """
    trees = (tree for tree in bpy.data.node_groups if tree.get(FORMAT_KEY) == FORMAT_VERSION)
    tree = next((tree for tree in trees if tree.get(OWN_NODES_KEY) == role), None)
    if not tree:
        nodes = Nodes(f"Splat {role}")
        nodes.node("NodeGroupOutput", build(nodes))
        tree = nodes.tree
        tree[OWN_NODES_KEY] = role
        stamp_format(tree)
        if asset:
            tree.asset_mark()
            tree.description = tree.asset_data.description = asset
    modifier = obj.modifiers.new(role, "NODES")
    modifier.node_group, modifier.show_group_selector = tree, False
    return modifier


def modifiers_of(obj: bpy.types.Object, role: str) -> list[bpy.types.Modifier]:
    groups = (each for each in obj.modifiers if each.type == "NODES" and each.node_group)
    return [each for each in groups if each.node_group.get(OWN_NODES_KEY) == role]


def settings_of(modifier: bpy.types.Modifier) -> dict[str, Any]:
    """Returns a modifier's inputs by name. Each has a `value`, which can be drawn and keyed."""
    items = (item for item in modifier.node_group.interface.items_tree if item.item_type == "SOCKET")
    sockets = (item for item in items if item.in_out == "INPUT" and item.socket_type != "NodeSocketGeometry")
    return {item.name: getattr(modifier.properties.inputs, item.identifier) for item in sockets}
