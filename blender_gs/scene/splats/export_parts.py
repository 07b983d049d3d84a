"""The splats that an export writes: what the viewport shows of some objects, in the axes of a splat file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core.errors import UserError
from ...core.reshape import transformed
from ...core.splats import Splats, joined
from ...core.spool import Spool
from ...formats.pieces import LazySplats
from ...formats.refusals import Note
from ..captures.capture_objects import Y_DOWN_TO_Z_UP
from . import attributes, splat_objects
from .spooled_cloud import SpooledCloud

type Matrix = NDArray[np.float64]

NOTHING_SHOWN = "There are no splats to export. Select a splat object that shows some."


@dataclass(frozen=True)
class ExportParts:
    """Copied out of Blender's data, so that a thread can merge them."""

    parts: list[tuple[SpooledCloud, Matrix]]
    provenance: attributes.Provenance

    @classmethod
    def read(
        cls, context: bpy.types.Context, original_coordinates: bool, folder: Path | None = None
    ) -> "ExportParts":
        """Copies the splats to export.

        The original coordinates and the origin are the active object's, or else the first's.

        `folder` is the export's own, where a large copy is spooled to disk.
        """
        spool, parts, owners = Spool(folder), [], []
        read: dict[int, SpooledCloud] = {}
        for instance in _instances(context):
            address = instance.object.data.as_pointer()
            if address not in read:
                read[address] = SpooledCloud(splat_objects.each_column(instance.object), spool)
            parts.append((read[address], np.array(instance.matrix_world, np.float64)))
            owners.append(instance.object.original)
        if not (parts := [(cloud, matrix) for cloud, matrix in parts if cloud.size]):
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
        return cls([(cloud, _snapped(to_file @ matrix)) for cloud, matrix in parts], provenance)

    def merged(self, note: Note) -> LazySplats:
        """Returns the parts as one model, one after another, at the highest SH degree of any."""
        clouds = [cloud for cloud, _ in self.parts]
        kinds = {cloud: _is_antialiased(cloud) for cloud in set(clouds)}
        if len(set(kinds.values())) > 1:
            note("Only some of the objects are anti-aliased, and a file is all one way: that of most splats.")
        # How much a splat fades depends on the view, so no change of its values can stand in for the flag.
        antialiased = sum(cloud.size if kinds[cloud] else -cloud.size for cloud in clouds) > 0
        names = {name for cloud in clouds for name in cloud.rows}
        degree = int(
            max((at for at, name in enumerate(attributes.HIGHER_SH, 1) if name in names), default=0) ** 0.5
        )
        starts = np.cumsum([0, *(cloud.size for cloud in clouds)])

        def take(part: slice) -> Splats:
            pieces = []
            for index in range(starts.searchsorted(part.start, "right") - 1, starts.searchsorted(part.stop)):
                cloud, matrix = self.parts[index]
                rows = slice(max(part.start - starts[index], 0), min(part.stop - starts[index], cloud.size))
                piece = attributes.from_columns(cloud.read(rows), self.provenance)
                pieces.append(transformed(piece, matrix).with_sh_degree(degree))
            whole = joined(pieces)
            return replace(
                whole, antialiased=antialiased, sky=whole.is_sky if attributes.SKY in names else None
            )

        return LazySplats(int(starts[-1]), take)


def measure(context: bpy.types.Context) -> tuple[int, int, int]:
    """The numbers of objects and of splats, and the highest SH degree, without reading any."""
    objects = count = highest = 0
    for instance in _instances(context):
        cloud = instance.object.data
        objects, count = objects + 1, count + splat_objects.point_count(cloud)
        highest = max(highest, sum(name in cloud.attributes for name in attributes.HIGHER_SH))
    return objects, count, int(highest**0.5)


def _instances(context: bpy.types.Context) -> Iterator[bpy.types.DepsgraphObjectInstance]:
    """Yields the splat instances of the selected objects and their children or, if those have none, all shown
    ones.
    """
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


def _is_antialiased(cloud: SpooledCloud) -> bool:
    name = attributes.ANTIALIASED
    return name in cloud.rows and attributes.is_mostly_set(cloud.fill(np.empty(cloud.size, bool), name))


def _snapped(matrix: Matrix) -> Matrix:
    """Rounds a matrix that is within float32 error of whole numbers, so that a quarter turn changes no
    splat's bits.
    """
    whole = np.rint(matrix)
    return whole if np.abs(matrix - whole).max() < 1e-6 and np.abs(whole[:3, :3]).any() else matrix
