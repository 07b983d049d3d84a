"""Completes Edit Mode's Rotate and Scale, and nodes such as Transform Geometry, which move centres alone.

While either is in use, each splat carries a mark: where it was, and a digest of its rotation. Splats that
have left their marks by one affine map, and were not turned, get that map's shapes and colours too. The
marks are attributes, so undo and every node take them along.
"""

import ctypes
import itertools
from collections import defaultdict

import bpy
import numpy as np
from numpy.typing import NDArray

from ...editing.fitting import linear_part
from ..splats.attributes import Columns
from ..splats.point_data import (
    Piece,
    point_count,
    read_attribute,
    reshape_columns,
    reshape_points,
    write_columns,
)
from ..splats.undo_memory import history

MARK = ".gs_mark"
SOURCE = ".gs_source"  # the point cloud's session_uid and the splat's index, to trace it through modifiers
TYPES = {MARK: "FLOAT4", SOURCE: "INT32_2D"}
MOVING_NODES = {"GeometryNodeTransform", "GeometryNodeRealizeInstances", "GeometryNodeObjectInfo"}
OWN_NODES_KEY = "gs_role"
SHORTEST_COPY = 3  # the least mean length of a copy; shorter runs mean that nodes shuffled the splats
# Nodes that also bend or jitter the centres may leave them this far from a map, as a share of their spread.
DEFORMATION = 0.1


def has_moving_nodes(obj: bpy.types.Object) -> bool:
    trees = [modifier.node_group for modifier in obj.modifiers if modifier.type == "NODES"]
    for tree in trees:  # nested groups are appended as it runs
        for node in tree.nodes if tree and OWN_NODES_KEY not in tree else ():
            if node.bl_idname in MOVING_NODES:
                return True
            if node.type == "GROUP" and node.node_tree not in trees:
                trees.append(node.node_tree)
    return False


def moved_by_nodes(clouds: set[bpy.types.PointCloud]) -> set[bpy.types.PointCloud]:
    """Returns the clouds that an object with moving nodes owns or refers to, however indirectly, hidden or
    not.
    """
    reached = [obj for obj in bpy.data.objects if obj.modifiers and has_moving_nodes(obj)] if clouds else []
    if not reached:
        return set()
    kinds, used_by = {"OBJECT", "COLLECTION", "NODETREE"}, defaultdict(list)
    for data, users in bpy.data.user_map(key_types=kinds, value_types=kinds).items():
        for user in users:
            used_by[user].append(data)
    for data in reached:  # the list grows as it runs
        reached += used_by.pop(data, ())
    return {data.data for data in reached if isinstance(data, bpy.types.Object)} & clouds


def add_missing_marks(cloud: bpy.types.PointCloud) -> None:
    if MARK not in cloud.attributes:
        _write(cloud, MARK, _marks(_placement(cloud)))
    if SOURCE not in cloud.attributes:
        _write(cloud, SOURCE, _sources(cloud))


def complete_columns(cloud: bpy.types.PointCloud, columns: Columns) -> None:
    """Updates the shapes in `columns`, which were read from splats that nodes have moved."""
    if MARK in cloud.attributes and (pieces := _pieces(cloud, columns, by_selection=False)):
        reshape_columns(columns, pieces)


def complete(
    cloud: bpy.types.PointCloud, depsgraph: bpy.types.Depsgraph, *, keep_marks: bool, by_selection: bool
) -> bool:
    """Updates an object's own splats after Edit Mode or Apply Modifier moved them.

    Returns whether any data changed.
    """
    seen, pieces = cloud.evaluated_get(depsgraph), []
    if not keep_marks and MARK not in cloud.attributes:
        return False
    columns = _placement(seen)
    marks = _marks(columns)
    if MARK in seen.attributes:
        if keep_marks and np.array_equal(
            marks.view(np.int32), read_attribute(seen.attributes[MARK]).view(np.int32)
        ):
            return False
        pieces = _pieces(seen, columns, by_selection=by_selection)
    if pieces:
        reshape_points(cloud, pieces)
        history.note_rewrite(cloud)
        marks = _marks(_placement(cloud))
    if keep_marks:
        _write(cloud, MARK, marks)
    else:
        cloud.attributes.remove(cloud.attributes[MARK])
    return True


def mark_afresh(cloud: bpy.types.PointCloud) -> None:
    """Resets the marks, after a change that has updated the shapes itself."""
    if MARK in cloud.attributes:
        _write(cloud, MARK, _marks(_placement(cloud)))


def renew_marks(cloud: bpy.types.PointCloud) -> None:
    """Resets the marks and the source indices, after all the splats have been replaced."""
    mark_afresh(cloud)
    if SOURCE in cloud.attributes:
        _write(cloud, SOURCE, _sources(cloud))


def number_splats(cloud: bpy.types.PointCloud, depsgraph: bpy.types.Depsgraph) -> bool:
    """Brings the SOURCE attribute up to date, and returns whether it had to."""
    sources = _sources(cloud)
    present = cloud.evaluated_get(depsgraph).attributes.get(SOURCE)
    if present and np.array_equal(read_attribute(present), sources):
        return False
    _write(cloud, SOURCE, sources)
    return True


def _write(cloud: bpy.types.PointCloud, name: str, values: NDArray[np.float32] | NDArray[np.int32]) -> None:
    write_columns(cloud, {name: values}, TYPES)
    if (cloud.library or cloud.override_library) and len(values):
        # Blender lets a script change linked data until the file is closed, but foreach_set skips it.
        first, last = (cloud.attributes[name].data[index].as_pointer() for index in (0, -1))
        assert last - first == values.nbytes - values[0].nbytes
        ctypes.memmove(first, np.ascontiguousarray(values).ctypes.data, values.nbytes)


def _sources(cloud: bpy.types.PointCloud) -> NDArray[np.int32]:
    sources = np.full((point_count(cloud), 2), cloud.session_uid, np.int32)
    sources[:, 1] = np.arange(len(sources))
    return sources


def _placement(cloud: bpy.types.PointCloud) -> Columns:
    return {name: read_attribute(cloud.attributes[name]) for name in ("position", "rotation")}


def _marks(columns: Columns) -> NDArray[np.float32]:
    return np.column_stack([columns["position"], _digests(columns["rotation"])])


def _digests(rotations: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns a number for each rotation.

    It is positive, unlike the zero that Blender fills in for joined points.
    """
    w, x, y, z = rotations.T
    return np.asarray(9 + w + 1.37 * x + 1.91 * y + 2.63 * z)


def _pieces(cloud: bpy.types.PointCloud, columns: Columns, *, by_selection: bool) -> list[Piece]:
    marks, positions = read_attribute(cloud.attributes[MARK]), columns["position"]
    groups: list[slice | NDArray[np.intp]] = [slice(0, len(marks))]
    if by_selection:
        if selection := cloud.attributes.get(".selection"):
            groups = [np.flatnonzero(read_attribute(selection))]
    elif SOURCE in cloud.attributes:
        # Realize Instances and Join Geometry put each copy's splats one after another.
        owners, indices = read_attribute(cloud.attributes[SOURCE]).T
        starts = (
            np.flatnonzero((owners[1:] != owners[:-1]) | ((indices[1:] <= indices[:-1]) & (owners[1:] > 0)))
            + 1
        )
        if len(starts) * SHORTEST_COPY < max(len(marks), 1000):
            groups = list(itertools.starmap(slice, itertools.pairwise([0, *starts.tolist(), len(marks)])))
    is_turned = np.abs(marks[:, 3] - _digests(columns["rotation"])) > 1e-5
    maps = [
        (group, linear_part(marks[group, :3], positions[group], 0 if by_selection else DEFORMATION))
        for group in groups
        if not is_turned[group].any()
    ]
    return [(group, linear) for group, linear in maps if linear is not None]
