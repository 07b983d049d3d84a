"""A shot's splats on the device, known by their content.

Blender keeps no Persistent Data for a compositor's second scene, so each frame has a new dependency graph.
"""

import zlib
from collections.abc import Callable
from functools import lru_cache

import bpy
import numpy as np

from ..raster.renderer import Model
from ..scene import attributes, concealment
from ..scene.point_data import read_attribute
from .stage import Source, Stage, is_drawable
from .veil import splat_sources

# Whatever changes the other coefficients changes one of these too, and they are a third as much to read.
TELLING = (*attributes.REQUIRED, attributes.HIGHER_SH[0], attributes.ANTIALIASED, "color", "radius")


class ShotStage(Stage):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._checksums: dict[Model, str] = {}

    def start_frame(self, depsgraph: bpy.types.Depsgraph) -> None:
        """The next `sync` may be with another graph."""
        self._models = {}
        self.read(depsgraph, is_rendered)
        self._models = {}

    def read(self, depsgraph: bpy.types.Depsgraph, is_shown: Callable[[bpy.types.Object], bool]) -> None:
        by_address: dict[int, str] = {}
        unknown: dict[Source, str] = {}
        for instance in depsgraph.object_instances:
            obj = instance.object
            if obj.type == "POINTCLOUD" and is_drawable(obj) and is_shown(instance.parent or obj):
                _, address = source = obj.original.session_uid, obj.data.as_pointer()
                if source not in self._models:
                    unknown[source] = by_address[address] = by_address.get(address) or _checksum(obj.data)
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


kept_stage = lru_cache(maxsize=1)(ShotStage)


def free_stage(*_: object) -> None:
    kept_stage.cache_clear()


def is_rendered(obj: bpy.types.Object) -> bool:
    """Also of an object in the viewport's graph. A render does not animate originals."""
    return concealment.is_seen(obj.original) and not obj.hide_render


def conceal_sources(depsgraph: bpy.types.Depsgraph) -> None:
    """Also splats from a collection instance or from nodes, unless their object has faces to show too."""
    for obj in splat_sources(depsgraph)[0]:
        concealment.conceal(obj)


def _checksum(cloud: bpy.types.PointCloud) -> str:
    checksum = 0
    for attribute in filter(None, map(cloud.attributes.get, TELLING)):
        checksum = zlib.crc32(read_attribute(attribute).data, checksum)
    return f"{checksum}/{sum(name in cloud.attributes for name in attributes.HIGHER_SH)};"
