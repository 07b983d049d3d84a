"""The picture of the cameras' path that a reconstruction leaves in its capture's folder."""

from pathlib import Path

import bpy
import bpy.utils.previews

from ..capture.finder import OVERVIEW
from ..scene.captures import capture_files

ROWS = 8  # its height in the panel

_previews: bpy.utils.previews.ImagePreviewCollection | None = None


def draw_path_picture(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    file = capture_files.absolute(root.gs_capture.path, root) / OVERVIEW
    if not capture_files.exists(file):
        return
    header, body = layout.panel("gs_capture path")
    header.label(text="Path")
    header.operator("wm.path_open", text="", icon="FULLSCREEN_ENTER", emboss=False).filepath = str(file)
    if body:
        body.template_icon(_icon(file), scale=ROWS)


def _icon(file: Path) -> int:
    global _previews
    if _previews is None:
        _previews = bpy.utils.previews.new()
    key = f"{file} {file.stat().st_mtime_ns}"  # the same folder may be reconstructed anew
    if key not in _previews:
        _previews.load(key, str(file), "IMAGE", force_reload=True)
    return int(_previews[key].icon_id)


def release_path_pictures() -> None:
    global _previews
    if _previews is not None:
        bpy.utils.previews.remove(_previews)
    _previews = None
