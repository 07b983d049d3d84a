"""The Deform modifier: moves splats as their cage has moved, and stretches and turns them to match.

A splat's shape goes through the deformation's derivative at its centre. Its view-dependent colour turns by
that derivative's rotation, as it does under an object's transform.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core.constants import MAX_SH_DEGREE
from ...core.reshape import sh_basis
from ..splats.attributes import HIGHER_SH
from . import cage
from .node_builder import Nodes, add_modifier, settings_of
from .node_graph import Socket

ROLE = "Deform"
STRIDES = (cage.SIDE**2, cage.SIDE, 1)
AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


def add_deform(obj: bpy.types.Object, its_cage: bpy.types.Object) -> bpy.types.Modifier:
    modifier = add_modifier(obj, ROLE, _build, asset="Bends Gaussian splats by a lattice, curve or armature")
    settings_of(modifier)["Cage"].value = its_cage
    return modifier


def _build(nodes: Nodes) -> Socket:
    geometry = nodes.input("Geometry", "Geometry")
    factor = nodes.factor("Factor", 1, "How much of the deformation is applied")
    turns_colors = nodes.input(
        "Turn Reflections",
        "Bool",
        default_value=True,
        description="Also turn the colors that change with the view. Playback is faster without",
        force_non_field=True,
    )
    grid = nodes.input("Cage", "Object", description="The grid that the Splats panel's Deform button makes")

    mesh = nodes.node("GeometryNodeObjectInfo", grid).outputs["Geometry"]
    from_cage = nodes.out("GeometryNodeObjectInfo", grid, transform_space="RELATIVE")
    to_cage = nodes.out("FunctionNodeInvertMatrix", from_cage)
    point = nodes.out("FunctionNodeTransformPoint", nodes.out("GeometryNodeInputPosition"), to_cage)
    shift, slopes = _displacement(nodes, mesh, point)
    columns = (
        nodes.vector("MULTIPLY_ADD", slope, factor, axis) for slope, axis in zip(slopes, AXES, strict=True)
    )
    derivative = _product(nodes, from_cage, _matrix(nodes, columns), to_cage)
    shift = nodes.out("FunctionNodeTransformDirection", nodes.scaled(shift, factor), from_cage)

    rotation, scale = nodes.read("rotation", "QUATERNION"), nodes.read("scale", "FLOAT_VECTOR")
    shape = _product(nodes, derivative, nodes.out("FunctionNodeCombineTransform", None, rotation, scale))
    axes, scale, _ = nodes.node("FunctionNodeMatrixSVD", shape).outputs
    # Two axes, since all three may be left-handed.
    z, x = (nodes.out("FunctionNodeTransformDirection", AXES[index], axes) for index in (2, 0))
    rotation = nodes.out("FunctionNodeAxesToRotation", z, x)
    moved, (shift, scale, rotation, derivative) = nodes.capture(
        geometry, [("VECTOR", shift), ("VECTOR", scale), ("ROTATION", rotation), ("MATRIX", derivative)]
    )
    moved = nodes.out("GeometryNodeSetPosition", moved, None, None, shift)
    moved = nodes.store(
        nodes.store(moved, "scale", scale, "FLOAT_VECTOR"), "rotation", rotation, "QUATERNION"
    )
    moved = nodes.either(turns_colors, _with_turned_colors(nodes, moved, derivative), moved)

    count = nodes.out("GeometryNodeAttributeDomainSize", mesh)
    return nodes.either(nodes.math("COMPARE", count, cage.SIDE**3, 0.5), moved, geometry)


def _displacement(nodes: Nodes, mesh: Socket, point: Socket) -> tuple[Socket, list[Socket]]:
    """Returns the cage's displacement at a point, by trilinear interpolation, and its derivative along each
    axis.
    """

    def at(value: Socket, index: Socket | int) -> Socket:
        return nodes.out("GeometryNodeSampleIndex", mesh, value, index, data_type="FLOAT_VECTOR")

    rest, centre, radius = (
        nodes.read(name, "FLOAT_VECTOR") for name in (cage.REST, cage.CENTRE, cage.RADIUS)
    )
    centre, radius = at(centre, 0), at(radius, 0)

    def unwarped(place: Socket) -> Socket:
        """The inverse of sinh. Its sign is set aside, because the logarithm would cancel below zero."""
        offset = nodes.vector("DIVIDE", nodes.vector("SUBTRACT", place, centre), radius)
        root = nodes.vector("POWER", nodes.vector("MULTIPLY_ADD", offset, offset, 1), 0.5)
        sums = nodes.components(nodes.vector("ADD", nodes.vector("ABSOLUTE", offset), root))
        logs = nodes.out("ShaderNodeCombineXYZ", *(nodes.math("LOGARITHM", each, np.e) for each in sums))
        return nodes.vector("MULTIPLY", logs, nodes.vector("SIGN", offset))

    low, high = (unwarped(at(rest, index)) for index in (0, cage.SIDE**3 - 1))
    share = nodes.vector(
        "DIVIDE", nodes.vector("SUBTRACT", unwarped(point), low), nodes.vector("SUBTRACT", high, low)
    )
    cell = nodes.vector("FLOOR", nodes.scaled(share, cage.SIDE - 1))
    cell = nodes.vector("MINIMUM", nodes.vector("MAXIMUM", cell, 0), cage.SIDE - 2)
    first = nodes.vector("DOT_PRODUCT", cell, STRIDES)
    corners = [
        nodes.math("ADD", first, int(np.dot(steps, STRIDES))) for steps in itertools.product((0, 1), repeat=3)
    ]
    start = at(rest, corners[0])
    size = nodes.vector("SUBTRACT", at(rest, corners[-1]), start)
    within = nodes.components(nodes.vector("DIVIDE", nodes.vector("SUBTRACT", point, start), size))
    lengths = nodes.components(size)

    def halved(values: list[Socket], axis: int) -> tuple[list[Socket], list[Socket]]:
        """Interpolated along the last axis that is left, and their differences along it."""
        steps = [nodes.vector("SUBTRACT", *pair) for pair in zip(values[1::2], values[::2], strict=True)]
        pairs = zip(steps, values[::2], strict=True)
        return [nodes.vector("MULTIPLY_ADD", step, within[axis], value) for step, value in pairs], steps

    moves = nodes.vector("SUBTRACT", nodes.out("GeometryNodeInputPosition"), rest)
    values = [at(moves, corner) for corner in corners]
    differences: list[list[Socket]] = []
    for axis in (2, 1, 0):
        values, steps = halved(values, axis)
        differences = [steps, *(halved(each, axis)[0] for each in differences)]
    slopes = [
        nodes.vector("DIVIDE", step, length) for (step,), length in zip(differences, lengths, strict=True)
    ]
    return values[0], slopes


def _with_turned_colors(nodes: Nodes, geometry: Socket, derivative: Socket) -> Socket:
    """Rotates the SH.

    Each band is evaluated in a few rotated directions, which determine its new coefficients.
    """
    left, _, right = nodes.node("FunctionNodeMatrixSVD", derivative).outputs
    turn_back = _product(nodes, right, nodes.out("FunctionNodeTransposeMatrix", left))
    source = geometry
    geometry, (turn_back,) = nodes.capture(geometry, [("MATRIX", turn_back)])
    for degree in range(1, MAX_SH_DEGREE + 1):
        names = HIGHER_SH[degree**2 - 1 : (degree + 1) ** 2 - 1]
        old = [nodes.read(name, "FLOAT_VECTOR") for name in names]
        monomials, to_polynomial, directions, from_values = _band(degree)
        weights = [_combination(nodes, row, old) for row in to_polynomial]
        values = []
        for direction in directions:
            turned = nodes.out("FunctionNodeTransformDirection", tuple(direction), turn_back)
            values.append(
                _polynomial(nodes, dict(zip(monomials, weights, strict=True)), nodes.components(turned))
            )
        changed, values = nodes.capture(geometry, [("VECTOR", value) for value in values])
        for name, row in zip(names, from_values, strict=True):
            changed = nodes.store(changed, name, _combination(nodes, row, values), "FLOAT_VECTOR")
        exists = nodes.out("GeometryNodeSampleIndex", source, old[0].node.outputs[1], 0, data_type="BOOLEAN")
        geometry = nodes.either(exists, changed, geometry)
    return geometry


def _band(
    degree: int,
) -> tuple[list[tuple[int, ...]], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Returns what is needed to rotate one SH band.

    That is its monomials (as tuples of axes), the matrix from its coefficients to theirs, directions that
    tell its functions apart, and the matrix from its values in those directions to its coefficients.
    """
    monomials = list(itertools.combinations_with_replacement(range(3), degree))
    # A cube's axes and diagonals, which leave many zeros in the matrices and so save nodes.
    steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)], float)
    steps = steps[np.abs(steps).sum(axis=1).argsort(kind="stable")]
    directions = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    basis = np.asarray(sh_basis(directions)[:, degree**2 : (degree + 1) ** 2], np.float64)
    powers = np.column_stack([directions[:, list(axes)].prod(axis=1) for axes in monomials])
    chosen: list[int] = []
    for index in range(len(directions)):
        if np.linalg.matrix_rank(basis[[*chosen, index]], tol=1e-6) > len(chosen):
            chosen.append(index)
    inverse = np.asarray(np.linalg.inv(basis[chosen]), np.float64)
    return monomials, np.linalg.lstsq(powers, basis)[0], directions[chosen], inverse


def _polynomial(nodes: Nodes, weights: dict[tuple[int, ...], Socket], xyz: Sequence[Socket]) -> Socket:
    """By Horner's rule. A key names the axes that its weight is multiplied by."""
    total: Socket | int = 0
    for axis in sorted({axes[0] for axes in weights}):
        rest = {axes[1:]: weight for axes, weight in weights.items() if axes[0] == axis}
        inner = rest[()] if () in rest else _polynomial(nodes, rest, xyz)
        total = nodes.vector("MULTIPLY_ADD", inner, xyz[axis], total)
    return total


def _combination(nodes: Nodes, factors: NDArray[np.float64], vectors: Sequence[Socket]) -> Socket:
    total: Socket | int = 0
    for factor, vector in zip(factors, vectors, strict=True):
        if abs(factor) > 1e-9:
            total = nodes.vector("MULTIPLY_ADD", vector, float(factor), total)
    return total


def _matrix(nodes: Nodes, columns: Iterable[Socket]) -> Socket:
    entries = (entry for column in columns for entry in (*nodes.components(column), 0))
    return nodes.out("FunctionNodeCombineMatrix", *entries)


def _product(nodes: Nodes, *matrices: Socket) -> Socket:
    return functools.reduce(functools.partial(nodes.out, "FunctionNodeMatrixMultiply"), matrices)
