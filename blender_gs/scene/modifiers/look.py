"""The Look modifier: tint, exposure, saturation, opacity and size, written into the splats' attributes."""

import bpy

from ...core.splats import SH_DC
from ..splats.attributes import BASE, HIGHER_SH
from .node_builder import Nodes, add_modifier
from .node_graph import Socket

ROLE = "Look"
GAMMA = 2.2  # splats hold sRGB values, which a gain in light scales by about gain ** (1 / GAMMA)
LUMA = (0.2126, 0.7152, 0.0722)


def add_look(obj: bpy.types.Object) -> bpy.types.Modifier:
    return add_modifier(obj, ROLE, _build)


def _build(nodes: Nodes) -> Socket:
    geometry = nodes.input("Geometry", "Geometry")
    tint = nodes.input(
        "Tint",
        "Color",
        default_value=(1, 1, 1, 1),
        description="Tints the splats as colored light would. White leaves them as they are",
        force_non_field=True,
    )
    exposure = nodes.number("Exposure", 0, -10, 10, "Brightens or darkens the splats, in stops")
    saturation = nodes.number(
        "Saturation", 1, 0, 4, "0 makes the splats grey, and 1 leaves their colors as they are"
    )
    opacity = nodes.number("Opacity", 1, 0, 10, "Multiplies each splat's opacity")
    size = nodes.number("Size", 1, 0, 10, "Multiplies each splat's size")

    light = nodes.scaled(nodes.vector("MAXIMUM", tint, 0), nodes.math("POWER", 2, exposure))
    gain = nodes.vector("POWER", light, 1 / GAMMA)
    own = nodes.scaled(gain, saturation)
    grey = nodes.vector("SUBTRACT", gain, own)

    def graded(color: Socket) -> Socket:
        luma = nodes.scaled(grey, nodes.vector("DOT_PRODUCT", color, LUMA))
        return nodes.vector("MULTIPLY_ADD", color, own, luma)

    def is_off(distance: Socket) -> Socket:
        return nodes.math("GREATER_THAN", distance, 1e-6)

    # The grade is linear, so it applies to each coefficient. Those that are absent stay so.
    shaded = geometry
    for name in HIGHER_SH:
        value, exists = nodes.read(name, "FLOAT_VECTOR").node.outputs
        present = nodes.out("GeometryNodeSampleIndex", geometry, exists, 0, data_type="BOOLEAN")
        shaded = nodes.either(present, nodes.store(shaded, name, graded(value), "FLOAT_VECTOR"), shaded)
    grades = nodes.math("ADD", nodes.vector("DISTANCE", own, 1), nodes.vector("LENGTH", grey))
    geometry = nodes.either(is_off(grades), shaded, geometry)

    base = nodes.read(BASE, "FLOAT_COLOR")
    lift = nodes.scaled(nodes.vector("SUBTRACT", gain, 1), 0.5 / SH_DC)  # colour is 0.5 + SH
    rgb = nodes.node("ShaderNodeSeparateXYZ", nodes.vector("ADD", graded(base), lift)).outputs
    alpha = nodes.math("MULTIPLY", nodes.node("FunctionNodeSeparateColor", base).outputs["Alpha"], opacity)
    color = nodes.out("FunctionNodeCombineColor", *rgb, nodes.math("MINIMUM", alpha, 1))
    geometry = nodes.store(geometry, BASE, color, "FLOAT_COLOR")
    scale = nodes.scaled(nodes.read("scale", "FLOAT_VECTOR"), size)
    return nodes.store(geometry, "scale", scale, "FLOAT_VECTOR")
