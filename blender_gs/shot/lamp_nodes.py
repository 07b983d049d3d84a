"""The compositor's nodes that carry the added light from the lit surfaces over to the splats.

Those surfaces are rough. Where one lies at the splats' depth, its pixel is used as it is. Along outlines and
on twigs it does not, and the light is taken from nearby pixels: from the nearer ones if the splats lie before
the surface, and from the farther ones if they lie behind it. A plain blur would give every outline a halo.
"""

from typing import NamedTuple

import bpy

from ..scene.modifiers.node_graph import Graph, Socket

SAME_DEPTH = (0.06, 0.14)  # by how much of the depth the two may differ: fully trusted, and not at all
FILL_RADIUS = 0.012  # of the frame's width
WIDER, WIDE_SHARE = 4, 0.2  # a second radius, as a multiple of that, and its weight
DEPTH_POWER = 6  # how strongly the nearer or the farther pixels are preferred
DOUBTED = 0.002  # the weight of a pixel that is not trusted, which counts where there is no better one
FARTHEST = 1e5  # keeps that power of a depth within a float
SKY_MARGIN = 0.5  # A depth is along the camera's axis, so it is less than the sky's distance.


class Lamps(NamedTuple):
    brightness: float  # of the captured light
    reach: float  # of the proxy, or zero without one. All depths beyond it count as the backdrop's.
    sky_distance: float  # or zero, if no splats are marked as sky


def added_light(
    graph: Graph, given: bpy.types.NodeOutputs, lamps: Lamps, *, denoises: bool, is_blurred: bool
) -> Socket:
    """Builds the nodes that give the added light at each pixel, as a multiple of the captured light."""
    light = given["Lamps"]
    coverage = graph.node("CompositorNodeSeparateColor", light).outputs["Alpha"]
    if denoises:
        light = graph.out("CompositorNodeDenoise", light, None, None, True, "None", "Fast")
    splats, surface = (
        graph.math("MINIMUM", given[name], lamps.reach or FARTHEST) for name in ("Splat Depth", "Lamp Depth")
    )
    nearness = graph.math("DIVIDE", splats, surface)
    mismatch = graph.math("ABSOLUTE", graph.math("SUBTRACT", nearness, 1))
    trust = graph.out("ShaderNodeMapRange", mismatch, *SAME_DEPTH, 1, 0, interpolation_type="SMOOTHSTEP")
    trust = graph.math("MULTIPLY", trust, graph.math("GREATER_THAN", coverage, 0.99))
    if not is_blurred:  # A pixel next to an outline mixes the light of both its sides.
        trust = graph.out("CompositorNodeDilateErode", trust, -1, "Steps")

    width = graph.out("ShaderNodeSeparateXYZ", graph.out("CompositorNodeImageInfo", given["Lamps"]))
    radius = graph.math("MAXIMUM", graph.math("MULTIPLY", width, FILL_RADIUS), 3)

    near, far = (
        _spread(graph, light, coverage, graph.math("POWER", surface, power), trust, radius)
        for power in (-DEPTH_POWER, DEPTH_POWER)
    )
    # The mean is of inverse depths, so that empty pixels hardly count.
    around = graph.out("CompositorNodeBlur", graph.math("DIVIDE", 1, surface), radius)
    is_before = graph.math("LESS_THAN", graph.math("MULTIPLY", splats, around), 1)
    light = graph.mix(trust, graph.mix(is_before, far, near, "VECTOR"), light, "VECTOR")
    share: Socket | float = 1 / lamps.brightness
    if lamps.sky_distance:
        is_near = graph.math("LESS_THAN", given["Splat Depth"], SKY_MARGIN * lamps.sky_distance)
        share = graph.math("MULTIPLY", is_near, share)
    return graph.vector("MULTIPLY", graph.vector("MAXIMUM", light, 0), share)


def _spread(
    graph: Graph, light: Socket, coverage: Socket, preference: Socket, trust: Socket, radius: Socket
) -> Socket:
    """The weighted mean of the light around each pixel. Where little is trusted, a wider mean takes over."""
    weight = graph.math("MULTIPLY", graph.math("MAXIMUM", trust, DOUBTED), preference)
    weighted = graph.vector("MULTIPLY", light, weight), graph.math("MULTIPLY", coverage, weight)
    close = graph.out(
        "CompositorNodeBlur", graph.out("CompositorNodeSetAlpha", *weighted, "Replace Alpha"), radius
    )
    small = _scaled(graph, close, 1 / WIDER)
    wide = _scaled(graph, graph.out("CompositorNodeBlur", small, radius), WIDER)
    close_weight, wide_weight = (
        graph.node("CompositorNodeSeparateColor", each).outputs["Alpha"] for each in (close, wide)
    )
    total = graph.math("ADD", close_weight, graph.math("MULTIPLY", wide_weight, WIDE_SHARE))
    return graph.vector(
        "DIVIDE", graph.vector("ADD", close, graph.vector("MULTIPLY", wide, WIDE_SHARE)), total
    )


def _scaled(graph: Graph, picture: Socket, factor: float) -> Socket:
    node = graph.node("CompositorNodeScale", picture)
    for axis in "XY":
        node.inputs[axis].default_value, node.inputs[f"Extension {axis}"].default_value = factor, "Extend"
    return node.outputs[0]
