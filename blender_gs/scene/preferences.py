"""The user's choices that no .blend can set: the device, and which Python trains."""

import os
from pathlib import Path

import bpy

from ..raster.cards.card import CARD_KINDS
from ..training.settings import setting_values

ADDON_ID = __name__.rsplit(".", 2)[0]
PYTHON_VARIABLE = "BLENDER_GS_PYTHON"


def _preference(name: str, default: str) -> str:
    # A script that calls register() itself has no preferences.
    addon = bpy.context.preferences.addons.get(ADDON_ID)
    return getattr(addon.preferences, name) if addon else default


def device() -> str:
    """Returns the chosen device, as `--device` names it."""
    kind = _preference("device", "auto")
    card = _preference("card", "") if kind in CARD_KINDS else ""
    return f"{kind}:{card}" if card.isdigit() else kind


def user_folder() -> Path:
    """Returns a folder for the user's work.

    The extension's own folder would be deleted when it is uninstalled.
    """
    return Path(bpy.utils.user_resource("DATAFILES", path="blender_gs"))


def extension_folder() -> Path:
    """Returns the extension's own folder, which Blender keeps through an upgrade and
    deletes at an uninstall.
    """
    return Path(bpy.utils.extension_path_user(ADDON_ID)) if ADDON_ID.startswith("bl_ext.") else user_folder()


def trainer_python() -> Path | None:
    """Returns the Python that the user has chosen for optional packages such as LPIPS, or None for Blender's
    own.
    """
    text = os.environ.get(PYTHON_VARIABLE) or _preference("python", "")
    name = text.strip().strip('"')  # Windows' "Copy as path" adds the quotes
    return setting_values.path(name) if name else None
