"""A new lattice or curve round a subject, which deforms nothing until it is edited."""

import bpy
import numpy as np
from mathutils import Matrix

from ...framing.subject import Subject

ROOM = 1.1
POINTS = 4  # along the subject's longest side


def new_deformer(obj: bpy.types.Object, kind: str, subject: Subject) -> bpy.types.Object:
    """Makes a LATTICE or a CURVE. It becomes the splats' child, to follow when they are moved."""
    name, place = f"{obj.name} {kind.title()}", np.eye(4)
    if kind == "LATTICE":
        data = bpy.data.lattices.new(name)
        counts = np.rint(POINTS * subject.half_sizes / subject.half_sizes.max()).clip(3).astype(int)
        data.points_u, data.points_v, data.points_w = counts
        place[:3, :3], place[:3, 3] = subject.axes * 2 * ROOM * subject.half_sizes, subject.centre
    else:
        # The Curve modifier lays the curve's own X axis along it, from its first point on.
        longest = int(subject.half_sizes.argmax())
        length = 2 * ROOM * subject.half_sizes[longest]
        place[:3, :3] = np.roll(subject.axes, -longest, axis=1)
        place[:3, 3] = subject.centre - place[:3, 0] * length / 2
        data = _straight_curve(name, length)
    deformer = bpy.data.objects.new(name, data)
    deformer.matrix_basis, deformer.show_in_front = Matrix(place), True
    deformer.parent, deformer.matrix_parent_inverse = obj, obj.matrix_world.inverted_safe()
    obj.users_collection[0].objects.link(deformer)
    return deformer


def _straight_curve(name: str, length: float) -> bpy.types.Curve:
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions, curve.use_path, curve.resolution_u = "3D", True, 32
    points = curve.splines.new("BEZIER").bezier_points
    points.add(POINTS - 1)
    for point, x in zip(points, np.linspace(0, length, POINTS), strict=True):
        point.co = x, 0, 0
        point.handle_left_type = point.handle_right_type = "AUTO"
    return curve
