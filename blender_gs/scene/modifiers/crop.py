"""The Crop modifier: keeps the splats whose centres lie inside, or outside, another object."""

import bpy
import numpy as np
from mathutils import Matrix

from ...framing.subject import Subject
from .node_builder import Nodes, add_modifier, settings_of
from .node_graph import Socket, Value

ROLE = "Crop"
EMPTY_DISPLAYS = {"Box": "CUBE", "Sphere": "SPHERE"}
SHAPES = (*EMPTY_DISPLAYS, "Mesh")
ROOM = 0.08  # round the subject, in its radii
MOST_CROSSINGS = 64
# Along no axis or diagonal, so that it does not run in a modelled face or through rows of edges.
RAY = (0.3178, 0.5413, 0.7785)
_WALK, _WALKING = "gs_crop_walk", "gs_crop_walking"


def new_shape(obj: bpy.types.Object, shape: str) -> bpy.types.Object:
    empty = bpy.data.objects.new(f"{obj.name} Crop", None)
    empty.empty_display_type, empty.show_in_front = EMPTY_DISPLAYS[shape], True
    obj.users_collection[0].objects.link(empty)
    return empty


def fit_shape(empty: bpy.types.Object, subject: Subject) -> None:
    """Puts a new shape round the subject, and round the piece of floor that it stands on."""
    centre, sizes = subject.centre, subject.half_sizes + ROOM * subject.radius
    if subject.floor and subject.is_distinct:
        lacking = max(subject.floor.heights(centre) + subject.floor.thickness - sizes[2], 0)
        centre, sizes = centre - subject.up * lacking / 2, sizes + np.array([0, 0, lacking / 2])
    if empty.empty_display_type == EMPTY_DISPLAYS["Sphere"]:
        reach = np.quantile(np.linalg.norm(subject.points - centre, axis=1), 0.998) + ROOM * subject.radius
        sizes = np.full(3, max(reach, sizes.max()))
    empty.matrix_basis = Matrix.LocRotScale(centre, Matrix(subject.axes), sizes)


def add_crop(
    obj: bpy.types.Object, shape: str, bounds: bpy.types.Object | None, *, invert: bool
) -> bpy.types.Modifier:
    """Adds the modifier.

    A shape with no parent becomes the splats' child, to follow when they are moved or levelled.
    """
    if bounds and bounds.is_editable and not bounds.parent and obj not in bounds.children_recursive:
        bounds.parent, bounds.matrix_parent_inverse = obj, obj.matrix_world.inverted_safe()
    modifier = add_modifier(obj, ROLE, _build)
    settings = settings_of(modifier)
    settings["Shape"].value, settings["Object"].value, settings["Keep Outside"].value = shape, bounds, invert
    return modifier


def _build(nodes: Nodes) -> Socket:
    geometry = nodes.input("Geometry", "Geometry")
    shape = nodes.input("Shape", "Menu", description="A box or sphere spans -1 to 1 along the object's axes")
    bounds = nodes.input("Object", "Object", description="What to crop by. Move, scale and animate it freely")
    invert = nodes.input(
        "Keep Outside",
        "Bool",
        description="Hide the splats inside the shape, and keep those outside",
        force_non_field=True,
    )

    # The test runs in the crop object's own space, so that a mesh's BVH is not rebuilt when it moves.
    placed = nodes.node("GeometryNodeObjectInfo", bounds, transform_space="RELATIVE").outputs
    inverse, has_volume = nodes.node("FunctionNodeInvertMatrix", placed["Transform"]).outputs
    point = nodes.out("FunctionNodeTransformPoint", nodes.out("GeometryNodeInputPosition"), inverse)

    def cropped(points: Socket, inside: Socket) -> Socket:
        gone = nodes.logic("XNOR", nodes.logic("AND", inside, has_volume), invert)
        return nodes.out("GeometryNodeDeleteGeometry", points, gone)

    in_sphere = nodes.math("LESS_THAN", nodes.vector("LENGTH", point), 1)
    mesh = nodes.node("GeometryNodeObjectInfo", bounds).outputs["Geometry"]
    by_mesh = cropped(*_winding(nodes, geometry, point, nodes.out("GeometryNodeRealizeInstances", mesh)))
    for name in (_WALK, _WALKING):
        by_mesh = nodes.out("GeometryNodeRemoveAttribute", by_mesh, None, name)

    menu = nodes.tree.nodes.new("GeometryNodeMenuSwitch")
    menu.enum_items.clear()
    for name in SHAPES:
        menu.enum_items.new(name)
    in_box = _within(nodes, point, (-1, -1, -1), (1, 1, 1))
    nodes.feed(menu, shape, cropped(geometry, in_box), cropped(geometry, in_sphere), by_mesh)
    nodes.tree.interface.items_tree["Shape"].default_value = SHAPES[0]
    # An empty Object input gives an invertible matrix and yet a scale of zero.
    is_missing = nodes.logic("NIMPLY", has_volume, nodes.vector("LENGTH", placed["Scale"]))
    return nodes.either(is_missing, geometry, menu.outputs[0])


def _within(nodes: Nodes, point: Socket, low: Value, high: Value) -> Socket:
    def is_ordered(first: Value, second: Value) -> Socket:
        settings = {"data_type": "VECTOR", "mode": "ELEMENT", "operation": "LESS_EQUAL"}
        return nodes.out("FunctionNodeCompare", first, second, **settings)

    return nodes.logic("AND", is_ordered(low, point), is_ordered(point, high))


def _winding(nodes: Nodes, geometry: Socket, point: Socket, mesh: Socket) -> tuple[Socket, Socket]:
    """Computes each point's winding number: the faces that a ray leaves by, less those that it enters by.

    Unlike the nearest face's side, that holds for a mesh that is inside out, or whose parts overlap.
    """
    _, low, high = nodes.node("GeometryNodeBoundBox", mesh).outputs
    diagonal = nodes.vector("DISTANCE", low, high)
    geometry = nodes.store(geometry, _WALKING, _within(nodes, point, low, high), "BOOLEAN")

    start, end = (nodes.tree.nodes.new(f"GeometryNodeRepeat{side}") for side in ("Input", "Output"))
    start.pair_with_output(end)
    nodes.feed(start, MOST_CROSSINGS, geometry)
    # The distance that each ray has gone, its count so far, and whether its last step met a face.
    gone, count, hit = nodes.node("ShaderNodeSeparateXYZ", nodes.read(_WALK, "FLOAT_VECTOR")).outputs
    source = nodes.vector("MULTIPLY_ADD", RAY, gone, point)
    cast = nodes.node(
        "GeometryNodeRaycast", mesh, None, None, source, RAY, nodes.math("MULTIPLY", diagonal, 2)
    ).outputs
    walk = nodes.out(
        "ShaderNodeCombineXYZ",
        nodes.math("ADD", gone, nodes.math("MULTIPLY_ADD", diagonal, 1e-5, cast["Hit Distance"])),
        nodes.math("ADD", count, nodes.math("SIGN", nodes.vector("DOT_PRODUCT", cast["Hit Normal"], RAY))),
        cast["Is Hit"],
    )
    walking = nodes.read(_WALKING, "BOOLEAN")
    stepped = nodes.store(start.outputs["Geometry"], _WALK, walk, "FLOAT_VECTOR", where=walking)
    nodes.feed(end, nodes.store(stepped, _WALKING, hit, "BOOLEAN", where=walking))
    # With some faces flipped, only whether the count is odd means anything.
    modulus = nodes.math("MULTIPLY_ADD", _has_agreeing_normals(nodes, mesh), MOST_CROSSINGS, 2)
    return end.outputs[0], nodes.math("MODULO", nodes.math("ABSOLUTE", count), modulus)


def _has_agreeing_normals(nodes: Nodes, mesh: Socket) -> Socket:
    """Tests whether a closed mesh's normals are consistent, in which case their area-weighted sum is zero."""

    def total(value: Socket, data_type: str) -> Socket:
        node = nodes.node(
            "GeometryNodeAttributeStatistic", mesh, None, value, data_type=data_type, domain="FACE"
        )
        return node.outputs["Sum"]

    area = nodes.out("GeometryNodeInputMeshFaceArea")
    rest = total(nodes.scaled(nodes.out("GeometryNodeInputNormal"), area), "FLOAT_VECTOR")
    return nodes.math(
        "LESS_THAN", nodes.vector("LENGTH", rest), nodes.math("MULTIPLY", total(area, "FLOAT"), 1e-4)
    )
