"""The user's choices that no .blend can set: the device, and which Python trains."""

import os
import sys
from pathlib import Path

import bpy

from ..jobs.environment import Environment, trainer_requirements
from ..training.settings import setting_values

ADDON_ID = __name__.rsplit(".", 2)[0]
PYTHON_VARIABLE = "BLENDER_GS_PYTHON"


def _preference(name: str, default: str) -> str:
    # A script that calls register() itself has no preferences.
    addon = bpy.context.preferences.addons.get(ADDON_ID)
    return getattr(addon.preferences, name) if addon else default


def device() -> str:
    return _preference("device", "auto")


def user_folder() -> Path:
    """For the user's work, so not the extension's own folder, which goes when it is uninstalled."""
    return Path(bpy.utils.user_resource("DATAFILES", path="blender_gs"))


def private_environment() -> Environment:
    name = f"py{sys.version_info.major}{sys.version_info.minor}"  # short, for Windows' limit on paths
    wheels = _typed_path(_preference("wheels", ""))
    home = Path(bpy.utils.extension_path_user(ADDON_ID)) if ADDON_ID.startswith("bl_ext.") else user_folder()
    return Environment(home / name, trainer_requirements(), wheels and wheels.absolute())


def named_python() -> Path | None:
    return _typed_path(os.environ.get(PYTHON_VARIABLE) or _preference("python", ""))


def _typed_path(text: str) -> Path | None:
    name = text.strip().strip('"')  # Windows' "Copy as path" adds the quotes
    return setting_values.path(name) if name else None


def trainer_python() -> Path | None:
    """None if the trainer has yet to be installed."""
    environment = private_environment()
    return named_python() or (environment.python if environment.is_ready else None)
