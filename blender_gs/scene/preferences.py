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
    """As `--device` names it."""
    kind = _preference("device", "auto")
    card = _preference("card", "") if kind in CARD_KINDS else ""
    return f"{kind}:{card}" if card.isdigit() else kind


def user_folder() -> Path:
    """For the user's work, so not the extension's own folder, which goes when it is uninstalled."""
    return Path(bpy.utils.user_resource("DATAFILES", path="blender_gs"))


def extension_folder() -> Path:
    """Blender keeps it through an upgrade of the add-on, and deletes it at an uninstall."""
    return Path(bpy.utils.extension_path_user(ADDON_ID)) if ADDON_ID.startswith("bl_ext.") else user_folder()


def trainer_python() -> Path | None:
    """The Python that the user has named for its extras. Without one, Blender's own trains."""
    text = os.environ.get(PYTHON_VARIABLE) or _preference("python", "")
    name = text.strip().strip('"')  # Windows' "Copy as path" adds the quotes
    return setting_values.path(name) if name else None
