"""Settings that the add-on "borrows": it changes them for a while, and restores them later.

The user's own values are saved with the settings' owner, so they last through saving the .blend.
"""

from typing import Any

import bpy

KEY = "gs_borrowed"

type Owner = bpy.types.ID | bpy.types.ViewLayer


def assign(owner: bpy.types.bpy_struct, name: str, value: Any) -> None:
    """Sets a value only if it differs, since any write makes Blender evaluate the scene and call its handlers
    again.
    """
    if getattr(owner, name) != value:
        setattr(owner, name, value)


def set_temporarily(owner: Owner, path: str, value: Any) -> None:
    holder, name = _holder(owner, path)
    if getattr(holder, name) != value:
        was = users_value(owner, path)
        setattr(holder, name, value)
        if KEY not in owner:
            owner[KEY] = {}
        owner[KEY][path] = {"was": was, "is": getattr(holder, name)}


def users_value(owner: Owner, path: str) -> Any:
    now, record = getattr(*_holder(owner, path)), owner.get(KEY, {}).get(path)
    return record["was"] if record and record["is"] == now else now


def is_borrowed(owner: Owner, path: str) -> bool:
    """Tells whether `set_temporarily` has changed the setting, even if the user has
    changed it again since.
    """
    return path in owner.get(KEY, {})


def restore(owner: Owner) -> None:
    """Restores the user's values. A setting that the user has changed since stays as it is."""
    if KEY in owner:
        for path in owner[KEY]:
            assign(*_holder(owner, path), users_value(owner, path))
        del owner[KEY]


def _holder(owner: Owner, path: str) -> tuple[bpy.types.bpy_struct, str]:
    parent, _, name = path.rpartition(".")
    return owner.path_resolve(parent) if parent else owner, name
