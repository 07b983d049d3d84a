"""The Reveal and Dissolve modifiers. Each has a Factor from 0 to 1, to be keyed.

Both measure the splats first, so their defaults suit a model of any size, with or without far strays.
"""

import bpy

from ...core.splats import SH_DC
from ..splats.attributes import BASE
from .look import GAMMA
from .node_builder import Nodes, add_modifier
from .node_graph import Socket, Value

REVEAL, DISSOLVE = "Reveal", "Dissolve"
SAMPLE = 5000  # splats sampled for a median, which is slow because it sorts
SMALLEST = 0.15  # the share of its size that a splat shrinks to as it fades


def add_reveal(obj: bpy.types.Object) -> bpy.types.Modifier:
    return add_modifier(
        obj, REVEAL, _reveal, asset="Makes Gaussian splats appear, from a point or in a sweep"
    )


def add_dissolve(obj: bpy.types.Object) -> bpy.types.Modifier:
    return add_modifier(obj, DISSOLVE, _dissolve, asset="Blows Gaussian splats away like dust")


class _Measures:
    """Statistics of a sample of the splats, in the world's axes."""

    def __init__(self, nodes: Nodes, geometry: Socket) -> None:
        self._nodes, self._geometry = nodes, geometry
        count = nodes.out("GeometryNodeAttributeDomainSize", geometry, component="POINTCLOUD")
        step = nodes.math("CEIL", nodes.math("DIVIDE", count, SAMPLE))
        index = nodes.out("GeometryNodeInputIndex")
        self._is_sampled = nodes.math("LESS_THAN", nodes.math("MODULO", index, step), 0.5)
        self.to_world = nodes.out("GeometryNodeObjectInfo", nodes.out("GeometryNodeSelfObject"))
        position = nodes.out("GeometryNodeInputPosition")
        self.position = nodes.out("FunctionNodeTransformPoint", position, self.to_world)
        self.centre = self.of(self.position, "FLOAT_VECTOR")["Median"]

    def of(self, value: Socket, data_type: str = "FLOAT") -> bpy.types.NodeOutputs:
        inputs = (self._geometry, self._is_sampled, value)
        return self._nodes.node("GeometryNodeAttributeStatistic", *inputs, data_type=data_type).outputs

    def order(self, value: Socket) -> Socket:
        """Maps a value to the range 0 to 1, with most of that range going to the bulk of the splats and not
        to outliers.
        """
        nodes = self._nodes
        offset = nodes.math("SUBTRACT", value, self.of(value)["Median"])
        usual = self.of(nodes.math("ABSOLUTE", offset))["Median"]
        angle = nodes.math("ARCTAN2", offset, nodes.math("MULTIPLY", usual, 2))
        ends = self.of(angle)
        return nodes.out("ShaderNodeMapRange", angle, ends["Min"], ends["Max"])


def _reveal(nodes: Nodes) -> Socket:
    geometry = nodes.input("Geometry", "Geometry")
    factor = nodes.factor("Factor", 0.5, "0 shows none of the splats, and 1 shows all. Animate this")
    softness = nodes.factor("Softness", 0.1, "How wide the edge is")
    origin = nodes.input(
        "Origin",
        "Object",
        description="An object at which the reveal begins. With none, it begins in the middle",
    )
    sweeps = nodes.input(
        "Sweep", "Bool", description="Go in one direction, not outward", force_non_field=True
    )
    direction = _direction(nodes, "Direction", (0, 0, 1), "The way that a sweep goes, in the world")
    glow = _glow(nodes)

    measures, placed = _Measures(nodes, geometry), nodes.node("GeometryNodeObjectInfo", origin).outputs
    has_origin = nodes.vector("LENGTH", placed["Scale"])  # an empty Object input has a scale of zero
    start = nodes.out(
        "GeometryNodeSwitch", has_origin, measures.centre, placed["Location"], input_type="VECTOR"
    )
    offset = nodes.vector("SUBTRACT", measures.position, start)
    distance = nodes.mix(
        sweeps, nodes.vector("LENGTH", offset), nodes.vector("DOT_PRODUCT", offset, direction)
    )
    presence = _passed(nodes, factor, measures.order(distance), softness)
    return _faded(nodes, geometry, presence, glow)


def _dissolve(nodes: Nodes) -> Socket:
    geometry = nodes.input("Geometry", "Geometry")
    factor = nodes.factor("Factor", 0.5, "0 shows all of the splats, and 1 shows none. Animate this")
    softness = nodes.factor("Softness", 0.4, "How long each splat takes to go")
    patch = nodes.number(
        "Patch Size", 0.7, 0.01, 10, "The size of the patches that vanish together. 1 is the model's radius"
    )
    wind = _direction(
        nodes, "Wind", (0.5, 0, 1), "Which way and how far the splats drift. 1 is the model's radius"
    )
    scatter = nodes.number(
        "Scatter", 0.5, 0, 10, "How far the splats stray from the wind. 1 is the model's radius"
    )
    glow = _glow(nodes)

    measures, position = _Measures(nodes, geometry), nodes.out("GeometryNodeInputPosition")
    # In the object's own space, so that the pattern stays on the splats when the object moves.
    offset = nodes.vector("SUBTRACT", position, measures.of(position, "FLOAT_VECTOR")["Median"])
    radius = measures.of(nodes.vector("LENGTH", offset))["Median"]
    frequency = nodes.math("DIVIDE", 1, nodes.math("MULTIPLY", radius, patch))
    patches = nodes.node("ShaderNodeTexNoise", offset, frequency).outputs
    grain = nodes.node("ShaderNodeTexWhiteNoise", position).outputs
    order = measures.order(nodes.math("MULTIPLY_ADD", grain["Value"], 0.05, patches[0]))

    to_object = nodes.out("FunctionNodeInvertMatrix", measures.to_world)
    heading = nodes.vector("NORMALIZE", nodes.out("FunctionNodeTransformDirection", wind, to_object))
    swirl = nodes.vector("SUBTRACT", nodes.vector("ADD", patches["Color"], grain["Color"]), 1)
    drift = nodes.vector(
        "ADD", nodes.scaled(heading, nodes.vector("LENGTH", wind)), nodes.scaled(swirl, scatter)
    )
    geometry, (gone, drift) = nodes.capture(
        geometry, [("FLOAT", _passed(nodes, factor, order, softness)), ("VECTOR", drift)]
    )
    distance = nodes.math("MULTIPLY", nodes.math("MULTIPLY", gone, gone), radius)
    geometry = nodes.out("GeometryNodeSetPosition", geometry, None, None, nodes.scaled(drift, distance))
    return _faded(nodes, geometry, nodes.math("SUBTRACT", 1, gone), glow)


def _direction(nodes: Nodes, name: str, default: Value, description: str) -> Socket:
    return nodes.input(name, "Vector", default_value=default, description=description, force_non_field=True)


def _glow(nodes: Nodes) -> Socket:
    """Adds the Glow input, and returns it as an amount to add to the splats' first SH coefficient."""
    settings = {"default_value": (0, 0, 0, 1), "force_non_field": True}
    color = nodes.input("Glow", "Color", description="Light that is added at the edge", **settings)
    return nodes.scaled(nodes.vector("POWER", nodes.vector("MAXIMUM", color, 0), 1 / GAMMA), 1 / SH_DC)


def _passed(nodes: Nodes, factor: Socket, order: Socket, softness: Socket) -> Socket:
    """How far the edge has passed over each splat: 0 for all at a factor of 0, and 1 for all at 1."""
    width = nodes.math("MAXIMUM", softness, 1e-3)
    start = nodes.math("DIVIDE", order, nodes.math("ADD", 1, width))
    end = nodes.math("DIVIDE", nodes.math("ADD", order, width), nodes.math("ADD", 1, width))
    return nodes.out("ShaderNodeMapRange", factor, start, end)


def _faded(nodes: Nodes, geometry: Socket, presence: Socket, glow: Socket) -> Socket:
    geometry, (presence,) = nodes.capture(geometry, [("FLOAT", presence)])
    geometry = nodes.out("GeometryNodeDeleteGeometry", geometry, nodes.math("LESS_THAN", presence, 1e-6))
    base = nodes.read(BASE, "FLOAT_COLOR")
    lit = nodes.vector("MULTIPLY_ADD", glow, nodes.math("SQRT", nodes.math("SUBTRACT", 1, presence)), base)
    opacity = nodes.node("FunctionNodeSeparateColor", base).outputs["Alpha"]
    opacity = nodes.math("MULTIPLY", opacity, nodes.math("SQRT", presence))
    color = nodes.out("FunctionNodeCombineColor", *nodes.components(lit), opacity)
    scale = nodes.scaled(nodes.read("scale", "FLOAT_VECTOR"), nodes.mix(presence, SMALLEST, 1))
    return nodes.store(nodes.store(geometry, BASE, color, "FLOAT_COLOR"), "scale", scale, "FLOAT_VECTOR")
