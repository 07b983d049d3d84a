"""Applying an object's transform to its splats: by our operator, or after Blender's own Apply and Join.

Blender's operators move only the splats' centres, and no handler is told which operator ran. To detect them,
the scene keeps a snapshot of each point cloud: its matrix and a few of its points. Only Apply and Join change
the data so that those points keep their world positions and their old scales and rotations. We then
"complete" the operator by transforming the scales, rotations and SH too. The snapshots are stored in the
scene, so that undo and redo take them along.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import bpy
import numpy as np
from bpy_extras.anim_utils import action_get_channelbag_for_slot
from mathutils import Matrix
from numpy.typing import NDArray

from ...core.errors import UserError
from ...core.reshape import mapped_points
from ..settings import check_format
from ..splats import attributes, splat_objects
from ..splats.point_data import Piece, point_count, read_attribute, read_rows, reshape_points, write_columns
from ..splats.undo_memory import history
from . import moved_centres

SNAPSHOT_KEY = "gs_last_seen"
PROBES = 8
HUGE = 2_000_000  # clouds with more points are read in a slower way that needs less memory
# The attributes that completing changes, with their widths. Comparing them keeps it from being done twice. A
# reflection through a point changes only the SH.
_SHAPES = {"scale": 3, "rotation": 4, attributes.HIGHER_SH[0]: 3}

type Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class _Snapshot:
    """A fingerprint of a run of `count` consecutive points of an object."""

    count: int
    to_world: Array
    # A row for each of a few points: its position, then _SHAPES, with NaN for one that is absent.
    probes: Array

    @classmethod
    def of(cls, cloud: bpy.types.PointCloud, to_world: Array, start: int, count: int) -> Self:
        parts = [_probes(cloud, name, start, count) for name in ("position", *_SHAPES)]
        return cls(count, to_world, np.hstack(parts))

    @classmethod
    def load(cls, stored: str) -> Self:
        numbers = np.frombuffer(bytes.fromhex(stored))
        return cls(
            int(numbers[0]), numbers[1:17].reshape(4, 4), numbers[17:].reshape(-1, 3 + sum(_SHAPES.values()))
        )

    def store(self) -> str:
        """Encodes the snapshot as text, since Blender's glTF exporter fails on a custom property that holds a
        NaN.
        """
        return np.concatenate([[self.count], self.to_world.ravel(), self.probes.ravel()]).tobytes().hex()

    def has_data_of(self, other: Self) -> bool:
        return self.count == other.count and np.array_equal(self.probes, other.probes, equal_nan=True)

    def became(self, other: Self) -> bool:
        old, new = (mapped_points(each.to_world, each.probes[:, :3]) for each in (self, other))
        size = max(np.abs(each).max() for each in (old, self.to_world[:3, 3], other.to_world[:3, 3]))
        shapes = self.probes[:, 3:]
        is_same = np.isclose(shapes, other.probes[:, 3:], rtol=1e-6, atol=0) | np.isnan(shapes)
        return bool(np.abs(new - old).max() <= 1e-4 * size and is_same.all())


_unevaluated: dict[int, _Snapshot] = {}  # by the point cloud's session_uid
_huge: dict[int, _Snapshot] = {}  # the same, of those with over HUGE points


def _probes(cloud: bpy.types.PointCloud, name: str, start: int, count: int) -> Array:
    indices, attribute = range(start, start + count, count // PROBES + 1), cloud.attributes.get(name)
    if attribute and attribute.data_type in {"FLOAT_VECTOR", "QUATERNION"}:
        return np.nan_to_num(np.array(read_rows(attribute, indices)))
    return np.full((len(indices), _SHAPES.get(name, 3)), np.nan)


def complete(
    scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph, objects: list[bpy.types.Object]
) -> dict[bpy.types.PointCloud, Array]:
    """Detects Blender's Apply and Join, and transforms the splats' shapes to match.

    Call it after each update, with all point cloud objects. It returns the matrix for each cloud that it
    rewrote.
    """
    snapshots: dict[bpy.types.PointCloud, _Snapshot] = {}  # many objects may share their data
    places: list[tuple[bpy.types.Object, Array]] = []
    for obj in objects:
        if point_count(obj.data):
            places.append((obj, to_world := np.array(_world_matrix(obj, depsgraph), np.float64)))
            if obj.data not in snapshots:
                snapshots[obj.data] = _look_at(obj, depsgraph, to_world)

    def now() -> list[str]:
        return [replace(snapshots[obj.data], to_world=to_world).store() for obj, to_world in places]

    stored, rewritten = scene.get(SNAPSHOT_KEY, "").split(), {}
    # After Apply or Join, the source objects' old snapshots are gone. One that is still there cannot be a
    # source, however alike the points are.
    if gone := [*map(_Snapshot.load, (Counter(stored) - Counter(now())).elements())]:
        before = [*map(_Snapshot.load, stored)]
        updated = {update.id.original for update in depsgraph.updates}
        for data, obj in {obj.data: obj for obj, _ in reversed(places)}.items():
            snapshot = snapshots[data]
            # Centres that lie on a rotation's axis are not moved by applying it. That case shows as a cleared
            # transform on data that was tagged as updated.
            may_be_applied = not any(map(snapshot.has_data_of, before)) or (
                data in updated and _is_cleared(obj)
            )
            if not (may_be_applied and data.is_editable and splat_objects.is_whole(data)):
                continue
            # An object that is joined with its own parent jumps afterwards, so its points may be in an old
            # matrix's space.
            frames = (snapshot.to_world, *(each.to_world for each in gone if each.count < snapshot.count))
            found = (_origins(data.evaluated_get(depsgraph), snapshot.count, frame, gone) for frame in frames)
            pieces: list[Piece] = next(filter(None, found), [])
            if any(not np.allclose(matrix, np.eye(4), rtol=0, atol=1e-6) for _, matrix in pieces):
                reshape(obj, pieces, snapshot.to_world)
                rewritten[data] = pieces[0][1]
                _huge.pop(data.session_uid, None)
                snapshots[data] = _unevaluated[data.session_uid] = _Snapshot.of(
                    data, snapshot.to_world, 0, snapshot.count
                )
    if places:
        scene[SNAPSHOT_KEY] = " ".join(now())
    else:
        scene.pop(SNAPSHOT_KEY, None)
    return rewritten


def _world_matrix(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> Matrix:
    """Returns the object's world matrix, which Blender does not keep up to date for a disabled object."""
    if (evaluated := obj.evaluated_get(depsgraph)).is_evaluated:
        return evaluated.matrix_world
    parent = _world_matrix(obj.parent, depsgraph) @ obj.matrix_parent_inverse if obj.parent else Matrix()
    return parent @ obj.matrix_basis


def _look_at(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph, to_world: Array) -> _Snapshot:
    """Takes a snapshot.

    Reading original data makes the next undo step copy it, so a cloud that is not evaluated is read again
    only after it has moved.
    """
    cloud, evaluated = obj.data.evaluated_get(depsgraph), obj.evaluated_get(depsgraph)
    count, uid = point_count(cloud), cloud.original.session_uid
    known, huge = _unevaluated.pop(uid, None), _huge.pop(uid, None)
    if count > HUGE and evaluated.is_evaluated and not obj.modifiers and obj.mode == "OBJECT":
        # Reading one row makes Blender copy its whole attribute. A geometry set frees those copies at once.
        positions = _probes(cloud, "position", 0, count)
        is_updated = any(update.id.original == obj.data for update in depsgraph.updates)
        if not huge or is_updated or huge.count != count or not np.array_equal(huge.probes[:, :3], positions):
            parts = [positions]
            for name in _SHAPES:
                geometry = evaluated.evaluated_geometry()
                parts.append(_probes(geometry.pointcloud, name, 0, count))
            huge = _Snapshot(count, to_world, np.hstack(parts))
        return _huge.setdefault(uid, replace(huge, to_world=to_world))
    if cloud.is_evaluated:
        return _Snapshot.of(cloud, to_world, 0, count)
    if not (known and known.count == count and np.array_equal(known.to_world, to_world)):
        known = _Snapshot.of(cloud, to_world, 0, count)
    return _unevaluated.setdefault(uid, known)


def _is_cleared(obj: bpy.types.Object) -> bool:
    _, rotation, scale = obj.matrix_basis.decompose()
    return bool(rotation.angle < 1e-6 or np.allclose(scale, 1))


def _origins(
    cloud: bpy.types.PointCloud, count: int, to_world: Array, before: list[_Snapshot]
) -> list[Piece]:
    """Splits the cloud into the earlier snapshots that it is made of, each with the 4x4 matrix that moved its
    points.

    Returns an empty list if they do not account for all points.
    """
    pieces: list[Piece] = []
    start, from_world = 0, np.linalg.pinv(to_world)
    unused = sorted(before, key=lambda each: -each.count)  # a small one may be a copy of a large one's start
    while start < count:
        fitting = (each for each in unused if start + each.count <= count)
        found = next(
            (each for each in fitting if each.became(_Snapshot.of(cloud, to_world, start, each.count))),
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
    """Transforms the shapes and SH of points whose centres have moved.

    The first piece is the object's own points, and `to_world` is its matrix afterwards.
    """
    linears = [(points, matrix[:3, :3]) for points, matrix in pieces]
    if turned := [piece for piece in linears if not np.allclose(piece[1], np.eye(3), rtol=0, atol=1e-6)]:
        reshape_points(obj.data, turned, to_world[:3, :3])
    history.note_rewrite(obj.data)
    moved_centres.mark_afresh(obj.data)
    obj.data[splat_objects.APPLIED_KEY] = (pieces[0][1] @ splat_objects.applied_matrix(obj)).ravel().tolist()


def apply_transforms(objects: list[bpy.types.Object]) -> None:
    """Applies each object's transform to its splats.

    The splats and the object's children stay where they were.
    """
    objects = [obj for obj in objects if obj.matrix_basis != Matrix()]
    for obj in objects:
        check_format(obj.data)
        if not splat_objects.is_whole(obj.data):
            raise UserError(
                f'The splats of "{obj.name}" need the attributes {", ".join(attributes.REQUIRED)}.'
            )
        if _is_animated(obj) or any(each.enabled for each in obj.constraints):
            raise UserError(f'"{obj.name}" is animated or constrained, so its transform would count twice.')
        if not obj.matrix_basis.determinant():
            raise UserError(f'"{obj.name}" is scaled to zero, so applying that would flatten it for good.')
    for obj in objects:
        _apply(obj, obj.matrix_basis.copy())


def _is_animated(obj: bpy.types.Object) -> bool:
    if not (animation := obj.animation_data):
        return False
    keyed = action_get_channelbag_for_slot(animation.action, animation.action_slot)
    paths = (curve.data_path for curve in (*animation.drivers, *(keyed.fcurves if keyed else ())))
    return any(path.removeprefix("delta_").startswith(("location", "rotation_", "scale")) for path in paths)


def _apply(obj: bpy.types.Object, basis: Matrix) -> None:
    if obj.data.users - obj.data.use_fake_user > 1 or not obj.data.is_editable:
        obj.data = obj.data.copy()
    matrix, cloud = np.array(basis, np.float64), obj.data
    write_columns(
        cloud, {"position": mapped_points(matrix, read_attribute(cloud.attributes["position"]))}, {}
    )
    reshape(obj, [(slice(0, point_count(cloud)), matrix)], np.array(obj.matrix_world @ basis.inverted()))
    # Or `complete` would take a translation for Blender's Apply, and count it twice.
    for scene in obj.users_scene:
        scene.pop(SNAPSHOT_KEY, None)
    obj.delta_location, obj.delta_rotation_euler, obj.delta_scale = (0, 0, 0), (0, 0, 0), (1, 1, 1)
    obj.delta_rotation_quaternion, obj.matrix_basis = (1, 0, 0, 0), Matrix()
    for child in obj.children:
        child.matrix_parent_inverse = basis @ child.matrix_parent_inverse
