"""The objects that trainings give, where they go in the scene, and those that later trainings start from."""

import zlib
from dataclasses import dataclass
from typing import Self

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core.errors import UserError
from ...core.reshape import transformed
from ...core.splats import Splats
from ..appearance import display
from ..captures import capture_objects
from ..splats import attributes, splat_objects
from ..splats.attributes import Columns, Provenance
from ..splats.point_data import read_attribute, write_columns
from ..transforms import crop_shapes

DIGEST_KEY = "gs_digest"


@dataclass(frozen=True)
class Contents:
    """An object's splats, taken out of Blender so that a thread can work on them."""

    columns: Columns
    provenance: Provenance
    applied: NDArray[np.float64]

    @classmethod
    def of(cls, obj: bpy.types.Object, *, as_seen: bool = False) -> Self:
        """Reads an object's splats before its modifiers or, with `as_seen`, after them."""
        depsgraph = bpy.context.evaluated_depsgraph_get()
        columns = (
            splat_objects.read_columns(obj.evaluated_get(depsgraph))
            if as_seen
            else splat_objects.read_own_columns(obj, depsgraph)
        )
        return cls(columns, splat_objects.read_provenance(obj), splat_objects.applied_matrix(obj))

    def in_capture(self) -> Splats:
        if np.linalg.matrix_rank(self.applied) < 4:
            raise UserError("These splats were scaled flat, so they cannot be lined up with the photos.")
        return transformed(
            attributes.from_columns(self.columns, self.provenance), np.linalg.inv(self.applied)
        )


def digest(columns: Columns) -> str:
    return " ".join(f"{zlib.crc32(np.ascontiguousarray(columns[name]).data):x}" for name in sorted(columns))


def is_replaceable(obj: bpy.types.Object) -> bool:
    """Tells whether the object is unchanged since its run made it, so that replacing it loses no edit."""
    is_free = obj.is_editable and obj.mode == "OBJECT"
    return bool(is_free and obj.get(DIGEST_KEY) == digest(Contents.of(obj).columns))


def last_result(root: bpy.types.Object, view_layer: bpy.types.ViewLayer) -> bpy.types.Object | None:
    """The capture's splat object that is active or, failing that, shown."""
    children = [child for child in root.children if splat_objects.has_splats(child)]
    if (active := view_layer.objects.active) in children:
        return active
    shown = [child for child in children if child.visible_get(view_layer=view_layer)]
    return max(shown, key=lambda child: splat_objects.point_count(child.data), default=None)


def current_splats(context: bpy.types.Context) -> bpy.types.Object | None:
    """What Continue, Refine and Score work on: the active splats, also imported ones, or the last result."""
    root, active = capture_objects.current_capture(context), context.view_layer.objects.active
    return root and (active if splat_objects.has_splats(active) else last_result(root, context.view_layer))


def new_result(
    name: str, columns: Columns, provenance: Provenance, earlier: bpy.types.Object | None, *, in_place: bool
) -> bpy.types.Object:
    """Makes an object of trained splats, with the transform and modifiers of `earlier`.

    With `in_place`, that object itself gets them. A new object is in no collection.
    """
    applied = splat_objects.applied_matrix(earlier) if earlier else np.eye(4)
    if was_applied := (applied != np.eye(4)).any():
        columns = attributes.to_columns(transformed(attributes.from_columns(columns, provenance), applied))
    obj = splat_objects.new_splat_object(name, columns, provenance)
    if was_applied:
        obj.data[splat_objects.APPLIED_KEY] = applied.ravel().tolist()
    if earlier:
        cloud, old_cloud = obj.data, earlier.data
        bpy.data.objects.remove(obj)
        _inherit_attributes(cloud, old_cloud)
        for material in old_cloud.materials:
            cloud.materials.append(material)
        obj = earlier if in_place else earlier.copy()
        obj.data = cloud
        obj.pop(crop_shapes.OWNER_KEY, None)  # it is no duplicate, since it takes the shapes over
        if not old_cloud.users:
            bpy.data.pointclouds.remove(old_cloud)
    obj[DIGEST_KEY] = digest(columns)
    return obj


def _inherit_attributes(cloud: bpy.types.PointCloud, old_cloud: bpy.types.PointCloud) -> None:
    """Gives each new splat the nearest old one's further attributes, which modifiers such as Isolate read."""
    further = [
        each
        for each in old_cloud.attributes
        if each.name not in attributes.TYPES and not each.name.startswith(".") and each.data_type != "STRING"
    ]
    if not (further and splat_objects.point_count(old_cloud)):
        return
    from scipy.spatial import KDTree  # here, because it would slow the add-on's start

    old, new = (np.nan_to_num(read_attribute(each.attributes["position"])) for each in (old_cloud, cloud))
    nearest = KDTree(old, balanced_tree=False).query(new, workers=-1)[1]
    for each in further:
        write_columns(cloud, {each.name: read_attribute(each)[nearest]}, {each.name: each.data_type})


def succeed(earlier: bpy.types.Object, obj: bpy.types.Object, view_layer: bpy.types.ViewLayer) -> None:
    """`obj` takes the place and the children, such as a crop's box, of `earlier`, which is hidden."""
    homes = [home for home in earlier.users_collection if home.is_editable] or [
        view_layer.layer_collection.collection
    ]
    for home in set(homes) - set(obj.users_collection):
        home.objects.link(obj)
    for home in set(obj.users_collection) - set(homes):
        home.objects.unlink(obj)
    _set_parent(obj, earlier.parent, earlier)
    for child in earlier.children:
        _set_parent(child, obj, child)
    obj.hide_render, earlier.hide_render = False, True
    if earlier.name in view_layer.objects:
        earlier.hide_set(True, view_layer=view_layer)


def _set_parent(obj: bpy.types.Object, parent: bpy.types.Object | None, like: bpy.types.Object) -> None:
    inverse = like.matrix_parent_inverse.copy()
    obj.parent = parent
    obj.matrix_parent_inverse = inverse


class Destination:
    """Where a training's result goes.

    It holds no Blender data, which the user may undo or delete meanwhile.
    """

    def __init__(self, root: bpy.types.Object, earlier: bpy.types.Object | None, *, follows: bool) -> None:
        """The result gets the transform and modifiers of `earlier`.

        With `follows`, it was trained on from that object.
        """
        self._root_uid, self._earlier_uid = root.session_uid, earlier and earlier.session_uid
        self._name, self._placement, self._follows = root.name, root.matrix_world.copy(), follows

    def put(
        self,
        columns: Columns,
        provenance: Provenance,
        scene: bpy.types.Scene,
        view_layer: bpy.types.ViewLayer,
        *,
        may_replace: bool = False,
    ) -> bpy.types.Object:
        objects = {obj.session_uid: obj for obj in scene.objects}
        root, earlier = objects.get(self._root_uid), objects.get(self._earlier_uid)
        follows = bool(earlier and self._follows)
        in_place = follows and may_replace and is_replaceable(earlier)
        name = f"{root.name if root else self._name} Splats"
        obj = new_result(name, columns, provenance, earlier, in_place=in_place)
        if root and root.is_editable and not follows:
            capture_objects.adopt_splats(root, obj, view_layer)
        if earlier and not in_place:
            succeed(earlier, obj, view_layer)
        if not obj.users_collection:
            obj.matrix_world = self._placement
            scene.collection.objects.link(obj)
        display.make_active(obj, view_layer)
        return obj
