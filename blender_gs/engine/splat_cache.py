"""The splats of one dependency graph, kept on the device for as long as Blender reports no change."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from ..film.holdout import Triangles, upload_holdout
from ..lod.renderer import LodRenderer
from ..raster.backends import shared_backend
from ..raster.renderer import Instance, Model
from ..scene.settings import FORMAT_KEY
from ..scene.splats import splat_objects
from ..scene.splats.attributes import ANTIALIASED
from ..scene.splats.point_data import read_attribute
from ..scene.splats.visibility import Visibility, VisibilityOf

# An original object's session_uid, and the address of a point cloud that it evaluated to. An address alone
# would not do: it can be used again for other points, but only once its object was updated or is gone.
type Source = tuple[int, int]


@dataclass(eq=False)
class Upload:
    """A point cloud on the device: one model, or two if only some of its splats are anti-aliased."""

    models: list[Model] = field(default_factory=list)
    holdouts: list[Model] = field(default_factory=list)  # the same in black, once an object needs that


class Placed(NamedTuple):
    instance: Instance
    seen: Instance | None  # what the camera sees of it: the same, a holdout, or nothing
    owner: int  # the session_uid of the object that put it there
    upload: Upload


class SplatCache:
    def __init__(self, device: str, *, tint_selection: bool = False) -> None:
        self.renderer = LodRenderer(shared_backend(device))
        self.placed: list[Placed] = []
        self.holdout_mesh: Triangles | None = None  # as of the last `sync`
        self._tint_selection = tint_selection
        self._uploads: dict[Source, Upload] = {}

    @property
    def seen(self) -> list[Instance]:
        return [each.seen for each in self.placed if each.seen]

    def is_on(self, device: str) -> bool:
        """Tells whether the cache is on this device.

        It is not once the user has chosen another, or the device has failed.
        """
        return self.renderer.backend is shared_backend(device)

    def sync(self, depsgraph: bpy.types.Depsgraph, visibility_of: VisibilityOf) -> None:
        """Updates the cache for a final frame.

        Every update of the graph must be followed by this or `forget_changed`.
        """
        self.forget_changed(depsgraph)
        self.read(depsgraph, visibility_of)
        self.holdout_mesh = holdout_mesh(depsgraph, visibility_of)

    def read(self, depsgraph: bpy.types.Depsgraph, visibility_of: VisibilityOf) -> None:
        """Uploads what is not on the device yet. `visibility_of` is asked once for each owner."""
        self.placed = []
        clouds = {obj.data for obj in depsgraph.objects if obj.type == "POINTCLOUD"}
        self.renderer.expected_splats = sum(map(splat_objects.point_count, clouds))
        known, self._uploads = self._uploads, {}
        by_address: dict[int, Upload] = {}  # objects that share their data evaluate to one point cloud
        drawable: dict[int, bool] = {}
        visibilities: dict[int, Visibility] = {}
        for instance in depsgraph.object_instances:
            obj = instance.object
            if obj.type != "POINTCLOUD" or not instance.show_self:
                continue
            _, address = source = obj.original.session_uid, obj.data.as_pointer()
            if address not in drawable:
                drawable[address] = is_drawable(obj)
            if not drawable[address]:
                continue
            upload = known.get(source) or by_address.get(address) or Upload()
            self._uploads[source] = by_address[address] = upload
            owner = instance.parent or obj
            uid = owner.original.session_uid
            if uid not in visibilities:
                visibilities[uid] = visibility_of(owner)
            place = np.array(instance.matrix_world, np.float64)
            # Scaled to nothing, splats would still leave a dot.
            if visibilities[uid] is not Visibility.HIDDEN and place[:3, :3].any():
                self._place(obj, upload, place, uid, visibilities[uid])

    def forget_changed(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Frees the models that have changed.

        Call it before uploading, as the device may not hold both old and new.
        """
        changed = changed_geometry(depsgraph)
        self.placed = []
        self._uploads = {source: each for source, each in self._uploads.items() if source[0] not in changed}

    def _place(
        self, obj: bpy.types.Object, upload: Upload, place: NDArray[np.float64], uid: int, how: Visibility
    ) -> None:
        upload.models = upload.models or self._upload(obj, as_holdout=False)
        if how is Visibility.HOLDOUT:
            upload.holdouts = upload.holdouts or self._upload(obj, as_holdout=True)
        for index, model in enumerate(upload.models):
            instance = Instance(model, place)
            seen = Instance(upload.holdouts[index], place) if how is Visibility.HOLDOUT else instance
            self.placed.append(Placed(instance, None if how is Visibility.INDIRECT else seen, uid, upload))

    def _upload(self, obj: bpy.types.Object, *, as_holdout: bool) -> list[Model]:
        # Join and nodes can mix both kinds of splats, but a model is of one kind.
        flags = obj.data.attributes.get(ANTIALIASED)
        is_mixed = flags and (mask := read_attribute(flags)).any() and not mask.all()
        count = splat_objects.point_count(obj.data)
        if (
            count > splat_objects.MANY_SPLATS
            and splat_objects.has_splats(obj)
            and not (is_mixed or as_holdout)
        ):
            take = splat_objects.pieces_for_drawing(obj, tint_selection=self._tint_selection)
            return [self.renderer.upload_from(take, count)]
        splats = splat_objects.read_for_drawing(obj, tint_selection=self._tint_selection)
        parts = [splats]
        if is_mixed:
            parts = [replace(splats.take(mask == kind), antialiased=kind) for kind in (False, True)]
        return [
            upload_holdout(self.renderer, each) if as_holdout else self.renderer.upload(each)
            for each in parts
        ]


def changed_geometry(depsgraph: bpy.types.Depsgraph) -> set[int]:
    return {update.id.original.session_uid for update in depsgraph.updates if update.is_updated_geometry}


def is_drawable(obj: bpy.types.Object) -> bool:
    """Whether an evaluated object is splats, or a capture's points."""
    is_guide = splat_objects.has_colored_points(obj) and FORMAT_KEY in (obj.original.data or ())
    return bool((splat_objects.has_splats(obj) or is_guide) and splat_objects.point_count(obj.data))


def holdout_mesh(depsgraph: bpy.types.Depsgraph, visibility_of: VisibilityOf) -> Triangles | None:
    """Returns the triangles of all holdout meshes.

    Cycles and EEVEE leave no depth for those, and our engine draws no meshes.
    """
    objects = (obj for obj in depsgraph.objects if obj.type not in {"CAMERA", "LIGHT"})
    owners = {obj.original for obj in objects if visibility_of(obj) is Visibility.HOLDOUT}
    parts = []
    for instance in depsgraph.object_instances if owners else ():
        obj = instance.object
        if obj.type == "MESH" and instance.show_self and (instance.parent or obj).original in owners:
            positions, corners = mesh_triangles(obj)
            place = np.array(instance.matrix_world, np.float64)
            parts.append((positions @ place[:3, :3].T + place[:3, 3])[corners])
    return np.concatenate(parts) if any(map(len, parts)) else None


def mesh_triangles(obj: bpy.types.Object) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """An evaluated mesh's vertices, and the three that each triangle has."""
    mesh = obj.to_mesh()
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    corners = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.vertices.foreach_get("co", positions.ravel())
    mesh.loop_triangles.foreach_get("vertices", corners.ravel())
    obj.to_mesh_clear()
    return positions, corners
