"""A digest of where things stand in a scene, by which a bake is known to be out of date."""

import hashlib

import bpy

from .probe import SOLID_TYPES

LENS = ("type", "lens", "ortho_scale", "sensor_width", "shift_x", "shift_y", "clip_start", "clip_end")


def staging_digest(scene: bpy.types.Scene) -> str:
    """The same at every frame, and whatever happens to names, lamps, materials and the proxy."""
    cameras = {marker.camera for marker in scene.timeline_markers if marker.camera} or {scene.camera}
    seen = (
        obj
        for obj in scene.objects
        if obj in cameras or obj.type in {*SOLID_TYPES, "POINTCLOUD"} or obj.instance_collection
    )
    outlines = sorted(repr(_outline(obj)) for obj in seen if obj != scene.gs_shot.proxy)
    return hashlib.sha256("".join(outlines).encode()).hexdigest()


def _outline(obj: bpy.types.Object) -> object:
    place = _keys(obj) if obj.animation_data else ([row[:] for row in obj.matrix_basis], obj.hide_render)
    lens = obj.type == "CAMERA" and (
        _keys(obj.data) if obj.data.animation_data else [getattr(obj.data, name) for name in LENS]
    )
    return place, lens, obj.parent and _outline(obj.parent)


def _keys(data: bpy.types.ID) -> object:
    action = data.animation_data.action
    return [
        [point.co[:] for point in curve.keyframe_points]
        for layer in (action.layers if action else ())
        for strip in layer.strips
        for bag in strip.channelbags
        if bag.slot == data.animation_data.action_slot
        for curve in bag.fcurves
    ]
