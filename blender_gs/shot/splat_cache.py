"""Keeps a shot's splats on the device from frame to frame, and recognises them by a checksum.

A shot renders its meshes with Cycles or EEVEE, and its splats in a second scene that the compositor lays
under them. Blender keeps no Persistent Data for such a scene. Each frame has a new dependency graph, which
cannot say what changed.
"""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ..core.threads import map_ahead
from ..engine.native_drawing import splat_sources
from ..engine.splat_cache import Source, SplatCache, Upload, holdout_mesh, is_drawable
from ..raster.renderer import Instance
from ..scene.splats import visibility
from ..scene.splats.point_data import read_attribute
from ..scene.splats.splat_objects import has_splats
from ..scene.splats.visibility import Visibility, VisibilityOf

WEIGHTS = np.arange(1, 2048, 2, dtype=np.uint32) ** 3  # odd and all different


class ShotCache(SplatCache):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._checksums: dict[Upload, str] = {}
        # The session_uid of each splat object that a textured mesh replaces in lighting and reflections.
        self.captured_objects: set[int] = set()

    @property
    def lighting(self) -> list[Instance]:
        """The splats from which the meshes' world light and their shadow catcher are made, seen or not."""
        return [each.instance for each in self.placed if each.owner not in self.captured_objects]

    def start_frame(
        self, depsgraph: bpy.types.Depsgraph, layer: bpy.types.ViewLayer, known: Mapping[int, str] = {}
    ) -> None:
        """Reads a frame's splats.

        `known` comes from `plain_checksums`, and the next `sync` may use another graph.
        """

        def visibility_of(obj: bpy.types.Object) -> Visibility:
            # A viewport's copies are hidden from all rays, so that Blender does not draw them as well.
            return shot_visibility(layer, obj.original if depsgraph.mode == "VIEWPORT" else obj)

        self.placed, self._uploads = [], {}
        self.read(depsgraph, visibility_of, known)
        self._uploads, self.holdout_mesh = {}, holdout_mesh(depsgraph, visibility_of)

    def read(
        self, depsgraph: bpy.types.Depsgraph, visibility_of: VisibilityOf, known: Mapping[int, str] = {}
    ) -> None:
        by_address: dict[int, str] = {}
        unknown: dict[Source, str] = {}
        for instance in depsgraph.object_instances:
            obj = instance.object
            if obj.type != "POINTCLOUD" or not is_drawable(obj):
                continue
            uid, address = source = obj.original.session_uid, obj.data.as_pointer()
            is_new = source not in self._uploads and source not in unknown
            if is_new and visibility_of(instance.parent or obj) is not Visibility.HIDDEN:
                checksum = known.get(uid) or by_address.get(address) or cloud_checksum(obj.data)
                unknown[source] = by_address[address] = checksum
        kept = {checksum: upload for upload, checksum in self._checksums.items()}
        self._uploads |= {source: kept.setdefault(checksum, Upload()) for source, checksum in unknown.items()}
        in_use = set(self._uploads.values())
        self._checksums = {upload: checksum for checksum, upload in kept.items() if upload in in_use}
        del kept  # the device may have no room for stale models beside their successors
        super().read(depsgraph, visibility_of)

    def content(self) -> bytes:
        """Returns a fingerprint that is the same for the same splats in the same places, in any process."""
        places = np.round([each.object_to_world for each in self.lighting], 5) + 0.0
        return self.lighting_checksums() + places.tobytes()

    def lighting_checksums(self) -> bytes:
        uploads = (each.upload for each in self.placed if each.owner not in self.captured_objects)
        return "".join(map(self._checksums.__getitem__, uploads)).encode()


_kept = lru_cache(maxsize=1)(ShotCache)


def shared_cache(device: str) -> ShotCache:
    if not _kept(device).is_on(device):
        free_cache()
    return _kept(device)


def free_cache(*_: object) -> None:
    _kept.cache_clear()


def shot_visibility(layer: bpy.types.ViewLayer, obj: bpy.types.Object) -> Visibility:
    """Returns an object's visibility in a render.

    It also works on the viewport's graph, which Set Up Shot reads.
    """
    return Visibility.HIDDEN if obj.hide_render else visibility.visibility_in(layer, obj)


def hide_splats_from_rays(depsgraph: bpy.types.Depsgraph) -> None:
    """Hides all splats from rays, also those from instances or nodes, unless their object has faces to show
    too.
    """
    for obj in splat_sources(depsgraph)[0]:
        visibility.hide_from_rays(obj)


def plain_checksums(scene: bpy.types.Scene) -> dict[int, str]:
    """By session_uid, for the objects that will evaluate to their own data in the next frame.

    Once a render's graph shares that data, reading it takes three times as long.
    """
    if bpy.app.handlers.frame_change_pre:  # a script may yet swap splats
        return {}
    plain = [obj for obj in scene.objects if has_splats(obj) and not obj.modifiers and not obj.hide_render]
    checksums = {cloud: cloud_checksum(cloud) for cloud in {obj.data for obj in plain}}
    return {obj.session_uid: checksums[obj.data] for obj in plain}


def cloud_checksum(cloud: bpy.types.PointCloud) -> str:
    """Returns a checksum of every attribute but hidden ones, such as the selection.

    Reading makes Blender copy shared ones.
    """
    kept = [each for each in cloud.attributes if not each.name.startswith(".") and each.data_type != "STRING"]
    kept.sort(key=lambda each: each.name)
    sums = map_ahead(_checksum, map(read_attribute, kept))
    return repr(list(zip((each.name for each in kept), sums, strict=True)))


def _checksum(values: NDArray[Any]) -> int:
    """Returns a CRC of weighted sums, since one of all the bytes would take 60 ms for a million splats."""
    blocks, rest = np.split(values.ravel().view(np.uint8), [values.nbytes - values.nbytes % WEIGHTS.nbytes])
    words = blocks.view(np.int32).reshape(-1, len(WEIGHTS))
    sums = np.einsum("ij,j", words, WEIGHTS.view(np.int32))
    signs = np.packbits(words < 0)  # two changed signs cancel in a sum
    return zlib.crc32(sums.data, zlib.crc32(signs.data, zlib.crc32(rest.data)))
