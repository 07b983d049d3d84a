"""Completing Blender's Apply and Join, which move centres alone.

The scene remembers each point cloud's matrix and a few of its points. After Apply or Join, and nothing else,
changed data consists of remembered points, at the same places in the world and with their old shapes.
The memory lies in the scene so that undo and redo take it along.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import bpy
import numpy as np
from mathutils import Matrix
from numpy.typing import NDArray

from ...core.reshape import mapped_points
from ..splats import attributes, splat_objects
from ..splats.point_data import Piece, point_count, read_rows, reshape_points
from ..splats.undo_memory import history
from . import moved_centres

MEMORY_KEY = "gs_last_seen"
PROBES = 8
# What a completion changes, so that none is done twice. A point reflection changes only the last.
_SHAPES = {"scale": 3, "rotation": 4, attributes.HIGHER_SH[0]: 3}

type Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class _Sight:
    """Some consecutive points of an object."""

    count: int
    to_world: Array
    # A row for each of a few points: its position, then _SHAPES, with NaN for one that is absent.
    probes: Array

    @classmethod
    def of(cls, cloud: bpy.types.PointCloud, to_world: Array, start: int, count: int) -> Self:
        indices = range(start, start + count, count // PROBES + 1)
        parts = [
            np.nan_to_num(read_rows(attribute, indices))
            if (attribute := cloud.attributes.get(name))
            and attribute.data_type in {"FLOAT_VECTOR", "QUATERNION"}
            else np.full((len(indices), width), np.nan)
            for name, width in ({"position": 3} | _SHAPES).items()
        ]
        return cls(count, to_world, np.hstack(parts))

    @classmethod
    def load(cls, stored: str) -> Self:
        numbers = np.frombuffer(bytes.fromhex(stored))
        return cls(
            int(numbers[0]), numbers[1:17].reshape(4, 4), numbers[17:].reshape(-1, 3 + sum(_SHAPES.values()))
        )

    def store(self) -> str:
        """As text: Blender's glTF exporter fails on a custom property that holds a NaN."""
        return np.concatenate([[self.count], self.to_world.ravel(), self.probes.ravel()]).tobytes().hex()

    def has_data_of(self, other: Self) -> bool:
        return self.count == other.count and np.array_equal(self.probes, other.probes, equal_nan=True)

    def became(self, other: Self) -> bool:
        old, new = (mapped_points(each.to_world, each.probes[:, :3]) for each in (self, other))
        size = max(np.abs(each).max() for each in (old, self.to_world[:3, 3], other.to_world[:3, 3]))
        shapes = self.probes[:, 3:]
        is_same = np.isclose(shapes, other.probes[:, 3:], rtol=1e-6, atol=0) | np.isnan(shapes)
        return bool(np.abs(new - old).max() <= 1e-4 * size and is_same.all())


_unevaluated: dict[int, _Sight] = {}  # by the point cloud's session_uid


def complete(
    scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph, objects: list[bpy.types.Object]
) -> dict[bpy.types.PointCloud, Array]:
    """Must see each update, with all point cloud objects. Gives the data that it rewrote, and by what map."""
    sights: dict[bpy.types.PointCloud, _Sight] = {}  # many objects may share their data
    places: list[tuple[bpy.types.Object, Array]] = []
    for obj in objects:
        if point_count(obj.data):
            places.append((obj, to_world := np.array(_world_matrix(obj, depsgraph), np.float64)))
            if obj.data not in sights:
                sights[obj.data] = _look_at(obj.data.evaluated_get(depsgraph), to_world)

    def now() -> list[str]:
        return [replace(sights[obj.data], to_world=to_world).store() for obj, to_world in places]

    stored, rewritten = scene.get(MEMORY_KEY, "").split(), {}
    # Apply and Join use their sources up. An object that is still as it was only resembles one.
    if gone := [*map(_Sight.load, (Counter(stored) - Counter(now())).elements())]:
        before = [*map(_Sight.load, stored)]
        updated = {update.id.original for update in depsgraph.updates}
        for data, obj in {obj.data: obj for obj, _ in reversed(places)}.items():
            sight = sights[data]
            # Apply moves no centre that lies on its axis. Only it both clears a transform and tags the data.
            may_be_applied = not any(map(sight.has_data_of, before)) or (data in updated and _is_cleared(obj))
            if not (may_be_applied and data.is_editable and splat_objects.is_whole(data)):
                continue
            # An object that takes in its own parent jumps, after its points were placed in its old frame.
            frames = (sight.to_world, *(each.to_world for each in gone if each.count < sight.count))
            found = (_origins(data.evaluated_get(depsgraph), sight.count, frame, gone) for frame in frames)
            pieces: list[Piece] = next(filter(None, found), [])
            if any(not np.allclose(matrix, np.eye(4), rtol=0, atol=1e-6) for _, matrix in pieces):
                reshape(obj, pieces, sight.to_world)
                rewritten[data] = pieces[0][1]
                sights[data] = _unevaluated[data.session_uid] = _Sight.of(
                    data, sight.to_world, 0, sight.count
                )
    if places:
        scene[MEMORY_KEY] = " ".join(now())
    else:
        scene.pop(MEMORY_KEY, None)
    return rewritten


def _world_matrix(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> Matrix:
    """Blender does not keep that of a disabled object up to date."""
    if (evaluated := obj.evaluated_get(depsgraph)).is_evaluated:
        return evaluated.matrix_world
    parent = _world_matrix(obj.parent, depsgraph) @ obj.matrix_parent_inverse if obj.parent else Matrix()
    return parent @ obj.matrix_basis


def _look_at(cloud: bpy.types.PointCloud, to_world: Array) -> _Sight:
    """Reading an original makes the next undo step copy it, so one is read only after it has moved."""
    count, uid = point_count(cloud), cloud.original.session_uid
    known = _unevaluated.pop(uid, None)
    if cloud.is_evaluated:
        return _Sight.of(cloud, to_world, 0, count)
    if not (known and known.count == count and np.array_equal(known.to_world, to_world)):
        known = _Sight.of(cloud, to_world, 0, count)
    return _unevaluated.setdefault(uid, known)


def _is_cleared(obj: bpy.types.Object) -> bool:
    _, rotation, scale = obj.matrix_basis.decompose()
    return bool(rotation.angle < 1e-6 or np.allclose(scale, 1))


def _origins(cloud: bpy.types.PointCloud, count: int, to_world: Array, before: list[_Sight]) -> list[Piece]:
    """The remembered objects that make the cloud up, each with the 4x4 map that brought it here; or none."""
    pieces: list[Piece] = []
    start, from_world = 0, np.linalg.pinv(to_world)
    unused = sorted(before, key=lambda each: -each.count)  # a small one may be a copy of a large one's start
    while start < count:
        fitting = (each for each in unused if start + each.count <= count)
        found = next(
            (each for each in fitting if each.became(_Sight.of(cloud, to_world, start, each.count))),
            None,
        )
        if not found:
            return []
        unused.remove(found)
        is_same = np.array_equal(found.to_world, to_world)
        pieces.append(
            (slice(start, start + found.count), np.eye(4) if is_same else from_world @ found.to_world)
        )
        start += found.count
    return pieces


def reshape(obj: bpy.types.Object, pieces: list[Piece], to_world: Array) -> None:
    """The first piece is the object's own. `to_world` is where the object stands afterwards."""
    linears = [(points, matrix[:3, :3]) for points, matrix in pieces]
    if turned := [piece for piece in linears if not np.allclose(piece[1], np.eye(3), rtol=0, atol=1e-6)]:
        reshape_points(obj.data, turned, to_world[:3, :3])
    history.note_rewrite(obj.data)
    moved_centres.mark_afresh(obj.data)
    obj.data[splat_objects.APPLIED_KEY] = (pieces[0][1] @ splat_objects.applied_matrix(obj)).ravel().tolist()
