"""The splats as they are seen, after modifiers, and the way back to the points that Blender selects."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core.splats import Splats
from ..transforms import moved_centres
from . import attributes, splat_objects
from .point_data import point_count, read_attribute, write_columns
from .splat_objects import SELECTION

type Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Seen:
    """An object's splats or an instance's, without their view-dependent colour."""

    splats: Splats
    to_world: NDArray[np.float64]
    sources: NDArray[np.intp]  # each splat's index in the data that is being edited, or -1

    @property
    def placed(self) -> tuple[Splats, NDArray[np.float64]]:
        return self.splats, self.to_world


def seen_splats(context: bpy.types.Context, edited: bpy.types.Object | None, *, others: bool) -> list[Seen]:
    """Returns the splats that `edited` shows after modifiers and, with `others`, those of all other visible
    objects.
    """
    if edited and edited.modifiers:
        moved_centres.number_splats(edited.data, context.evaluated_depsgraph_get())
    space = context.space_data if context.space_data and context.space_data.type == "VIEW_3D" else None
    found = []
    for instance in context.evaluated_depsgraph_get().object_instances:
        obj, host = instance.object, (instance.parent or instance.object).original
        if not (splat_objects.has_splats(obj) and instance.show_self and point_count(obj.data)):
            continue
        if host != edited and not (others and host.visible_get(viewport=space)):
            continue
        columns = splat_objects.read_columns(obj, attributes.WITHOUT_HIGHER_SH)
        splats = attributes.from_columns(columns, attributes.Provenance())
        sources = np.full(len(splats), -1)
        if host == edited and not host.modifiers and not instance.is_instance:
            sources = np.arange(len(splats))
        elif host == edited and moved_centres.SOURCE in obj.data.attributes:
            owners, indices = read_attribute(obj.data.attributes[moved_centres.SOURCE]).T
            sources = np.where(owners == host.data.session_uid, indices, sources)
        found.append(Seen(splats, np.array(instance.matrix_world, np.float64), sources))
    return found


def source_mask(seen: list[Seen], chosen: Sequence[Mask | NDArray[np.intp]], count: int) -> Mask:
    """Which of the data's `count` points the chosen splats came from."""
    mask = np.zeros(count + 1, bool)  # the extra last item takes the index -1, of splats from elsewhere
    for part, picks in zip(seen, chosen, strict=True):
        mask[part.sources[picks]] = True
    return mask[:-1]


def selected(obj: bpy.types.Object) -> Mask:
    """Returns the selection.

    With no selection attribute, all splats count in Edit Mode and none in Object Mode.
    """
    mask = splat_objects.read_selection(obj)
    return np.full(point_count(obj.data), obj.mode == "EDIT") if mask is None else mask


def select(obj: bpy.types.Object, mask: Mask, mode: str = "SET") -> int:
    """Combines `mask` with the selection as `mode` says, and returns how many splats are then selected."""
    if mode != "SET":
        old = selected(obj)
        mask = {"ADD": old | mask, "SUB": old & ~mask, "AND": old & mask, "XOR": old ^ mask}[mode]
    write_columns(obj.data, {SELECTION: mask}, {SELECTION: "BOOLEAN"})
    return int(np.count_nonzero(mask))


def shown(context: bpy.types.Context, obj: bpy.types.Object) -> Mask:
    """Returns a mask of the object's own points that its modifiers do not remove."""
    if not obj.modifiers:
        return np.ones(point_count(obj.data), bool)
    seen = seen_splats(context, obj, others=False)
    return source_mask(seen, [np.arange(len(part.splats)) for part in seen], point_count(obj.data))
