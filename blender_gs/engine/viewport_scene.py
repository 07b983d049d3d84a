"""What all viewports of one view layer share: its splats on the device, and those of a training."""

import time
from functools import partial
from typing import NamedTuple

import bpy
import numpy as np

from ..core.errors import UserError
from ..jobs import live
from ..raster.renderer import Instance, Model
from ..scene import devices
from ..scene.splats import visibility
from ..scene.splats.splat_objects import has_colored_points
from ..scene.splats.visibility import Visibility
from . import native_drawing
from .mesh_pass import MeshPass
from .splat_cache import SplatCache


class Shown(NamedTuple):
    instance: Instance
    owner: bpy.types.Object  # an original; for a training's splats, the capture's empty


class ViewportScene:
    def __init__(self) -> None:
        self.meshes = MeshPass()
        self.cache: SplatCache | None = None
        self.hidden: set[int] = set()
        self._is_synced = False
        self._error: str | None = None
        self._live: tuple[live.LiveSplats, Model] | None = None

    def note_update(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Marks the splats as stale.

        They are read at the next redraw, as a script may change them many times first.
        """
        self._is_synced = False
        if self.cache:
            self.cache.forget_changed(depsgraph)
        self.meshes.forget_changed(depsgraph)
        self.hidden = native_drawing.hide_splats(depsgraph, self.hidden)

    def shown(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> list[Shown]:
        """The splats that the context's viewport shows."""
        self._sync(depsgraph)
        shown = []
        if self.cache:
            owners = {uid: obj for uid, obj in self._owners().items() if _is_shown(obj, context, depsgraph)}
            is_rendered = context.space_data.shading.type == "RENDERED"
            shown = [
                Shown(instance, owners[each.owner])
                for each in self.cache.placed
                if each.owner in owners and (instance := each.seen if is_rendered else each.instance)
            ]
        return self._with_training(shown, context, depsgraph)

    def has_splats(self) -> bool:
        """Whether any viewport has splats, as of the last call of `shown`.

        A capture's sparse points do not count.
        """
        return bool(self._live) or not all(map(has_colored_points, self._owners().values()))

    def _owners(self) -> dict[int, bpy.types.Object]:
        uids = {each.owner for each in self.cache.placed} if self.cache else set()
        return {obj.session_uid: obj for obj in bpy.data.objects if obj.session_uid in uids} if uids else {}

    def _sync(self, depsgraph: bpy.types.Depsgraph) -> None:
        if self.cache and not self.cache.is_on(devices.viewport_device()):
            self.cache, self._live, self._is_synced = None, None, False
        if not self._is_synced:
            self._is_synced, self._error = True, None
            try:
                # Opening a device takes a while, which a scene with no splats should not pay.
                if self.cache or visibility.may_have_splats(depsgraph):
                    self._open_cache().read(depsgraph, partial(_when_rendered, depsgraph.view_layer))
            except UserError as error:
                self._error = str(error)
        if self._error:
            raise UserError(self._error)

    def _open_cache(self) -> SplatCache:
        self.cache = self.cache or SplatCache(devices.viewport_device(), tint_selection=True)
        return self.cache

    def _with_training(
        self, shown: list[Shown], context: bpy.types.Context, depsgraph: bpy.types.Depsgraph
    ) -> list[Shown]:
        training, space = live.current, context.space_data
        if not training:
            self._live = None
            return shown
        objects = context.view_layer.objects
        root = next((obj for obj in objects if obj.session_uid == training.root_uid), None)
        if not root:
            return shown
        others = [each for each in shown if each.owner.session_uid not in training.replaces]
        if space.local_view and len(others) == len(shown) and not root.local_view_get(space):
            return shown
        splats = training.splats
        is_new = bool(splats and (not self._live or self._live[0] is not splats))
        _ask_for_splats(training, time.perf_counter() if is_new else None)
        if not splats:
            return shown
        if not self._live or is_new:
            self._live = None  # freed first, so that the device never holds two
            parameters = self._open_cache().renderer.backend.upload(splats.blocks)
            self._live = splats, Model(parameters, splats.count, splats.sh_degree, splats.antialiased)
        instance = Instance(self._live[1], np.array(root.evaluated_get(depsgraph).matrix_world, np.float64))
        return [*others, Shown(instance, root)]


scenes: dict[int, ViewportScene] = {}  # by the address of the dependency graph


def scene_of(depsgraph: bpy.types.Depsgraph) -> ViewportScene:
    if depsgraph.as_pointer() not in scenes:
        scenes[depsgraph.as_pointer()] = ViewportScene()
        scenes[depsgraph.as_pointer()].note_update(depsgraph)
    return scenes[depsgraph.as_pointer()]


def note_update(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """Handles each update of a dependency graph, and frees the scenes of graphs that no window shows."""
    if depsgraph.mode != "VIEWPORT" or bpy.app.background:
        return
    graphs = (window.view_layer.depsgraph for window in bpy.context.window_manager.windows)
    in_windows = {graph.as_pointer() for graph in graphs if graph}
    for address in scenes.keys() - in_windows:
        del scenes[address]
    if depsgraph.as_pointer() in scenes:
        scenes[depsgraph.as_pointer()].note_update(depsgraph)
    elif depsgraph.as_pointer() in in_windows:
        scene_of(depsgraph)


def forget_all(*_: object) -> None:
    scenes.clear()


def restore_native_drawing() -> None:
    for window in bpy.context.window_manager.windows:
        depsgraph = window.view_layer.depsgraph
        if depsgraph and (scene := scenes.get(depsgraph.as_pointer())):
            native_drawing.restore_splats(depsgraph, scene.hidden)
            for camera in bpy.data.cameras:
                native_drawing.hide_photo(camera, depsgraph, is_hidden=False)
    forget_all()


def _when_rendered(layer: bpy.types.ViewLayer, obj: bpy.types.Object) -> Visibility:
    """Returns how a render treats the object.

    It reads the original, since `native_drawing` changes the evaluated copy. Hidden objects count as
    indirect, so that Solid shading still has them.
    """
    found = visibility.visibility_in(layer, obj.original)
    return Visibility.INDIRECT if found is Visibility.HIDDEN else found


def _is_shown(obj: bpy.types.Object, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> bool:
    space = context.space_data
    is_wanted = space.shading.type == "RENDERED" or obj.display_type not in {"BOUNDS", "WIRE"}
    return bool(is_wanted and obj.evaluated_get(depsgraph).visible_in_viewport_get(space))


def _ask_for_splats(training: live.Live, since: float | None) -> None:
    """Asks the training for its next snapshot.

    The timer runs after all viewports are drawn, so the time since `since` is the whole cost of showing the
    last one.
    """
    bpy.app.timers.register(lambda: training.watch(time.perf_counter() - since if since else 0.0))
