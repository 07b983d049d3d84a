"""Keeps a shot's panorama true to where its probe and its splats are."""

import hashlib

import bpy
import numpy as np

from ..compositing.lighting import environment
from ..scene import concealment, preferences
from ..scene.attributes import BASE
from ..scene.shot.light import fill_panorama, needs_sky
from ..scene.shot.probe import read_probe
from ..scene.splat_objects import has_splats, point_count
from .stage import Stage

SAMPLED_SPLATS = 16
DECIMALS = 4


def new_stage(depsgraph: bpy.types.Depsgraph) -> Stage:
    stage = Stage(preferences.device())
    stage.sync(depsgraph, lambda obj: concealment.is_seen(obj.original) and not obj.original.hide_render)
    return stage


def relight(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> bool:
    """Whether the panorama had to be drawn again."""
    shot, digest = scene.gs_shot, light_digest(scene, depsgraph)
    if digest == shot.lit_for:
        return False
    stage, probe = new_stage(depsgraph), read_probe(shot.probe.evaluated_get(depsgraph))
    pixels = environment(stage.renderer, stage.instances, probe, shot.light_width, needs_sky(scene))
    fill_panorama(shot.panorama, pixels)
    shot.lit_for = digest
    return True


def light_digest(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> str:
    """A few splats stand for all: reading a million at each frame would cost more than drawing them."""
    shot = scene.gs_shot
    probe = read_probe(shot.probe.evaluated_get(depsgraph))
    values = [*probe.place, probe.radius, shot.light_width, needs_sky(scene)]
    sampled = set()
    for instance in depsgraph.object_instances:
        obj = instance.object
        if has_splats(obj) and not (instance.parent or obj).original.hide_render:
            values.extend(np.ravel(instance.matrix_world))
            if obj.data.as_pointer() not in sampled:
                sampled.add(obj.data.as_pointer())
                values.extend(_samples(obj.data))
    return hashlib.sha256((np.round(values, DECIMALS) + 0.0).tobytes()).hexdigest()


def conceal_sources(depsgraph: bpy.types.Depsgraph) -> None:
    """Also splats from a collection instance or from nodes, unless their object has faces to show too."""
    sources, solids = set(), set()
    for instance in depsgraph.object_instances:
        obj = instance.object
        if has_splats(obj):
            sources.add(obj.original)
        elif obj.type == "MESH" and len(obj.data.polygons):
            solids.add(obj.original)
    for obj in sources - solids:
        concealment.conceal(obj)


def _samples(cloud: bpy.types.PointCloud) -> list[float]:
    count = point_count(cloud)
    values = [float(count)]
    for name in filter(cloud.attributes.get, ("position", "scale", BASE)):
        data = cloud.attributes[name].data
        for index in range(0, count, count // SAMPLED_SPLATS + 1):
            values.extend(getattr(data[index], "color", None) or data[index].vector)
    return values
