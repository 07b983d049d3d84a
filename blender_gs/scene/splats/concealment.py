"""Keeping splat objects from Cycles and EEVEE, which would draw them a second time, in their own way."""

import bpy

from ..appearance.borrowing import borrow, users_value

RAYS = ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow", "raycast")
PROBES = ("volume", "sphere", "plane")


def is_seen(obj: bpy.types.Object) -> bool:
    """Whether the user wants the camera to see the object."""
    is_concealed = users_value(obj.original, "visible_camera") and not obj.original.visible_camera
    return bool(obj.visible_camera or is_concealed)


def conceal(obj: bpy.types.Object) -> None:
    """No ray meets the object, but unlike a disabled one it is still evaluated for renders."""
    for ray in RAYS:
        borrow(obj, f"visible_{ray}", False)
    for probe in PROBES:
        borrow(obj, f"hide_probe_{probe}", True)
