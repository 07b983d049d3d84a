"""The user's choices that no .blend can set: the device, and which Python trains."""

import os
import sys
from pathlib import Path

import bpy

from ..core.deferred import deferred_imports

with deferred_imports():
    from ..jobs.environment import Environment, trainer_requirements

ADDON_ID = __name__.rsplit(".", 2)[0]
PYTHON_VARIABLE = "BLENDER_GS_PYTHON"


def _preference(name: str, default: str) -> str:
    # A script that calls register() itself has no preferences.
    addon = bpy.context.preferences.addons.get(ADDON_ID)
    return getattr(addon.preferences, name) if addon else default


def device() -> str:
    return _preference("device", "auto")


def user_folder() -> Path:
    """A folder that outlasts upgrades of the add-on."""
    if ADDON_ID.startswith("bl_ext."):
        return Path(bpy.utils.extension_path_user(ADDON_ID))
    return Path(bpy.utils.user_resource("DATAFILES", path=ADDON_ID))


def private_environment() -> Environment:
    name = f"py{sys.version_info.major}{sys.version_info.minor}"  # short, for Windows' limit on paths
    wheels = _typed_path(_preference("wheels", ""))
    return Environment(user_folder() / name, trainer_requirements(), wheels and wheels.absolute())


def named_python() -> Path | None:
    return _typed_path(os.environ.get(PYTHON_VARIABLE) or _preference("python", ""))


def _typed_path(text: str) -> Path | None:
    name = text.strip().strip('"')  # Windows' "Copy as path" adds the quotes
    return Path(name).expanduser() if name else None


def trainer_python() -> Path | None:
    """None if the trainer has yet to be installed."""
    environment = private_environment()
    return named_python() or (environment.python if environment.is_ready else None)
