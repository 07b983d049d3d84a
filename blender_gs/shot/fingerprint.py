"""Digests of Blender's data by its settings, which are the same at every frame and in any process."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import bpy
import numpy as np

from .splat_cache import cloud_checksum

TRANSFORM = ("location", "rotation_euler", "rotation_quaternion", "scale")
POSE = (*TRANSFORM, "rotation_axis_angle", "rotation_mode", "constraints")
# Of these types only some properties count. The others are the editors', or follow from these.
COUNTED = {
    "Object": (
        *(*POSE, *(f"delta_{name}" for name in TRANSFORM), "data", "modifiers", "particle_systems", "pose"),
        *("parent", "parent_type", "parent_bone", "parent_vertices", "matrix_parent_inverse", "rigid_body"),
        *("instance_type", "instance_collection", "hide_render", "visible_camera", "is_holdout", "field"),
    ),
    "PoseBone": POSE,
    "Bone": ("head_local", "tail_local", "matrix_local", "parent", "use_deform"),
    "Armature": ("bones", "pose_position"),
    "Camera": (
        *("type", "lens", "ortho_scale", "sensor_fit", "sensor_width", "sensor_height", "dof"),
        *("shift_x", "shift_y", "clip_start", "clip_end"),
    ),
    "Collection": ("all_objects", "instance_offset"),
    "Mesh": ("vertices", "loops", "shape_keys"),
    "Curves": ("position_data",),
    "NodeLink": ("from_socket", "to_socket", "is_muted"),
    "Image": ("filepath",),
    "AnimData": ("action_influence", "action_blend_type", "action_extrapolation", "drivers", "nla_tracks"),
    "FCurve": ("data_path", "array_index", "mute", "extrapolation", "keyframe_points", "modifiers", "driver"),
    **dict.fromkeys(("PointCloud", "Scene", "Material", "Light", "Action", "ActionSlot", "PointCache"), ()),
}
IGNORED = {
    *bpy.types.ID.bl_rna.properties.keys(),
    *("animation_data", "materials", "particles", "child_particles", "interface", "annotation", "panels"),
    *("active", "is_active", "show_expanded", "show_viewport", "show_in_editmode", "show_on_cage"),
    "trail_count",  # which loading a file changes
}
IGNORED_OF_NODES = IGNORED | set(bpy.types.Node.bl_rna.properties.keys()) - {"inputs", "outputs", "mute"}
# Collections that can have millions of items: the fields that count, and their lengths.
BULK = {
    "MeshVertex": {"co": 3},
    "MeshLoop": {"vertex_index": 1},
    "ShapeKeyPoint": {"co": 3},
    "FloatVectorAttributeValue": {"vector": 3},
    "Keyframe": {"co": 2, "handle_left": 2, "handle_right": 2, "interpolation": 1, "easing": 1},
}


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


class Fingerprints:
    """An animated value counts by its curve, and other data that is pointed to by its own fingerprint."""

    def __init__(self) -> None:
        self._known: dict[bpy.types.ID, str] = {}

    def of(self, data: bpy.types.ID) -> str:
        if data not in self._known:
            self._known[data] = ""  # for whatever points back to it
            walk = _Walk(self, data)
            self._known[data] = digest((walk.struct(data), walk.animation(), _contents(data)))
        return self._known[data]

    def of_settings(self, owner: bpy.types.bpy_struct, names: Iterable[str]) -> str:
        walk, names = _Walk(self, owner.id_data), list(names)
        curves = [curve for name in names for curve in walk.curves.get(_key(owner, name), ())]
        return digest((walk.fields(owner, names), list(map(walk.struct, curves))))


class _Walk:
    """Through the parts of one data-block."""

    def __init__(self, prints: Fingerprints, data: bpy.types.ID) -> None:
        self._prints, self._animation = prints, getattr(data, "animation_data", None)
        self._numbers: dict[tuple[int, str], int] = {}
        self.curves: dict[tuple[int, str], list[bpy.types.FCurve]] = {}
        for curve in _curves(self._animation) if self._animation else ():
            with suppress(ValueError):  # a path that leads nowhere
                owner = data.path_resolve(curve.data_path, False).data
                self.curves.setdefault(_key(owner, curve.data_path.rpartition(".")[2]), []).append(curve)

    def animation(self) -> object:
        curves = [self.struct(curve) for group in self.curves.values() for curve in group]
        return curves and (curves, self.struct(self._animation))

    def struct(self, struct: bpy.types.bpy_struct) -> object:
        kind = struct.bl_rna.identifier
        if (key := _key(struct, kind)) in self._numbers:
            return self._numbers[key]
        self._numbers[key] = len(self._numbers)
        return kind, self.fields(struct, _counted(struct))

    def fields(self, struct: bpy.types.bpy_struct, names: Iterable[str]) -> object:
        values = ((name, self._value(struct, struct.bl_rna.properties[name])) for name in names)
        return [(name, value) for name, value in values if value is not None]

    def _value(self, struct: bpy.types.bpy_struct, field: bpy.types.Property) -> object:
        """None for a default, so that a version of Blender with more settings gives the same."""
        if field.is_readonly and field.type not in {"POINTER", "COLLECTION"} and struct.bl_rna.name != "Bone":
            return None
        value = getattr(struct, field.identifier)
        if field.type == "POINTER":
            return self._item(value)
        if field.type == "COLLECTION":
            bulk = BULK.get(value[0].bl_rna.identifier) if len(value) and value[0] else None
            return _columns(value, bulk) if bulk else list(map(self._item, value)) or None
        keyed = {curve.array_index for curve in self.curves.get(_key(struct, field.identifier), ())}
        if getattr(field, "is_array", False):
            return [each for index, each in enumerate(np.ravel(value).tolist()) if index not in keyed]
        if keyed or value == field.default:
            return None
        return sorted(value) if isinstance(value, set) else value

    def _item(self, item: bpy.types.bpy_struct | None) -> object:
        if item is None:
            return None
        return self._prints.of(item) if isinstance(item, bpy.types.ID) else self.struct(item)


def _counted(struct: bpy.types.bpy_struct) -> Iterable[str]:
    if isinstance(struct, bpy.types.NodeSocket):
        return ["default_value"] if hasattr(struct, "default_value") else []
    ignored = IGNORED_OF_NODES if isinstance(struct, bpy.types.Node) else IGNORED
    names = (each.identifier for each in struct.bl_rna.properties if each.identifier not in ignored)
    return COUNTED.get(struct.bl_rna.identifier, names)


def _key(struct: bpy.types.bpy_struct, name: str) -> tuple[int, str]:
    return struct.as_pointer(), name


def _curves(animation: bpy.types.AnimData) -> Iterator[bpy.types.FCurve]:
    yield from animation.drivers
    for player in (animation, *(strip for track in animation.nla_tracks for strip in track.strips)):
        for layer in player.action.layers if player.action and player.action_slot else ():
            for bag in filter(None, (strip.channelbag(player.action_slot) for strip in layer.strips)):
                yield from bag.fcurves


def _columns(items: Any, fields: dict[str, int]) -> str:
    total = hashlib.sha256()
    for name, length in fields.items():
        is_float = items[0].bl_rna.properties[name].type == "FLOAT"
        values = np.empty(len(items) * length, np.float32 if is_float else np.int32)
        items.foreach_get(name, values)
        total.update(values.data)
    return total.hexdigest()


def _contents(data: bpy.types.ID) -> object:
    """What its properties do not reach."""
    if isinstance(data, bpy.types.PointCloud):
        return cloud_checksum(data)
    if not isinstance(data, bpy.types.Object):
        return None
    # Drivers read these.
    custom = sorted(
        (name, value)
        for name, value in data.items()
        if isinstance(value, int | float) and not _is_keyed(data, f'["{name}"]')
    )
    vertices = data.data.vertices if data.type == "MESH" and data.vertex_groups else ()
    return custom, [(each.group, each.weight) for vertex in vertices for each in vertex.groups]


def _is_keyed(obj: bpy.types.Object, path: str) -> bool:
    return bool(obj.animation_data) and any(curve.data_path == path for curve in _curves(obj.animation_data))
