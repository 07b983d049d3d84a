"""The splats that an export writes: what the viewport shows of some objects, in the axes of a splat file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core.errors import UserError
from ...core.reshape import transformed
from ...core.splats import Splats, joined
from ...formats.refusals import Note
from ..captures.capture_objects import Y_DOWN_TO_Z_UP
from . import attributes, splat_objects

type Matrix = NDArray[np.float64]

NOTHING_SHOWN = "There are no splats to export. Select a splat object that shows some."


@dataclass(frozen=True)
class ExportParts:
    """Copied out of Blender's data, so that a thread can merge them."""

    parts: list[tuple[attributes.Columns, Matrix]]
    provenance: attributes.Provenance
    keeps_axes: bool  # whether the file's axes are those that the origin is given in

    @classmethod
    def read(cls, context: bpy.types.Context, original_coordinates: bool) -> "ExportParts":
        """The active object, or else the first, gives the original coordinates and the origin."""
        parts, owners = [], []
        read: dict[int, attributes.Columns] = {}
        for instance in _instances(context):
            address = instance.object.data.as_pointer()
            if address not in read:
                read[address] = splat_objects.read_columns(instance.object)
            parts.append((read[address], np.array(instance.matrix_world, np.float64)))
            owners.append(instance.object.original)
        if not any(len(columns["position"]) for columns, _ in parts):
            raise UserError(NOTHING_SHOWN)
        active = context.view_layer.objects.active
        main = active if active in owners else owners[0]
        original_to_world = np.array(main.matrix_world, np.float64)
        provenance = attributes.Provenance()
        if splat_objects.has_splats(main):  # rather than a mesh whose nodes make them
            original_to_world = original_to_world @ splat_objects.applied_matrix(main)
            provenance = splat_objects.read_provenance(main)
        to_file = np.linalg.pinv(
            original_to_world if original_coordinates else np.array(Y_DOWN_TO_Z_UP, float)
        )
        keeps_axes = np.array_equal(_snapped(to_file @ original_to_world)[:3, :3], np.eye(3))
        return cls(
            [(columns, _snapped(to_file @ matrix)) for columns, matrix in parts], provenance, keeps_axes
        )

    def merged(self, note: Note) -> Splats:
        parts = [
            transformed(attributes.from_columns(columns, self.provenance), matrix)
            for columns, matrix in self.parts
        ]
        if len({part.antialiased for part in parts}) > 1:
            note("Only some of the objects are anti-aliased, and a file is all one way: that of the largest.")
        splats = joined(parts)
        if self.keeps_axes or not splats.origin.any():
            return splats
        note("Turned or scaled splats lose their geo-referenced origin. Original Coordinates keeps it.")
        return replace(splats, origin=np.zeros(3))


def measure(context: bpy.types.Context) -> tuple[int, int, int]:
    """The numbers of objects and of splats, and the highest SH degree, without reading any."""
    objects = count = highest = 0
    for instance in _instances(context):
        cloud = instance.object.data
        objects, count = objects + 1, count + splat_objects.point_count(cloud)
        highest = max(highest, sum(name in cloud.attributes for name in attributes.HIGHER_SH))
    return objects, count, int(highest**0.5)


def _instances(context: bpy.types.Context) -> Iterator[bpy.types.DepsgraphObjectInstance]:
    """Those of the selected objects and their children or, if none has splats, all that are shown."""
    depsgraph = context.evaluated_depsgraph_get()
    selected = {
        each for obj in context.view_layer.objects.selected for each in (obj, *obj.children_recursive)
    }

    def shown() -> Iterator[tuple[bpy.types.Object, bpy.types.DepsgraphObjectInstance]]:
        for instance in depsgraph.object_instances:
            owner = (instance.parent or instance.object).original
            is_shown = instance.show_self and any(instance.matrix_world.to_scale())
            if splat_objects.has_splats(instance.object) and is_shown and owner.visible_get():
                yield owner, instance

    # An object that is cropped to nothing still counts as the user's choice.
    has_choice = any(map(splat_objects.has_splats, selected)) or any(
        owner in selected for owner, _ in shown()
    )
    return (instance for owner, instance in shown() if owner in selected or not has_choice)


def _snapped(matrix: Matrix) -> Matrix:
    """Blender's float32 leaves a quarter turn a little off, which would change untouched splats."""
    whole = np.rint(matrix)
    return whole if np.abs(matrix - whole).max() < 1e-6 and np.abs(whole[:3, :3]).any() else matrix
