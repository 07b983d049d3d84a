"""A shot's splats on the device, known by their content.

Blender keeps no Persistent Data for a compositor's second scene, so each frame has a new dependency graph.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

import bpy
import numpy as np

from ..engine.stage import Source, Stage, is_drawable
from ..engine.veil import splat_sources
from ..raster.renderer import Model
from ..scene.splats import concealment
from ..scene.splats.splat_objects import has_splats
from .checksum import cloud_checksum


class ShotStage(Stage):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._checksums: dict[Model, str] = {}

    def start_frame(self, depsgraph: bpy.types.Depsgraph, known: Mapping[int, str] | None = None) -> None:
        """`known` is from `plain_checksums`. The next `sync` may be with another graph."""
        self._models = {}
        self.read(depsgraph, is_rendered, known)
        self._models = {}

    def read(
        self,
        depsgraph: bpy.types.Depsgraph,
        is_shown: Callable[[bpy.types.Object], bool],
        known: Mapping[int, str] | None = None,
    ) -> None:
        by_address: dict[int, str] = {}
        unknown: dict[Source, str] = {}
        for instance in depsgraph.object_instances:
            obj = instance.object
            if obj.type == "POINTCLOUD" and is_drawable(obj) and is_shown(instance.parent or obj):
                uid, address = source = obj.original.session_uid, obj.data.as_pointer()
                if source not in self._models:
                    checksum = (known or {}).get(uid) or by_address.get(address) or cloud_checksum(obj.data)
                    unknown[source] = by_address[address] = checksum
        kept = {
            checksum: model for model, checksum in self._checksums.items() if checksum in unknown.values()
        }
        self._checksums = {model: self._checksums[model] for model in self._models.values()}
        self._models |= {source: kept[checksum] for source, checksum in unknown.items() if checksum in kept}
        super().read(depsgraph, is_shown)
        self._checksums |= {
            model: unknown[source] for source, model in self._models.items() if source in unknown
        }

    def content(self) -> bytes:
        """The same for the same splats in the same places, in any process."""
        places = np.round([each.object_to_world for each in self.instances], 5) + 0.0
        return "".join(self._checksums[each.model] for each in self.instances).encode() + places.tobytes()


_kept = lru_cache(maxsize=1)(ShotStage)


def kept_stage(device: str) -> ShotStage:
    if not _kept(device).is_on(device):
        free_stage()
    return _kept(device)


def free_stage(*_: object) -> None:
    _kept.cache_clear()


def is_rendered(obj: bpy.types.Object) -> bool:
    """Also of an object in the viewport's graph. A render does not animate originals."""
    return concealment.is_seen(obj.original) and not obj.hide_render


def conceal_sources(depsgraph: bpy.types.Depsgraph) -> None:
    """Also splats from a collection instance or from nodes, unless their object has faces to show too."""
    for obj in splat_sources(depsgraph)[0]:
        concealment.conceal(obj)


def plain_checksums(scene: bpy.types.Scene) -> dict[int, str]:
    """By session_uid, for the objects that will evaluate to their own data in the next frame.

    Once a render's graph shares that data, reading it takes three times as long.
    """
    if bpy.app.handlers.frame_change_pre:  # a script may yet swap splats
        return {}
    plain = [obj for obj in scene.objects if has_splats(obj) and not obj.modifiers and is_rendered(obj)]
    checksums = {cloud: cloud_checksum(cloud) for cloud in {obj.data for obj in plain}}
    return {obj.session_uid: checksums[obj.data] for obj in plain}
