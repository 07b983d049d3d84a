"""The splats of one dependency graph, kept on the device for as long as Blender reports no change."""

from collections.abc import Callable

import bpy
import numpy as np

from ..raster.backends import shared_backend
from ..raster.renderer import Instance, Model, Renderer
from ..scene.settings import FORMAT_KEY
from ..scene.splats import splat_objects

# An original object's session_uid, and the address of a point cloud that it evaluated to. An address alone
# would not do: it can be used again for other points, but only once its object was updated or is gone.
type Source = tuple[int, int]


class SplatCache:
    def __init__(self, device: str, *, tint_selection: bool = False) -> None:
        self.renderer = Renderer(shared_backend(device))
        self.instances: list[Instance] = []
        self.owners: list[int] = []  # for each instance, the session_uid of the object that put it there
        self._tint_selection = tint_selection
        self._models: dict[Source, Model] = {}

    def is_on(self, device: str) -> bool:
        """False once the user has chosen another device, or this one has failed."""
        return self.renderer.backend is shared_backend(device)

    def sync(self, depsgraph: bpy.types.Depsgraph, is_shown: Callable[[bpy.types.Object], bool]) -> None:
        """This or `forget_changed` must see every update of the graph."""
        self.forget_changed(depsgraph)
        self.read(depsgraph, is_shown)

    def read(self, depsgraph: bpy.types.Depsgraph, is_shown: Callable[[bpy.types.Object], bool]) -> None:
        """Uploads what is not on the device yet. `is_shown` is asked once for each owner."""
        self.instances, self.owners = [], []
        known, self._models = self._models, {}
        by_address: dict[int, Model] = {}  # objects that share their data evaluate to one point cloud
        drawable: dict[int, bool] = {}
        shown: dict[int, bool] = {}
        for instance in depsgraph.object_instances:
            obj = instance.object
            if obj.type != "POINTCLOUD" or not instance.show_self:
                continue
            _, address = source = obj.original.session_uid, obj.data.as_pointer()
            if address not in drawable:
                drawable[address] = is_drawable(obj)
            if not drawable[address]:
                continue
            if source in known:
                self._models[source] = by_address[address] = known[source]
            owner = instance.parent or obj
            uid = owner.original.session_uid
            if uid not in shown:
                shown[uid] = is_shown(owner)
            place = np.array(instance.matrix_world, np.float64)
            if not (shown[uid] and place[:3, :3].any()):  # scaled to nothing, splats would still leave a dot
                continue
            if address not in by_address:
                splats = splat_objects.read_for_drawing(obj, tint_selection=self._tint_selection)
                by_address[address] = self.renderer.upload(splats)
            self._models[source] = by_address[address]
            self.instances.append(Instance(by_address[address], place))
            self.owners.append(uid)

    def forget_changed(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Comes before any upload: the device may have no room for stale models beside their successors."""
        changed = changed_geometry(depsgraph)
        self.instances, self.owners = [], []
        self._models = {source: model for source, model in self._models.items() if source[0] not in changed}


def changed_geometry(depsgraph: bpy.types.Depsgraph) -> set[int]:
    return {update.id.original.session_uid for update in depsgraph.updates if update.is_updated_geometry}


def is_drawable(obj: bpy.types.Object) -> bool:
    """Whether an evaluated object is splats, or a capture's points."""
    is_guide = splat_objects.has_colored_points(obj) and FORMAT_KEY in (obj.original.data or ())
    return bool((splat_objects.has_splats(obj) or is_guide) and splat_objects.point_count(obj.data))
