"""Keeps a shot's splats on the device from frame to frame, and recognises them by a checksum.

Blender keeps no Persistent Data for a compositor's second scene. Each frame has a new dependency graph, which
cannot say what changed.
"""

import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ..core.threads import map_ahead
from ..engine.native_drawing import splat_sources
from ..engine.splat_cache import Source, SplatCache, is_drawable
from ..raster.renderer import Model
from ..scene.splats import visibility
from ..scene.splats.point_data import read_attribute
from ..scene.splats.splat_objects import has_splats

WEIGHTS = np.arange(1, 2048, 2, dtype=np.uint32) ** 3  # odd and all different


class ShotCache(SplatCache):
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


_kept = lru_cache(maxsize=1)(ShotCache)


def shared_cache(device: str) -> ShotCache:
    if not _kept(device).is_on(device):
        free_cache()
    return _kept(device)


def free_cache(*_: object) -> None:
    _kept.cache_clear()


def is_rendered(obj: bpy.types.Object) -> bool:
    """Also of an object in the viewport's graph. A render does not animate originals."""
    return visibility.is_camera_visible(obj.original) and not obj.hide_render


def hide_splats_from_rays(depsgraph: bpy.types.Depsgraph) -> None:
    """Also splats from a collection instance or from nodes, unless their object has faces to show too."""
    for obj in splat_sources(depsgraph)[0]:
        visibility.hide_from_rays(obj)


def plain_checksums(scene: bpy.types.Scene) -> dict[int, str]:
    """By session_uid, for the objects that will evaluate to their own data in the next frame.

    Once a render's graph shares that data, reading it takes three times as long.
    """
    if bpy.app.handlers.frame_change_pre:  # a script may yet swap splats
        return {}
    plain = [obj for obj in scene.objects if has_splats(obj) and not obj.modifiers and is_rendered(obj)]
    checksums = {cloud: cloud_checksum(cloud) for cloud in {obj.data for obj in plain}}
    return {obj.session_uid: checksums[obj.data] for obj in plain}


def cloud_checksum(cloud: bpy.types.PointCloud) -> str:
    """Of every attribute but the selection. Blender first copies those that another cloud shares."""
    kept = [each for each in cloud.attributes if not each.name.startswith(".") and each.data_type != "STRING"]
    kept.sort(key=lambda each: each.name)
    sums = map_ahead(_checksum, map(read_attribute, kept))
    return repr(list(zip((each.name for each in kept), sums, strict=True)))


def _checksum(values: NDArray[Any]) -> int:
    """A CRC of weighted sums, as one of all the bytes would take 60 ms a million splats."""
    blocks, rest = np.split(values.ravel().view(np.uint8), [values.nbytes - values.nbytes % WEIGHTS.nbytes])
    words = blocks.view(np.int32).reshape(-1, len(WEIGHTS))
    sums = np.einsum("ij,j", words, WEIGHTS.view(np.int32))
    signs = np.packbits(words < 0)  # two changed signs cancel in a sum
    return zlib.crc32(sums.data, zlib.crc32(signs.data, zlib.crc32(rest.data)))
