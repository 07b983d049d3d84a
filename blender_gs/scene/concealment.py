"""Keeping splat objects from Cycles and EEVEE, which would draw them a second time, in their own way."""

import bpy

KEY = "gs_concealed"  # on an object: the values that these settings had
CONCEALED = {
    **{f"visible_{ray}": False for ray in ("camera", "diffuse", "glossy", "transmission", "shadow")},
    **{"visible_volume_scatter": False, "visible_raycast": False},
    **{f"hide_probe_{probe}": True for probe in ("volume", "sphere", "plane")},
}


def is_seen(obj: bpy.types.Object) -> bool:
    """Whether the user wants the camera to see the object."""
    return bool(obj.visible_camera or obj.original.get(KEY, {}).get("visible_camera"))


def conceal(obj: bpy.types.Object) -> None:
    """No ray meets the object, but unlike a disabled one it is still evaluated for renders."""
    changed = {name: not value for name, value in CONCEALED.items() if getattr(obj, name) != value}
    if changed:
        obj[KEY] = {**obj.get(KEY, {}), **changed}
        for name in changed:
            setattr(obj, name, CONCEALED[name])


def reveal(obj: bpy.types.Object) -> None:
    if KEY in obj:
        for name, value in obj[KEY].items():
            setattr(obj, name, bool(value))
        del obj[KEY]
