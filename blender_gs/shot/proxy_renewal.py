"""Building the proxy again before a render, if the splats were edited since it was built.

It is built from the same viewpoints, in the proxy's own coordinates, so that every machine of a farm gets the
same. Animated splats keep the proxy that they have: one that changed from frame to frame would flicker.
"""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import bpy
import numpy as np

from ..compositing.lighting import Probe
from ..compositing.proxy import build_proxy
from ..core.camera import Camera
from ..raster.renderer import Instance
from ..scene.modifiers import deform
from ..scene.modifiers.stack import role_of
from ..scene.sequences.playback import is_sequence
from ..scene.splats.splat_objects import has_splats
from . import proxy_object
from .splat_cache import ShotCache
from .tags import TAG

KEY = "gs_built_from"  # on the proxy's mesh: a `record`


def record(probe: Probe, camera: Camera, cache: ShotCache) -> dict[str, Any]:
    """What a new proxy is built from, as a custom property can hold it."""
    return {
        "place": probe.place.tolist(),
        "radius": probe.radius,
        "camera": {name: np.ravel(value).tolist() for name, value in asdict(camera).items()},
        **_splats(cache, cache.lighting),
    }


def renew(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph, cache: ShotCache) -> None:
    proxy = scene.gs_shot.proxy
    # A simulation that was baked on the proxy would be lost.
    if not (proxy and KEY in proxy.data and cache.lighting) or proxy.modifiers or proxy.rigid_body:
        return
    owners = {each.owner for each in cache.placed}
    sources = (obj for obj in scene.objects if has_splats(obj) or obj.session_uid in owners)
    if not all(_is_still(obj, proxy.parent) or obj.session_uid in cache.captured_objects for obj in sources):
        return
    to_proxy = np.linalg.pinv(np.array(proxy.evaluated_get(depsgraph).matrix_world))
    instances = [replace(each, object_to_world=to_proxy @ each.object_to_world) for each in cache.lighting]
    built, now = proxy.data[KEY].to_dict(), _splats(cache, instances)
    is_same = built["checksum"] == now["checksum"] and np.allclose(built["places"], now["places"], atol=1e-3)
    if is_same or proxy_object.is_edited(proxy):
        return
    pose = np.reshape(built["camera"].pop("world_to_camera"), (4, 4))
    camera = Camera(world_to_camera=pose, **{name: value for name, (value,) in built["camera"].items()})
    probe = Probe(np.array(built["place"]), built["radius"])
    proxy_object.reshape(proxy.data, build_proxy(cache.renderer, instances, probe, [camera]))
    proxy.data[KEY].update(now)


def _splats(cache: ShotCache, instances: Sequence[Instance]) -> dict[str, Any]:
    places = np.ravel([each.object_to_world for each in instances]).tolist()
    return {"checksum": f"{zlib.crc32(cache.lighting_checksums()):x}", "places": places}


def _is_still(splats: bpy.types.Object, carrier: bpy.types.Object | None) -> bool:
    """Tells whether the splats are sure to be the same in every frame, as seen from the proxy's parent.

    A deformer, an instancer or the user's own modifiers might depend on time.
    """
    movers = [splats]
    while splats != carrier and movers[-1].parent:
        movers.append(movers[-1].parent)
    movers += [child for child in splats.children if TAG not in child]  # such as a crop's shape
    is_animated = is_sequence(splats) or any(obj.animation_data or obj.constraints for obj in movers)
    is_plain = has_splats(splats) and all(
        role_of(each) not in {None, deform.ROLE} for each in splats.modifiers
    )
    return is_plain and not is_animated
